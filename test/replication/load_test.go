package replication

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
)

// load is clients on several instances that insert, read, and move money between hosts.
type load struct {
	t       *testing.T
	stopped atomic.Bool
	running sync.WaitGroup
	next    atomic.Int64
	rounds  []*atomic.Int64 // that each client has finished without an error

	mu           sync.Mutex
	acknowledged []int64
	failures     map[string]int // by kind of work and error code
}

func startLoad(t *testing.T, proxies ...*harness.Proxy) *load {
	l := &load{t: t, failures: map[string]int{}}
	l.next.Store(100)
	for _, proxy := range proxies {
		for kind, work := range map[string]func(*sql.Conn) error{"insert": l.insert, "read": l.read, "transfer": l.transfer} {
			db, rounds := proxy.DB(), new(atomic.Int64)
			l.rounds = append(l.rounds, rounds)
			l.running.Go(func() { l.client(db, kind, work, rounds) })
		}
	}
	t.Cleanup(func() { l.stop() })
	l.progress()
	return l
}

func (l *load) client(db *sql.DB, kind string, work func(*sql.Conn) error, rounds *atomic.Int64) {
	for !l.stopped.Load() {
		conn, err := db.Conn(context.Background())
		for ; conn != nil && !l.stopped.Load(); time.Sleep(10 * time.Millisecond) {
			if err = work(conn); err == nil {
				rounds.Add(1)
			} else if harness.Code(err) == 0 {
				break
			} else {
				l.fail(kind, err)
			}
		}
		if err != nil && harness.Code(err) == 0 || conn == nil {
			l.fail(kind, err)
		}
		if conn != nil {
			_ = conn.Close()
		}
	}
}

func (l *load) fail(kind string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := fmt.Sprint(kind, " ", harness.Code(err))
	if l.failures[key]++; l.failures[key] < 4 {
		l.t.Logf("%s: %v", kind, err)
	}
}

func exec(conn *sql.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := harness.TryQuery(conn, statement); err != nil {
			return err
		}
	}
	return nil
}

// insert also reads its row back. Ids that are multiples of 4 are on host a.
func (l *load) insert(conn *sql.Conn) error {
	id := 4 * l.next.Add(1)
	if err := exec(conn, fmt.Sprintf("INSERT INTO items (id) VALUES (%d)", id)); err != nil {
		return err
	}
	l.mu.Lock()
	l.acknowledged = append(l.acknowledged, id)
	l.mu.Unlock()
	rows, err := harness.TryQuery(conn, "SELECT id FROM items WHERE id = ?", id)
	if err != nil || len(rows) != 1 {
		l.fail("read back", errors.Join(fmt.Errorf("row %d is missing", id), err))
	}
	return nil
}

func (*load) read(conn *sql.Conn) error {
	return exec(conn, "SELECT n FROM items WHERE id = 1", "SELECT COUNT(*) FROM accounts")
}

// transfer lets each host take turns in deciding the commit.
func (l *load) transfer(conn *sql.Conn) error {
	from, to := 0, 2
	if l.next.Add(1)%2 == 0 {
		from, to = 3, 1
	}
	err := exec(conn, "BEGIN", fmt.Sprint("UPDATE accounts SET balance = balance - 1 WHERE id = ", from),
		fmt.Sprint("UPDATE accounts SET balance = balance + 1 WHERE id = ", to), "COMMIT")
	if err != nil && harness.Code(err) != codec.ErLockDeadlock {
		_ = exec(conn, "ROLLBACK") // the first error is the one that counts
	}
	return err
}

// progress waits until every client has done some more work.
func (l *load) progress() {
	l.t.Helper()
	for i, rounds := range l.rounds {
		goal := rounds.Load() + 3
		harness.Eventually(l.t, func() error {
			if rounds.Load() < goal {
				return fmt.Errorf("client %d makes no progress", i)
			}
			return nil
		})
	}
}

// stop returns the failures.
func (l *load) stop() map[string]int {
	l.stopped.Store(true)
	l.running.Wait()
	return maps.Clone(l.failures)
}

// audit checks that every acknowledged row is there, and that no money is lost.
func (l *load) audit(db *sql.DB) {
	l.t.Helper()
	have := map[string]bool{}
	for _, row := range harness.Query(l.t, db, "SELECT /* caracal:primary */ id FROM items") {
		have[row[0]] = true
	}
	for _, id := range l.acknowledged {
		if !have[strconv.FormatInt(id, 10)] {
			l.t.Errorf("row %d was acknowledged, and is lost", id)
		}
	}
	// The locks of a branch in doubt make this wait for its recovery.
	harness.Query(l.t, db, "SELECT id FROM accounts FOR UPDATE")
	harness.Equal(l.t, "the sum of all balances", harness.Value(l.t, db, "SELECT /* caracal:primary */ SUM(balance) FROM accounts"), "0")
}
