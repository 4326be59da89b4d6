package transactions

import (
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/test/harness"
)

const isolated = `databases.shop.isolation = "snapshot"`

func TestSnapshots(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"a commit that is half done": halfDone,
		"read committed":             readCommitted,
		"under load":                 underLoad,
		"a reader that freezes":      frozenReader,
	})
}

// readers are the ways to get a snapshot; the last statement's rows must add up to 0.
var readers = [][]string{
	{"START TRANSACTION WITH CONSISTENT SNAPSHOT", "SELECT n FROM t"},
	{"SELECT n FROM t"},
	{"SELECT SUM(n) FROM t"},
	{"SELECT SUM(a.n + b.n) FROM t a JOIN t b ON b.id = 15 - a.id"},
	{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "SELECT n FROM t"},
	{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", "SELECT n FROM t WHERE id = 3", "SELECT n FROM t"},
	{"BEGIN", "SELECT n FROM t WHERE id = 3", "SELECT n FROM t"},
	{"START TRANSACTION READ ONLY", "SELECT n FROM t"},
	{"BEGIN", "SELECT n FROM t WHERE id = 15 LOCK IN SHARE MODE", "SAVEPOINT a", "SELECT n FROM t WHERE id = 0", "ROLLBACK TO a", "SELECT n FROM t"},
}

func read(conn *sql.Conn, statements []string) (err error) {
	var rows [][]string
	for _, statement := range statements {
		if rows, err = harness.TryQuery(conn, statement); err != nil {
			return fmt.Errorf("%q: %w", statements, err)
		}
	}
	if _, err = harness.TryQuery(conn, "COMMIT"); err == nil && sum(rows) != 0 {
		err = fmt.Errorf("%q saw half of a commit: %v", statements, rows)
	}
	return err
}

func move(from, to int) string {
	return fmt.Sprintf("UPDATE t SET n = n + IF(id = %d, -1, 1) WHERE id IN (%[1]d, %d)", from, to)
}

func halfDone(t *testing.T) {
	c := newCluster(t, harness.Options{Links: true})
	plain, other := c.Conn(), c.AnotherProxy(isolated)
	var conns []*sql.Conn
	for range readers {
		conns = append(conns, other.Conn())
	}
	// On a slow machine recovery may finish the commit before anybody has looked.
	harness.Eventually(t, func() (missed error) {
		results := make(chan error, len(readers))
		done := c.Links[1].On(harness.Trigger{Text: "XA COMMIT"}, func() {
			for i, statements := range readers {
				go func() { results <- read(conns[i], statements) }()
			}
			if read(plain, readers[1]) == nil {
				missed = errors.New("a read without a snapshot should have seen half of the commit")
			}
			time.Sleep(300 * time.Millisecond)
		})
		harness.Exec(t, c.DB(), move(0, 2))
		await(t, done)
		for range readers {
			harness.Must(t, await(t, results))
		}
		return missed
	})
}

// Its reads have snapshots of their own, and it is one transaction all the same.
func readCommitted(t *testing.T) {
	c := newCluster(t, harness.Options{Config: isolated})
	conn, db := c.Conn("autocommit=0"), c.DB()
	const total, gathered = "SELECT SUM(n) FROM t", "SELECT SUM(a.n) FROM t a JOIN t b ON b.id = 15 - a.id"
	harness.Exec(t, conn, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "SELECT n FROM t WHERE id = 2", "SAVEPOINT a")
	for i, query := range []string{total, gathered} {
		harness.Exec(t, db, bump(i))
		wantRows(t, conn, query, fmt.Sprintf("[[%d]]", i+1))
	}
	wantError(t, conn, "SELECT nothing FROM t", 1054)
	wantError(t, conn, "SET TRANSACTION READ ONLY", 1568)
	harness.Exec(t, conn, bump(0), bump(2))
	wantRows(t, conn, total, "[[4]]")
	wantRows(t, db, total, "[[2]]")
	harness.Exec(t, conn, "ROLLBACK TO a", bump(3), "COMMIT")
	wantRows(t, db, total, "[[3]]")
}

func underLoad(t *testing.T) {
	c := newCluster(t, harness.Options{Config: isolated})
	proxies := []*harness.Proxy{c.Proxy, c.AnotherProxy("")}
	var reading, writing sync.WaitGroup
	var stopped atomic.Bool
	for i := range 3 {
		conn := proxies[i%2].Conn()
		writing.Go(func() {
			for !stopped.Load() {
				if _, err := harness.TryQuery(conn, move(4*i, 4*i+2)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for i, statements := range readers {
		conn := proxies[i%2].Conn()
		reading.Go(func() {
			for range 30 {
				if err := read(conn, statements); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	reading.Wait()
	stopped.Store(true)
	writing.Wait()
}

// The servers open the gates that a frozen instance holds, so what it goes on to
// see is no snapshot.
func frozenReader(t *testing.T) {
	c := newCluster(t, harness.Options{Links: true, Config: bankConfig})
	reader, writer := c.Conn(), c.AnotherProxy("").Conn()
	frozen := c.Links[1].On(harness.Trigger{Text: "XA START"}, c.Freeze)
	result := start(reader, readers[0][0])
	await(t, frozen)
	err := await(t, start(writer, move(0, 2)))
	c.Thaw()
	harness.Must(t, err)
	if err := await(t, result); harness.Code(err) != 1213 {
		t.Errorf("got %v, want a rollback", err)
	}
	harness.Must(t, read(reader, readers[0]))
}
