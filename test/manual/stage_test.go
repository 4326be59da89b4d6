package manual_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

type table = map[string]any

// stage is where one page's examples run: a working directory and, once an
// example needs it, a proxy that serves the sample shop.
type stage struct {
	t          *testing.T
	dir, tools string
	a, b       *sandbox.Server
	ports      map[string]string // from the manual's to the real ones
	config     table             // as the page has it
	proxy      *sandbox.Process  // nil until it is needed
	loaded     bool
}

func newStage(t *testing.T, tools string, a, b *sandbox.Server) *stage {
	s := &stage{t: t, dir: t.TempDir(), tools: tools, a: a, b: b, config: decode(t, read(t, "config.toml"))}
	s.ports = map[string]string{"3307": strconv.Itoa(a.Port), "3308": strconv.Itoa(b.Port)}
	for _, port := range []string{"8066", "9066", "9067"} {
		free, err := sandbox.FreePort()
		harness.Must(t, err)
		s.ports[port] = strconv.Itoa(free)
	}
	files := os.DirFS("testdata")
	harness.Must(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		write(t, filepath.Join(s.dir, path), s.real(string(data)))
		return err
	}))
	harness.Must(t, os.Symlink(tools, filepath.Join(s.dir, "bin")))
	t.Setenv("DB_PASSWORD", sandbox.Password)
	t.Cleanup(s.stop)
	return s
}

func write(t *testing.T, path, text string) {
	t.Helper()
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(t, os.WriteFile(path, []byte(text), 0o700))
}

func decode(t *testing.T, text string) (doc table) {
	t.Helper()
	_, err := toml.Decode(text, &doc)
	harness.Must(t, err)
	return doc
}

// real turns the manual's ports and paths into the stage's, and answers mysql's prompt for a password.
func (s *stage) real(text string) string {
	pairs := []string{"/opt/mycat", "mycat", " -p ", " -p" + sandbox.Password + " "}
	for port, actual := range s.ports {
		pairs = append(pairs, port, actual)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// configure puts a TOML block in force. One with users, hosts and databases is a whole file.
func (s *stage) configure(text string) {
	s.stop()
	doc := decode(s.t, text)
	if doc["users"] != nil && doc["hosts"] != nil && doc["databases"] != nil {
		clear(s.config)
	}
	merge(s.config, doc)
	s.save(s.config)
}

// merge adds keys to tables, except that an account or a host is replaced whole.
func merge(into, from table) {
	for key, value := range from {
		old, _ := into[key].(table)
		switch added, _ := value.(table); {
		case old == nil || added == nil:
			into[key] = value
		case key == "users" || key == "hosts":
			maps.Copy(old, added)
		default:
			merge(old, added)
		}
	}
}

// save writes config.toml, which must load.
func (s *stage) save(doc table) *config.Config {
	text, err := toml.Marshal(doc)
	harness.Must(s.t, err)
	path := filepath.Join(s.dir, "config.toml")
	write(s.t, path, string(text))
	cfg, err := config.Load(path)
	harness.Must(s.t, err)
	return cfg
}

// start serves the page's configuration, with every address replaced by one of the stage's.
func (s *stage) start() {
	if s.proxy != nil {
		return
	}
	merge(s.config, decode(s.t, s.real(`
		server = { listen = "127.0.0.1:8066", loops = 2, drain_delay = 0 }
		admin = { listen = "127.0.0.1:9066", http = "127.0.0.1:9067" }`)))
	for name, host := range s.config["hosts"].(table) {
		host.(table)["servers"] = []string{s.server(name).Addr}
	}
	cfg := s.save(s.config)
	if s.loaded {
		s.serve("caracal serve")
		return
	}
	for _, database := range cfg.Databases {
		for _, shard := range database.Shards {
			server := s.server(shard.Host)
			harness.Must(s.t, server.Exec("DROP DATABASE IF EXISTS "+shard.Database, "CREATE DATABASE "+shard.Database))
		}
	}
	s.loaded = true
	s.serve("caracal serve")
	s.sql(harness.Database, read(s.t, "internal/demo/shop.sql"))
}

func (s *stage) server(host string) *sandbox.Server {
	if host == "a" {
		return s.a
	}
	return s.b
}

// serve runs a command in the place of the stage's proxy, and waits until that answers.
func (s *stage) serve(line string) {
	if !s.loaded {
		s.start()
	}
	s.stop()
	cmd := s.bash(context.Background(), "exec "+line)
	var log strings.Builder
	cmd.Stderr = &log
	var err error
	s.proxy, err = sandbox.Spawn(cmd)
	harness.Must(s.t, err)
	db := harness.Open(s.t, sandbox.DSN("127.0.0.1:"+s.ports["8066"], harness.Database))
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	if err := s.proxy.Await(ctx, func() error { return db.PingContext(ctx) }); err != nil {
		s.stop()
		s.t.Fatalf("%s: %v\n%s", line, err, &log)
	}
}

func (s *stage) stop() {
	if s.proxy != nil {
		s.proxy.Kill()
		s.proxy = nil
	}
}

// sql runs statements through the proxy or, in a physical database, on its server.
func (s *stage) sql(database, statements string) string {
	s.start()
	port := "8066"
	if database != harness.Database {
		port = "3307"
		if len(harness.Query(s.t, s.b.DB(), "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = ?", database)) > 0 {
			port = "3308"
		}
	}
	out, err := s.shell(fmt.Sprintf("MYSQL_PWD=%s mysql --local-infile --comments --default-character-set=utf8mb4 -h 127.0.0.1 -P %s -u %s %s",
		sandbox.Password, port, sandbox.User, database), statements)
	if err != nil {
		s.t.Fatalf("%s: %v", statements, err)
	}
	return out
}

func (s *stage) bash(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-e", "-c", s.real(line))
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "PATH="+s.tools+":"+os.Getenv("PATH"))
	return cmd
}

// shell returns a command's standard output, with the manual's ports.
func (s *stage) shell(line, input string) (string, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	cmd := s.bash(ctx, line)
	cmd.Stdin = strings.NewReader(input)
	data, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	out := string(data)
	for port, actual := range s.ports {
		out = strings.ReplaceAll(out, ":"+actual, ":"+port)
	}
	return out, err
}
