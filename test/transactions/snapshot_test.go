package transactions

import (
	"database/sql"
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
	var results []chan error
	done := c.Links[1].On(harness.Trigger{Text: "XA COMMIT"}, func() {
		if read(plain, readers[1]) == nil {
			t.Error("a read without a snapshot should have seen half of the commit")
		}
		for _, statements := range readers {
			conn, result := other.Conn(), make(chan error, 1)
			results = append(results, result)
			go func() { result <- read(conn, statements) }()
		}
		time.Sleep(300 * time.Millisecond)
	})
	harness.Exec(t, c.Conn(), move(0, 2))
	await(t, done)
	for _, result := range results {
		harness.Must(t, await(t, result))
	}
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
			for range 50 {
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
