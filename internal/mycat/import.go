// Package mycat turns the conf directory of a Mycat 1.6 installation into a
// configuration under which every row stays where it is. It needs no server.
package mycat

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/caracal-proxy/caracal/internal/config"
)

// Options are the facts that decide where rows lie, but that the files may not hold.
type Options struct {
	Version      string // of Mycat
	TimeZone     string // of its JVM
	FileEncoding string // of its JVM
	// SequenceGap is how many ids of each file sequence are left to a Mycat that goes on running.
	SequenceGap uint32
}

// Result is an imported configuration.
type Result struct {
	TOML string
	// Report lists what was dropped, or changes in meaning.
	Report []string
}

// importer gathers all problems in one pass: after fail, its methods go on with what they have.
type importer struct {
	Options
	dir     string
	version []int             // nil if unknown
	jvm     map[string]string // the -D flags of wrapper.conf

	schemaFile schemaFile
	ruleFile   ruleFile
	serverFile serverFile
	nodes      map[string]*node
	sequences  sequences

	spelledOnce []string // the tables that get one_spelling
	rules       document // written as tables come to need them
	ruleOf      map[string]string
	report      []string
	problems    []string
}

// Import reads a conf directory, or the directory above it. Its error lists every problem, one a line.
func Import(dir string, options Options) (*Result, error) {
	if _, err := os.Stat(filepath.Join(dir, "conf", "schema.xml")); err == nil {
		dir = filepath.Join(dir, "conf")
	}
	im := &importer{Options: options, dir: dir, jvm: map[string]string{}, ruleOf: map[string]string{}}
	im.readFacts()
	im.readXML("schema.xml", "schema", &im.schemaFile)
	im.readXML("server.xml", "server", &im.serverFile)
	if im.exists("rule.xml") {
		im.readXML("rule.xml", "rule", &im.ruleFile)
	}
	var out document
	if im.problems == nil {
		im.write(&out)
	}
	for line := range strings.Lines(out.String()) {
		if key, _, _ := strings.Cut(line, " = "); !utf8.ValidString(line) {
			im.fail("the text for %q is not UTF-8; correct it in Mycat's files, or save them as UTF-8", key)
		}
	}
	if im.problems != nil {
		return nil, errors.New(strings.Join(im.problems, "\n"))
	}
	if _, err := config.Parse("", []byte(out.String())); err != nil {
		// Its lines are those of a file that nobody sees.
		return nil, fmt.Errorf("these settings have no valid counterpart; correct them in Mycat's files:\n%s",
			regexp.MustCompile(`(?m)^:\d*:? `).ReplaceAllString(err.Error(), ""))
	}
	slices.SortStableFunc(im.report, func(a, b string) int { return strings.Compare(fileOf(a), fileOf(b)) })
	return &Result{TOML: out.String(), Report: im.report}, nil
}

// fileOf returns the file with which a line of the report starts.
func fileOf(line string) string {
	file, _, _ := strings.Cut(line, ":")
	return file
}

func (im *importer) write(out *document) {
	out.comment("Imported from Mycat. The rules, and the order of shards, say where existing rows lie: do not change them.")
	out.comment("Run `caracal check` and `caracal verify` before clients connect.")
	im.readNodes()
	schemas := im.readSchemas()
	if im.spelledOnce != nil {
		im.note("schema.xml: the tables %q have one_spelling = true, so that a text key is sought on one shard, as Mycat did; "+
			"remove it where clients may spell a key in another case, or with other accents or trailing spaces", im.spelledOnce)
	}
	im.readSequences(schemas)
	im.writeServer(out)
	im.writeUsers(out, schemas)
	im.writeHosts(out)
	for _, s := range schemas {
		im.writeSchema(out, s)
	}
	out.WriteString(im.rules.String())
}

func (im *importer) fail(format string, args ...any) { addOnce(&im.problems, format, args) }

func (im *importer) note(format string, args ...any) { addOnce(&im.report, format, args) }

func addOnce(lines *[]string, format string, args []any) {
	if line := fmt.Sprintf(format, args...); !slices.Contains(*lines, line) {
		*lines = append(*lines, line)
	}
}

var (
	jvmFlag       = regexp.MustCompile(`(?m)^\s*wrapper\.java\.additional\.\d+\s*=\s*"?-D([\w.-]+)="?([^"\s]*)`)
	versionLine   = regexp.MustCompile(`(?m)^MavenVersion\s+(\S+)`)
	versionNumber = regexp.MustCompile(`(?:^v?|(?i:mycat-))(1(?:\.\d{1,3}){1,3})(?:$|-)`)
	javaOffset    = regexp.MustCompile(`^GMT([+-])(\d\d?):?(\d\d)?$`)
)

// readFacts completes the options from the installation.
func (im *importer) readFacts() {
	if im.exists("wrapper.conf") {
		for _, m := range jvmFlag.FindAllStringSubmatch(im.readText("wrapper.conf", nil), -1) {
			im.jvm[m[1]] = m[2]
		}
	}
	im.FileEncoding = cmp.Or(im.FileEncoding, im.jvm["file.encoding"])
	im.TimeZone = cmp.Or(im.TimeZone, im.jvm["user.timezone"])
	if m := javaOffset.FindStringSubmatch(im.TimeZone); m != nil {
		im.TimeZone = fmt.Sprintf("%s%02s:%02s", m[1], m[2], m[3])
	}
	for _, name := range []string{"version.txt", "../version.txt"} {
		if im.Version == "" && im.exists(name) {
			if m := versionLine.FindStringSubmatch(im.readText(name, nil)); m != nil {
				im.Version = m[1]
				im.note("%s: the release is taken to be %q", name, im.Version)
			}
		}
	}
	if m := versionNumber.FindStringSubmatch(im.Version); m != nil {
		for part := range strings.SplitSeq(m[1], ".") {
			n, _ := strconv.Atoi(part) // the pattern has checked it
			im.version = append(im.version, n)
		}
	} else if im.Version != "" {
		im.fail("%q is not a release of Mycat 1; write it like --mycat-version 1.6.7.6", im.Version)
	}
	if im.exists("myid.properties") && isTrue(im.readProperties("myid.properties")["loadZk"]) {
		im.note("myid.properties: ZooKeeper is not used; make sure that these files are the copy that Mycat last took from it")
	}
}

// since reports whether Mycat is the given release or a later one, which decides something about subject.
func (im *importer) since(subject string, release ...int) bool {
	if im.version == nil {
		im.fail("%s depends on Mycat's release; give --mycat-version, as `select version()` shows it on Mycat", subject)
	}
	return !im.before(release...)
}

// before reports whether Mycat is known to be older than a release.
func (im *importer) before(release ...int) bool {
	return im.version != nil && slices.Compare(im.version, release) < 0
}

func isTrue(text string) bool { return strings.EqualFold(strings.TrimSpace(text), "true") }

// number reads a setting as a Java int. An empty one is the fallback.
func (im *importer) number(subject, text string, fallback int64) int64 {
	if text = strings.TrimSpace(text); text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		im.fail("%s: %q is not a whole number; correct it", subject, text)
	}
	return n
}
