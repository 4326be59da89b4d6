package writes_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

// A value that goes to a column of another type on another shard is stored as on
// one server, or refused. One that goes to its own type is never refused.
func testUnlikeTypes(t *testing.T, w *twin) {
	proxy, reference := harness.Dial(t, w.proxy), harness.Dial(t, w.reference)
	w.reset(t, []string{"wide"}, proxy, reference)
	const row = "UPDATE wide SET f = 2.1, d = 2.5, b = 2, t = '10:11:12', j = '2.5', x = '2', gbk = '2', u = 2 WHERE id = 1"
	harness.Run(t, proxy, "SET sql_mode = ''", row)
	harness.Run(t, reference, "SET sql_mode = ''", row)
	columns, id := strings.Fields("f d b dt t y e j x gbk u"), 2
	for _, from := range columns {
		for _, to := range columns {
			id += 4
			sql := fmt.Sprintf("INSERT INTO wide (id, %s) SELECT %d, %s FROM wide WHERE id = 1", to, id, from)
			got := answer(t, proxy, sql, false, true)
			if got == "error 1235" && from != to {
				continue
			}
			if want := answer(t, reference, sql, false, true); got != want {
				t.Errorf("%s\n got: %s\nwant: %s", sql, got, want)
			}
		}
	}
	w.compare(t, "wide", proxy, reference)
}
