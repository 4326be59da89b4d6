package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Load reads a configuration file. Its error lists every problem, one a line.
func Load(path string) (*Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w; name the file with --config", err)
	}
	return Parse(path, text)
}

// Parse is like Load for a file's contents. The name is used in errors, and
// relative paths start from its directory.
func Parse(name string, text []byte) (*Config, error) {
	f, err := decode(name, text)
	if err != nil {
		return nil, err
	}
	c := readConfig(f.root)
	if err := f.err(); err != nil {
		return nil, err
	}
	c.Path = name
	return c, nil
}

func readConfig(root *section) *Config {
	c := &Config{
		Server:    readServer(root.child("server")),
		Users:     map[string]*User{},
		Hosts:     map[string]*Host{},
		Databases: map[string]*Database{},
	}
	for name, s := range root.required("hosts", "[hosts.a] with servers, user and password").children() {
		c.Hosts[name] = readHost(name, s)
	}
	layout := newLayout(c.Hosts, root.child("rules"))
	for name, s := range root.required("databases", "[databases.shop] with shards").children() {
		c.Databases[name] = layout.readDatabase(name, s)
	}
	layout.linkSequences(c.Databases)
	noteShards(c)
	for name, s := range root.required("users", "[users.app] with password and databases").children() {
		c.Users[name] = readUser(name, s, c.Databases)
	}
	c.Admin, c.Settings = readAdmin(root.child("admin"), &c.Server), root.file.settings
	return c
}

// file is a decoded file and the problems found in it so far.
type file struct {
	name     string
	dir      string // absolute
	root     *section
	sections []*section
	problems []problem
	settings map[string]Setting

	meta      toml.MetaData
	primitive toml.Primitive // the whole document, kept for finding lines
}

type problem struct {
	key  toml.Key
	line int // 0 if unknown
	text string
}

// asUTF8 decodes a file that starts with a byte order mark.
func asUTF8(raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

func decode(name string, raw []byte) (*file, error) {
	text, err := asUTF8(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save the file as UTF-8", name, err)
	}
	f := &file{name: name, settings: map[string]Setting{}}
	if f.dir, err = filepath.Abs(filepath.Dir(name)); err != nil {
		return nil, err
	}
	if f.meta, err = toml.Decode(string(text), &f.primitive); err != nil {
		return nil, syntaxError(name, string(text), err)
	}
	var values map[string]any
	if err := f.meta.PrimitiveDecode(f.primitive, &values); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	f.root = f.newSection(nil, values)
	return f, nil
}

// syntaxError words the parser's error. The parser quotes the text at which it
// stopped, so its message is left out where that could be a password.
func syntaxError(name, text string, err error) error {
	var parse toml.ParseError
	if !errors.As(err, &parse) {
		return fmt.Errorf("%s: %w", name, err)
	}
	before := text[:min(max(parse.Position.Start, 0), len(text))]
	before = before[strings.LastIndexByte(before, '\n')+1:]
	message := parse.Message
	if strings.Contains(strings.ToLower(parse.LastKey+before), "password") {
		message = `write each key once, with a password in quotes: password = "..." (or '...' if it holds \ or ")`
	}
	if parse.LastKey != "" {
		message += " (at " + parse.LastKey + ")"
	}
	return fmt.Errorf("%s:%d: not valid TOML in UTF-8: %s", name, parse.Position.Line, message)
}

func (f *file) report(key toml.Key, text string) {
	f.problems = append(f.problems, problem{key, f.line(key), text})
}

// line finds a key's line, or else that of the nearest table around it. The
// library tells a position only in an error, so line provokes one.
func (f *file) line(key toml.Key) int {
	line, value := 0, f.primitive
	for _, name := range key {
		var table map[string]toml.Primitive
		if f.meta.PrimitiveDecode(value, &table) != nil {
			break
		}
		var ok bool
		if value, ok = table[name]; !ok {
			break
		}
		var parse toml.ParseError
		if errors.As(f.meta.PrimitiveDecode(value, &undecodable{}), &parse) {
			line = cmp.Or(parse.Position.Line, line)
		}
	}
	return line
}

type undecodable struct{}

func (*undecodable) UnmarshalTOML(any) error { return errors.ErrUnsupported }

// err adds the keys that nothing has read, and returns all problems in file order.
func (f *file) err() error {
	for _, s := range f.sections {
		s.reportUnknown()
	}
	slices.SortStableFunc(f.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	var errs []error
	for _, p := range f.problems {
		place := f.name
		if p.line > 0 {
			place = fmt.Sprintf("%s:%d", f.name, p.line)
		}
		errs = append(errs, fmt.Errorf("%s: %s: %s", place, p.key, p.text))
	}
	return errors.Join(errs...)
}
