package writes_test

import (
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
)

// Transactions that cannot see each other's rows must not give children two parents.
func testTwinParents(t *testing.T, w *twin) {
	const twin, child = "INSERT INTO box VALUES (105, 2, 'twin')", "INSERT INTO part VALUES (9, 105, 0)"
	const lockWaitTimeout = 1205
	for _, c := range []struct {
		name, first, second string
		commits             bool
	}{
		{"an open child", child, twin, false},
		{"an open parent", twin, child, false},
		{"a child after the snapshot", child, twin, true},
		{"a parent after the snapshot", twin, child, true},
		{"a parent after the snapshot of an update", twin, "UPDATE part SET box = 105 WHERE id = 3", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, b := harness.Dial(t, w.proxy), harness.Dial(t, w.proxy)
			w.reset(t, []string{"box", "part", "screw"}, a)
			harness.Run(t, b, "SET innodb_lock_wait_timeout = 1", "BEGIN", "SELECT COUNT(*) FROM box")
			harness.Run(t, a, "BEGIN", c.first)
			if c.commits {
				harness.Run(t, a, "COMMIT")
			}
			if _, err := b.Exec(c.second); codec.ErrorCode(err) != 1235 && (c.commits || codec.ErrorCode(err) != lockWaitTimeout) {
				t.Errorf("it is neither refused nor made to wait for the other: %v", err)
			}
			harness.Run(t, a, "ROLLBACK")
			harness.Run(t, b, "ROLLBACK")
		})
	}
}

// Rows are placed by the first shard's columns, whatever their order is on the others.
func testReorderedColumns(t *testing.T, w *twin) {
	conn := harness.Dial(t, w.proxy)
	w.reset(t, []string{"heap"}, conn)
	odd := w.cluster.Shards[3].DB
	harness.Query(t, odd, "ALTER TABLE heap MODIFY v INT FIRST")
	defer harness.Query(t, odd, "ALTER TABLE heap MODIFY k INT FIRST")
	harness.Run(t, conn, "INSERT INTO heap VALUES (7, 20, 'new', 0)", "INSERT INTO heap () VALUES (11, 21, 'new', 0), (12, 0, 'new', 0)",
		"INSERT INTO heap SELECT k, 22, 'new', 0 FROM heap WHERE s = 'c'")
	if got := fmt.Sprint(harness.Query(t, odd, "SELECT k, v FROM heap WHERE s = 'new' ORDER BY v")); got != "[[7 20] [11 21] [3 22]]" {
		t.Errorf("got %s", got)
	}
}
