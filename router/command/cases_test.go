package command

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/test/wire"
)

var update = flag.Bool("update", false, "rewrite the outcomes in testdata")

// A testCase is a line of SQL in a file, followed by its indented outcome.
// The file mariadb.txt is read as MariaDB reads it.
type testCase struct {
	sql, want string
	mode      scan.Mode
}

func caseFiles(t testing.TB) []string {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	return files
}

func readCases(t testing.TB, file string) (cases []testCase) {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	mode := mySQL
	if filepath.Base(file) == "mariadb.txt" {
		mode = mariaDB
	}
	for line := range strings.SplitSeq(strings.TrimSpace(string(data)), "\n") {
		if want, ok := strings.CutPrefix(line, "\t"); ok {
			cases[len(cases)-1].want = want
		} else {
			cases = append(cases, testCase{sql: line, mode: mode})
		}
	}
	return cases
}

func TestCases(t *testing.T) {
	for _, file := range caseFiles(t) {
		var out strings.Builder
		for _, c := range readCases(t, file) {
			got := outcome(c.sql, c.mode)
			fmt.Fprintf(&out, "%s\n\t%s\n", c.sql, got)
			if got != c.want && !*update {
				t.Errorf("%s: %s\n got: %s\nwant: %s", file, c.sql, got, c.want)
			}
		}
		if *update {
			if err := os.WriteFile(file, []byte(out.String()), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// TestServerAgreesOnSyntax prepares each case on a real server, which parses it without running it.
func TestServerAgreesOnSyntax(t *testing.T) {
	server, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	if err := server.Exec("CREATE DATABASE d"); err != nil {
		t.Fatal(err)
	}
	conn, err := wire.Dial(wire.Config{Addr: server.Addr, User: sandbox.User, Password: sandbox.Password, Database: "d"})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, file := range caseFiles(t) {
		for _, c := range readCases(t, file) {
			_, command, ours := parse(c.sql, c.mode)
			explain, _ := command.(*Explain)
			if c.mode.MariaDB != (server.Flavor == sandbox.MariaDB) ||
				codec.ErrorCode(ours) == codec.ErNotSupportedYet || explain != nil && explain.Kind == ExplainShards {
				continue
			}
			_, theirs := conn.Prepare(c.sql)
			if (codec.ErrorCode(ours) == codec.ErParse) != (codec.ErrorCode(theirs) == codec.ErParse) {
				t.Errorf("%s\n  ours: %v\nserver: %v", c.sql, ours, theirs)
			}
		}
	}
}
