package merge_test

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
)

const wideRows = 40_000

// wideCluster has 80 MB in the table wide, whose v is a permutation of its id,
// and a thousandth of that in item. The table ranged has wide's ids in four runs.
func wideCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Links: true, Config: "rules.runs = { type = 'range', bounds = [10000, 20000, 30000] }", Tables: `
		wide = { key = "id", rule = "mod" }
		item = { key = "id", rule = "mod" }
		ranged = { key = "id", rule = "runs" }`})
	const digit = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	numbers := fmt.Sprintf("(SELECT a.d + 10 * b.d + 100 * c.d + 1000 * e.d n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s e) numbers", digit)
	for i, shard := range c.Shards {
		harness.Exec(t, shard.DB,
			"CREATE TABLE wide (id INT PRIMARY KEY, v INT, pad VARCHAR(2000) AS (REPEAT('x', 2000)) VIRTUAL)",
			"CREATE TABLE item (id INT PRIMARY KEY, v INT, taken INT NOT NULL DEFAULT 0)",
			"CREATE TABLE ranged (id INT PRIMARY KEY)",
			fmt.Sprintf("INSERT INTO wide (id, v) SELECT 4 * n + %d, (4 * n + %[1]d) * 7919 %% %d FROM %s", i, wideRows, numbers),
			fmt.Sprintf("INSERT INTO ranged SELECT n + %d FROM %s", i*10000, numbers),
			"INSERT INTO item (id, v) SELECT id, 100 FROM wide WHERE id < 40")
	}
	return c
}

func TestLargeAndFailingReads(t *testing.T) {
	c := wideCluster(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *harness.Cluster)
	}{
		{"streams in bounded memory", testStreams}, {"spool limit", testSpoolLimit}, {"hosts take turns", testTurns},
		{"deep offset", testDeepOffset},
		{"early cancel", testEarlyCancel}, {"first error", testFirstError}, {"one snapshot", testSnapshot},
		{"locks", testLocks}, {"unlike shards", testUnlikeShards}, {"dead host", testDeadHost},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, c) })
	}
}

func expect(t *testing.T, q harness.Querier, want, sql string, args ...any) {
	t.Helper()
	var got []string
	for _, row := range harness.Query(t, q, sql, args...) {
		got = append(got, row[0])
	}
	if !reflect.DeepEqual(got, strings.Fields(want)) && len(got)+len(want) > 0 {
		t.Errorf("%s: got %v, want %s", sql, got, want)
	}
}

func testStreams(t *testing.T, c *harness.Cluster) {
	db := c.DB()
	for _, order := range []string{"", " ORDER BY id"} {
		rows, err := db.Query("SELECT id, pad FROM wide" + order)
		harness.Must(t, err)
		seen := map[int]bool{}
		for n := 0; rows.Next(); n++ {
			var id int
			var pad string
			if harness.Must(t, rows.Scan(&id, &pad)); len(pad) != 2000 || order != "" && id != n {
				t.Fatalf("row %d has id %d and %d bytes", n, id, len(pad))
			}
			seen[id] = true
		}
		if harness.Must(t, rows.Err()); len(seen) != wideRows {
			t.Errorf("%d rows", len(seen))
		}
		harness.Must(t, rows.Close())
	}
	if peak := c.Usage().PeakRSS; peak > 64<<20 && !harness.Race() {
		t.Errorf("the proxy took %d MiB", peak>>20)
	}
}

func testSpoolLimit(t *testing.T, c *harness.Cluster) {
	conn := c.AnotherProxy("server.spool_limit = '1MiB'").Conn()
	if _, err := harness.TryQuery(conn, "SELECT id, pad FROM wide ORDER BY id"); harness.Code(err) != codec.ErOutOfResources {
		t.Errorf("got %v", err)
	}
	expect(t, conn, "0 1", "SELECT id FROM wide ORDER BY id LIMIT 2")
}

// testTurns reads slowly until the second host gets a turn.
func testTurns(t *testing.T, c *harness.Cluster) {
	conn := c.AnotherProxy("server.spool_limit = '16MiB'").Conn()
	rows, err := conn.QueryContext(t.Context(), "SELECT id, pad FROM wide")
	harness.Must(t, err)
	defer rows.Close()
	seen, overtaken := map[int]bool{}, false
	for n := 0; rows.Next(); n++ {
		var id int
		var pad string
		harness.Must(t, rows.Scan(&id, &pad))
		if seen[id], overtaken = true, overtaken || id%4 > 1 && n < wideRows/2; !overtaken && n%100 == 0 {
			time.Sleep(15 * time.Millisecond)
		}
	}
	if harness.Must(t, rows.Err()); len(seen) != wideRows || !overtaken {
		t.Errorf("%d rows; the second host had a turn before the first had ended: %v", len(seen), overtaken)
	}
}

func testDeepOffset(t *testing.T, c *harness.Cluster) {
	conn := c.Conn()
	for _, table := range []string{"v FROM wide", "id FROM wide", "id FROM ranged"} {
		sql := "SELECT " + table + " ORDER BY 1 LIMIT ?, 2"
		for _, offset := range []int{2000, 17001, wideRows - 2} {
			expect(t, conn, fmt.Sprint(offset, offset+1), sql, offset)
		}
		expect(t, conn, "", sql, wideRows+5000)
	}
	expect(t, conn, "9002 9004", "SELECT id FROM wide WHERE id % 2 = 0 ORDER BY id LIMIT 4501, 2") // two shards are empty
}

func testEarlyCancel(t *testing.T, c *harness.Cluster) {
	conn := c.Conn()
	harness.Exec(t, conn, "BEGIN", "UPDATE item SET v = 7 WHERE id IN (1, 2)")
	// The first shard has no row, the second has one at once, and the others would take an hour.
	expect(t, conn, "1", "SELECT id FROM item WHERE id > 0 AND id < 4 AND SLEEP(IF(id = 1, 0, 3600)) = 0 LIMIT 1")
	expect(t, conn, "1", "SELECT id FROM item WHERE id IN (44, 1, 2, 3) AND SLEEP(IF(id = 1, 0, 3600)) = 0 LIMIT 1")
	expect(t, conn, "7 7", "SELECT v FROM item WHERE id IN (1, 2)")
	harness.Exec(t, conn, "ROLLBACK")
}

func testFirstError(t *testing.T, c *harness.Cluster) {
	conn := c.Conn()
	for _, order := range []string{"", " ORDER BY id"} {
		_, err := harness.TryQuery(conn, "SELECT id, IF(id = 2, id + 9223372036854775807, SLEEP(3600)) FROM item WHERE id IN (0, 2)"+order)
		if harness.Code(err) != codec.ErDataOutOfRange {
			t.Errorf("got %v", err)
		}
	}
	id := harness.Query(t, conn, "SELECT CONNECTION_ID()")[0][0]
	sent := c.Links[1].On(harness.Trigger{Text: "SLEEP(3599)", After: true}, func() {})
	go func() {
		<-sent
		_, _ = c.DB().ExecContext(context.Background(), "KILL QUERY "+id) // a failure shows below
	}()
	if _, err := harness.TryQuery(conn, "SELECT COUNT(*) FROM item WHERE SLEEP(3599) = 0"); harness.Code(err) != codec.ErQueryInterrupted {
		t.Errorf("got %v", err)
	}
	expect(t, conn, "40", "SELECT COUNT(*) FROM item")
}

// testSnapshot moves an amount between two shards of a host while their sum is read.
func testSnapshot(t *testing.T, c *harness.Cluster) {
	writer, stop, stopped := c.DB(), make(chan struct{}), make(chan error)
	go func() {
		for {
			_, err := writer.Exec("UPDATE item SET v = v + IF(id = 4, 1, -1) WHERE id IN (4, 5)")
			select {
			case <-stop:
				stopped <- err
				return
			default:
			}
		}
	}()
	conn := c.Conn()
	harness.Exec(t, conn, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	for range 100 {
		expect(t, conn, "200", "SELECT SUM(v + 0) FROM item WHERE id IN (4, 5)")
	}
	harness.Exec(t, conn, "BEGIN")
	for range 100 {
		expect(t, conn, "200", "SELECT SUM(v) FROM item WHERE id IN (4, 5)")
	}
	harness.Exec(t, conn, "COMMIT")
	close(stop)
	harness.Must(t, <-stopped)
}

func testLocks(t *testing.T, c *harness.Cluster) {
	for _, isolation := range []string{"REPEATABLE READ", "READ COMMITTED"} {
		var workers []harness.Querier
		for n, want := range []string{"3 4", "5 6", "7 8", "9", ""} {
			conn := c.Conn()
			workers = append(workers, conn)
			harness.Exec(t, conn, "SET TRANSACTION ISOLATION LEVEL "+isolation, "BEGIN")
			if sql := "SELECT id FROM item WHERE taken = 0 AND id BETWEEN 3 AND 9 ORDER BY id LIMIT ? FOR UPDATE SKIP LOCKED"; n%2 == 0 {
				expect(t, conn, want, sql, 2)
			} else {
				expect(t, conn, want, strings.Replace(sql, "?", "2", 1))
			}
		}
		for _, conn := range workers {
			harness.Exec(t, conn, "ROLLBACK")
		}
	}
	holder, other := c.Conn(), c.Conn()
	harness.Exec(t, holder, "BEGIN")
	expect(t, holder, "0", "SELECT id FROM item LIMIT 1 FOR UPDATE")
	for id := 1; id < 5; id++ {
		expect(t, other, strconv.Itoa(id), "SELECT id FROM item WHERE id = ? FOR UPDATE NOWAIT", id)
	}
	harness.Exec(t, holder, "ROLLBACK")
}

func testUnlikeShards(t *testing.T, c *harness.Cluster) {
	conn := c.Conn()
	statements := []string{"SELECT taken FROM item", "SELECT taken FROM item ORDER BY taken"}
	for _, sql := range statements {
		harness.Query(t, conn, sql)
	}
	harness.Exec(t, c.Shards[3].DB, "ALTER TABLE item MODIFY taken DECIMAL(5,1)")
	for _, sql := range statements {
		if _, err := harness.TryQuery(conn, sql); harness.Code(err) != codec.ErTableDefChanged {
			t.Errorf("%s: got %v", sql, err)
		}
	}
}

func testDeadHost(t *testing.T, c *harness.Cluster) {
	db := c.DB()
	for _, sql := range []string{"SELECT id, pad FROM wide", "SELECT id, pad FROM wide ORDER BY id", "SELECT pad, COUNT(*) FROM wide GROUP BY pad"} {
		cut := c.Links[1].On(harness.Trigger{Direction: harness.ToClient, Text: "xxxxxxxx"}, c.Links[1].Cut)
		if rows, err := harness.TryQuery(db, sql); err == nil {
			t.Errorf("%s: %d rows and no error", sql, len(rows))
		}
		<-cut
		c.Links[1].Restore()
		harness.Eventually(t, func() error {
			_, err := harness.TryQuery(db, "SELECT COUNT(*) FROM wide")
			return err
		})
	}
}
