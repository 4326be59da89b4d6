// Package load tests LOAD DATA, dumps, and the commands locate and verify.
package load

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

// twins are a session on the proxy and one on the reference server.
type twins struct {
	proxy, reference *wire.Conn
	mariaDB          bool
}

func newTwins(t *testing.T, c *harness.Cluster) *twins {
	t.Helper()
	pair := harness.NewPair(t, c)
	harness.Must(t, harness.Reference(t).Exec("SET GLOBAL local_infile = ON"))
	pair.Proxy.Capabilities = codec.CapLocalFiles | codec.CapMultiStatements
	pair.Reference.Capabilities = pair.Proxy.Capabilities
	return &twins{harness.Dial(t, pair.Proxy), harness.Dial(t, pair.Reference), harness.Reference(t).Flavor == sandbox.MariaDB}
}

func (w *twins) exec(t *testing.T, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		for _, conn := range []*wire.Conn{w.reference, w.proxy} {
			if _, err := conn.Query(sql); err != nil {
				t.Fatalf("%s: %v", sql, err)
			}
		}
	}
}

// same runs statements on both, with file as 'f', and compares all that they answer.
func (w *twins) same(t *testing.T, file string, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if got, want := answer(w.proxy, file, sql), answer(w.reference, file, sql); got != want {
			at := 0
			for at < min(len(got), len(want)) && got[at] == want[at] {
				at++
			}
			at = max(0, at-200)
			t.Errorf("%s\nin %s\nof %.300q\n got: %.700s\nwant: %.700s", sql, statements[0], file, got[at:], want[at:])
			return
		}
	}
}

func answer(conn *wire.Conn, file, sql string) string {
	conn.Files = map[string][]byte{"f": []byte(file)}
	results, err := conn.Query(sql)
	var text strings.Builder
	for _, r := range results {
		if r.Columns == nil {
			fmt.Fprintf(&text, "affected %d, id %d, warnings %d, %s\n", r.AffectedRows, r.InsertID, r.Warnings, r.Info)
		}
		for _, row := range r.Strings() {
			fmt.Fprintf(&text, "%q\n", row)
		}
	}
	return clause.ReplaceAllString(fmt.Sprint(text.String(), err), "")
}

// clause is where MariaDB says that it met an unknown column.
var clause = regexp.MustCompile(` in '(SELECT|VALUES|field list)'`)
