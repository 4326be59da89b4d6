package relay_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// A busy pool lets the end of a transaction that only read wait for the connection's next statement.
func TestEndingAReadAtLeisureIsInvisible(t *testing.T) {
	c := itemCluster(t, harness.Options{Config: "server.loops = 1"})
	run := func(conn *wire.Conn, statements ...string) (last string) {
		t.Helper()
		for _, sql := range statements {
			result, err := conn.Exec(sql)
			if harness.Must(t, err); len(result.Rows) > 0 {
				last = result.Cell(0, 0)
			}
		}
		return last
	}
	for range 4 {
		run(harness.Dial(t, c.Login(0)), "BEGIN", "SELECT v FROM item WHERE id = 0")
	}
	conn, shard := harness.Dial(t, c.Login(0)), c.Shards[1].DB
	commits := func() string { return harness.Query(t, shard, "SHOW GLOBAL STATUS LIKE 'Com_commit'")[0][1] }
	const read, write = "SELECT v FROM item WHERE id = 1", "UPDATE item SET v = v + 1 WHERE id = 1"

	harness.Eventually(t, func() error {
		before := commits()
		if run(conn, "BEGIN", read, "COMMIT", "BEGIN", read); commits() != before {
			run(conn, "COMMIT")
			return errors.New("BEGIN has not taken the place of COMMIT")
		}
		run(conn, "COMMIT")
		return nil
	})
	for round := range 20 {
		want := 10 + 3*round
		for i, got := range []string{
			run(conn, "BEGIN", read, "COMMIT", "BEGIN", write, "ROLLBACK", "BEGIN", read, "ROLLBACK"),
			run(conn, "BEGIN", read, "ROLLBACK", write, "BEGIN", read, "COMMIT"),
			run(conn, "START TRANSACTION READ ONLY", read, "COMMIT", "BEGIN", write, "COMMIT", "BEGIN", read, "COMMIT"),
			func() string { harness.Exec(t, shard, write); return run(conn, "BEGIN", read, "COMMIT") }(),
		} {
			if got != fmt.Sprint(want+i) {
				t.Fatalf("round %d, step %d: got %s, want %d", round, i, got, want+i)
			}
		}
	}
	// Nothing follows the last one, yet its lock on the table ends.
	harness.Exec(t, shard, "ALTER TABLE item COMMENT = 'free'")
}

func TestBatchedReadsWithAnOffset(t *testing.T) {
	c := itemCluster(t, harness.Options{Config: "server.loops = 1"})
	awaitRounds(t, load(t, c, 8, func(conn *wire.Conn, client, round int) error {
		offset := (client + round) % 4 / 3 * 5 // now and then past the one row
		page, err := conn.Exec(fmt.Sprintf("SELECT v FROM item WHERE id = 1 LIMIT 1 OFFSET %d", offset))
		if err != nil {
			return err
		}
		found, err := conn.Exec("SELECT FOUND_ROWS()")
		if err == nil && (len(page.Rows) != 1-offset/5 || found.Cell(0, 0) != "1") {
			err = fmt.Errorf("offset %d: %d rows, and %s found", offset, len(page.Rows), found.Cell(0, 0))
		}
		return err
	}), 400)
}
