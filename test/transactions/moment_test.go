package transactions

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

// While value moves between the shards of one host, and between them and a plain
// table, each read of a READ COMMITTED transaction must find all of it.
func TestReadCommittedSeesOneMomentOfAHost(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{Tables: `t = { key = "id", rule = "mod" }`})
	harness.Exec(t, c.DB(), "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL)", "INSERT INTO t VALUES "+values(1000, 0),
		"CREATE TABLE pointer (target INT)", "INSERT INTO pointer VALUES (4)", "UPDATE t SET n = 1 WHERE id = 4", "UPDATE t SET n = -1 WHERE id = 5",
		"ANALYZE TABLE t")
	var writing sync.WaitGroup
	var stopped atomic.Bool
	defer writing.Wait()
	defer stopped.Store(true)
	writer := c.Conn("multiStatements=true")
	writing.Go(func() {
		for at := 4; !stopped.Load(); at = 11 - at {
			sql := fmt.Sprintf("BEGIN; %s; %s; UPDATE pointer SET target = %d; COMMIT", move(0, 3), move(at, 11-at), 11-at)
			if _, err := writer.ExecContext(t.Context(), sql); err != nil {
				t.Error(err)
				return
			}
		}
	})
	reader := c.Conn("autocommit=0")
	harness.Exec(t, reader, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	for own, first := range []string{"SELECT n FROM t WHERE id = 9", bump(9)} {
		harness.Exec(t, reader, first)
		for query, want := range map[string]int{
			"SELECT n FROM t WHERE id < 12":                                                       own,
			"SELECT n + 0 FROM t WHERE id < 12 ORDER BY id":                                       own,
			"SELECT SUM(a.n + b.n) FROM t a JOIN t b ON b.id = 15 - a.id WHERE a.id < 16":         2 * own,
			"SELECT t.n FROM pointer JOIN t ON t.id = pointer.target":                             1,
			"SELECT a.n + b.n FROM t a JOIN t b ON b.id = a.id + 3 WHERE a.id = 0 AND b.id < 900": 0,
		} {
			for range 15 {
				if rows := harness.Query(t, reader, query); len(rows) == 0 || sum(rows) != want {
					t.Fatalf("after %s, %s gave %v, which should add up to %d", first, query, rows, want)
				}
			}
		}
	}
	harness.Exec(t, reader, "ROLLBACK")
	wantRows(t, reader, "SELECT n FROM t WHERE id = 9", "[[0]]")
}
