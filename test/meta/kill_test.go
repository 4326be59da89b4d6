package meta_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// endless reads for hours. Unlike SLEEP it fails when it is killed, and it could be batched.
const endless = "SELECT COUNT(*) FROM item a, item b, item c, item d, item e WHERE a.id + b.id + c.id + d.id + e.id > %d"

// busy is a cluster whose every shard has 300 rows of item, a global table, and the sharded table part.
type busy struct{ *harness.Cluster }

func TestKill(t *testing.T) {
	b := busy{harness.NewCluster(t, harness.Options{
		TwoHosts: true,
		Tables:   "item = { global = true }\n" + `part = { key = "id", rule = "mod" }`,
		Config:   `users.other = { password = "app", databases = ["shop"] }`,
	})}
	b.OnEveryShard(t, "CREATE TABLE item (id INT PRIMARY KEY)", "CREATE TABLE part (id INT PRIMARY KEY)",
		"INSERT INTO item WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) SELECT i FROM n")
	harness.Exec(t, b.DB(), "INSERT INTO part VALUES (0), (1), (2), (3)")
	t.Run("process list", b.processList)
	t.Run("errors", b.errors)
	t.Run("in a transaction", b.inTransaction)
	t.Run("on every shard", b.onEveryShard)
	t.Run("connection", b.connection)
	t.Run("vanishing client", b.vanishingClient)
	t.Run("waiting for the pool", b.waitingForPool)
	t.Run("among batched reads", b.amongBatchedReads)
	t.Run("statement timeout", b.statementTimeout)
}

func id(conn *wire.Conn) uint32 { return conn.Greeting.ConnectionID }

// awaitRunning waits until the servers run, or do not run, one of the cluster's long statements.
func (b busy) awaitRunning(t *testing.T, want bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		n := 0
		for _, shard := range b.Shards {
			for _, row := range harness.Query(t, shard.DB, "SHOW FULL PROCESSLIST") { // MySQL 9.6's table of that name fails on an emoji
				if strings.Contains(row[7], "`"+shard.Name+"`.item e") {
					n++
				}
			}
		}
		if n > 0 != want {
			return fmt.Errorf("%d long statements are running", n)
		}
		return nil
	})
}

func (b busy) start(t *testing.T, conn *wire.Conn, sql string) {
	t.Helper()
	harness.Must(t, conn.Send(wire.QueryPayload(sql)))
	b.awaitRunning(t, true)
}

func interrupted(t *testing.T, conn *wire.Conn) {
	t.Helper()
	if _, err := conn.Read(); codec.ErrorCode(err) != codec.ErQueryInterrupted {
		t.Fatalf("the statement gave %v", err)
	}
}

func (b busy) processList(t *testing.T) {
	login := b.Login(0)
	login.User = "other"
	own, worker, idler := harness.Dial(t, login), harness.Dial(t, login), harness.Dial(t, login)
	harness.Dial(t, b.Login(0))
	long := fmt.Sprintf(endless, 0) + " /* it's 😀 */"
	b.start(t, worker, long)
	summary := func(result wire.Result, err error) string {
		harness.Must(t, err)
		var rows []string
		for _, row := range result.Strings() {
			rows = append(rows, strings.Join([]string{row[0], row[1], row[3], row[4], row[7]}, " "))
		}
		return strings.Join(rows, "|")
	}
	list := func(asking, info string) string {
		return fmt.Sprintf("%d other shop Query %s|%d other shop Query %s|%d other shop Sleep NULL", id(own), asking, id(worker), info, id(idler))
	}
	const query = "SELECT * FROM information_schema.processlist ORDER BY id"
	for got, want := range map[string]string{
		summary(own.Exec("SHOW PROCESSLIST")):          list("SHOW PROCESSLIST", long[:100]),
		summary(own.Exec("SHOW FULL PROCESSLIST")):     list("SHOW FULL PROCESSLIST", long),
		summary(own.Command(codec.ComProcessInfo, "")): list("NULL", long[:100]),
		summary(own.Exec(query)):                       list(query, strings.Replace(long, "😀", "?", 1)),
	} {
		if got != want {
			t.Errorf(" got: %s\nwant: %s", got, want)
		}
	}
	expect(t, own, "SELECT id FROM information_schema.processlist WHERE command = ? AND id <> CONNECTION_ID()", fmt.Sprint(id(worker)), "Query")
	text(t, own, "KILL QUERY ?", int(id(worker)))
	interrupted(t, worker)
}

func (b busy) errors(t *testing.T) {
	login := b.Login(0)
	login.User = "other"
	conn, other := harness.Dial(t, b.Login(0)), harness.Dial(t, login)
	harness.Refuses(t, conn, codec.ErKillDenied, fmt.Sprint("KILL ", id(other)), fmt.Sprint("KILL QUERY ", id(other)))
	harness.Refuses(t, conn, codec.ErNoSuchThread, "KILL 0", "KILL NULL", fmt.Sprint("KILL ", 1<<32+uint64(id(conn))))
	harness.Refuses(t, conn, codec.ErQueryInterrupted, "KILL QUERY CONNECTION_ID()")
	expect(t, other, "SELECT 1", "1")
	harness.Refuses(t, conn, codec.ErQueryInterrupted, "KILL CONNECTION_ID()")
	if _, err := conn.Exec("SELECT 1"); !errors.Is(err, wire.ErrBroken) {
		t.Errorf("after killing itself, the connection gave %v", err)
	}
}

func (b busy) inTransaction(t *testing.T) {
	killer, conn := harness.Dial(t, b.Login(0)), harness.Dial(t, b.Login(0))
	text(t, conn, "BEGIN")
	text(t, conn, "INSERT INTO part VALUES (4), (6)")
	b.start(t, conn, fmt.Sprintf(endless, 0))
	text(t, killer, fmt.Sprint("SET @id = ", id(conn)))
	text(t, killer, "KILL QUERY @id")
	interrupted(t, conn)
	text(t, killer, "KILL QUERY @id") // there is none, and the next is not to suffer
	text(t, conn, "COMMIT")
	expect(t, killer, "SELECT id FROM part WHERE id > 3 ORDER BY id", "4|6")
}

func (b busy) onEveryShard(t *testing.T) {
	killer, conn := harness.Dial(t, b.Login(0)), harness.Dial(t, b.Login(0))
	slow := "part.id < (" + fmt.Sprintf(endless, 0) + " + part.id)"
	for _, sql := range []string{"SELECT id FROM part WHERE " + slow, "SELECT COUNT(*) FROM part WHERE " + slow, "DELETE FROM part WHERE id = 0 OR " + slow} {
		b.start(t, conn, sql)
		text(t, killer, fmt.Sprint("KILL QUERY ", id(conn)))
		interrupted(t, conn)
		b.awaitRunning(t, false)
	}
	expect(t, conn, "SELECT id FROM part WHERE id < 4 ORDER BY id", "0|1|2|3")
}

func (b busy) connection(t *testing.T) {
	killer, working, idle := harness.Dial(t, b.Login(0)), harness.Dial(t, b.Login(0)), harness.Dial(t, b.Login(0))
	for i, conn := range []*wire.Conn{working, idle} {
		text(t, conn, "BEGIN")
		text(t, conn, fmt.Sprintf("INSERT INTO part VALUES (%d)", 100+i))
	}
	b.start(t, working, fmt.Sprintf(endless, 0))
	text(t, killer, fmt.Sprint("KILL CONNECTION ", id(working)))
	_, err := killer.Do(codec.AppendIDCommand(nil, codec.ComProcessKill, id(idle)))
	harness.Must(t, err)
	if _, err := working.Read(); !errors.Is(err, wire.ErrBroken) {
		t.Errorf("the working connection gave %v", err)
	}
	if _, err := idle.Exec("COMMIT"); !errors.Is(err, wire.ErrBroken) {
		t.Errorf("the idle connection gave %v", err)
	}
	b.awaitRunning(t, false)
	text(t, killer, "INSERT INTO part VALUES (100), (101)") // both were rolled back
}

func (b busy) vanishingClient(t *testing.T) {
	conn := harness.Dial(t, b.Login(0))
	b.start(t, conn, fmt.Sprintf(endless, 0))
	conn.Abort()
	b.awaitRunning(t, false)
}

func (b busy) waitingForPool(t *testing.T) {
	proxy := b.AnotherProxy("hosts.a.max_connections = 1\nhosts.a.min_connections = 1\nhosts.a.pool_timeout = '1m'")
	killer, holder, waiter := harness.Dial(t, proxy.Login(0)), harness.Dial(t, proxy.Login(0)), harness.Dial(t, proxy.Login(0))
	b.start(t, holder, fmt.Sprintf(endless, 0))
	harness.Must(t, waiter.Send(wire.QueryPayload("SELECT 'waiting' FROM item")))
	harness.Eventually(t, func() error {
		if list := text(t, killer, "SHOW PROCESSLIST"); !strings.Contains(list, "waiting") {
			return errors.New(list)
		}
		return nil
	})
	text(t, killer, fmt.Sprint("KILL QUERY ", id(waiter)))
	interrupted(t, waiter)
	b.awaitRunning(t, true)
	text(t, killer, fmt.Sprint("KILL QUERY ", id(holder)))
	interrupted(t, holder)
	expect(t, waiter, "SELECT id FROM item WHERE id = 7", "7")
}

// amongBatchedReads kills one client's reads over and over, while others send the same shape.
func (b busy) amongBatchedReads(t *testing.T) {
	const shape = "SELECT COUNT(*) FROM item a, item b, item c, item d, item e WHERE a.id + b.id + c.id + d.id + e.id > 0 AND a.id = %d AND b.id <= %[2]d AND c.id <= %[2]d AND d.id <= %[2]d AND e.id <= %[2]d"
	var stop atomic.Bool
	var others sync.WaitGroup
	defer others.Wait()
	defer stop.Store(true)
	for i := range 6 {
		conn := harness.Dial(t, b.Login(0))
		others.Go(func() {
			for !stop.Load() && !t.Failed() {
				expect(t, conn, fmt.Sprintf(shape, i+1, 1), "1")
			}
		})
	}
	killer, victim := harness.Dial(t, b.Login(0)), harness.Dial(t, b.Login(0))
	kill := fmt.Sprint("KILL QUERY ", id(victim))
	for range 200 {
		harness.Must(t, victim.Send(wire.QueryPayload(fmt.Sprintf(shape, 1, 2))))
		text(t, killer, kill)
		if results, err := victim.Read(); codec.ErrorCode(err) != codec.ErQueryInterrupted && (err != nil || flatten(results[0]) != "16") {
			t.Fatalf("got %v, %v", results, err)
		}
	}
	b.start(t, victim, fmt.Sprintf(shape, 1, 300))
	text(t, killer, kill)
	interrupted(t, victim)
	stop.Store(true)
	others.Wait()
	b.awaitRunning(t, false)
}

func (b busy) statementTimeout(t *testing.T) {
	conn := harness.Dial(t, b.AnotherProxy("server.statement_timeout = '1s'").Login(0))
	text(t, conn, "BEGIN")
	text(t, conn, "INSERT INTO part VALUES (200)")
	harness.Refuses(t, conn, codec.ErQueryTimeout, fmt.Sprintf(endless, 0))
	b.awaitRunning(t, false)
	text(t, conn, "COMMIT")
	expect(t, conn, "SELECT id FROM part WHERE id = 200", "200")
}
