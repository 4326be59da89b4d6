package replication

import (
	"fmt"
	process "os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

const onPrimary = where + " FOR UPDATE"

// TestFailover loses a semi-synchronous primary in each way, under load.
func TestFailover(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"kill", "freeze", "partition", "in doubt"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			failover(t, fault)
		})
	}
}

func failover(t *testing.T, fault string) {
	servers := harness.NewGroup(t, 2, "--sync-binlog=1")
	old, heir := servers[0], servers[1]
	harness.Must(t, old.SetSemiSync(true))
	if fault == "partition" {
		hideReplication(t, heir)
	}
	link := harness.NewLink(t, old.Addr)
	// With that time-out, only following the promotion can end a wait on the old primary.
	c := harness.NewCluster(t, harness.Options{
		Servers: []*sandbox.Server{old, harness.HostB(t)}, Tables: tables,
		Config: harness.ServersTOML("a", link.Addr, heir.Addr) + "hosts.a.heartbeat_timeout = '10m'",
	})
	second := c.AnotherProxy("")
	db := c.DB()
	create(t, db)
	recorded(t, c, old, 1)
	idle, inside, waiter := second.Conn(), c.Conn(), c.Conn()
	harness.Exec(t, idle, "SET @kept = 7")
	harness.Exec(t, inside, "BEGIN", "UPDATE items SET n = 1 WHERE id = 1", "UPDATE items SET n = 1 WHERE id = 3")
	work := startLoad(t, c.Proxy, second)

	switch fault {
	case "kill":
		old.Kill()
	case "freeze":
		old.Freeze()
	case "partition":
		link.Freeze()
	case "in doubt": // a branch is prepared on host a, and host b has decided
		<-link.On(harness.Trigger{Direction: harness.ToServer, Text: "XA COMMIT"}, old.Kill)
	}
	heartbeats()
	read := background(waiter, "SELECT n FROM items WHERE id = 0")
	if fault == "freeze" { // the replica cannot tell, and goes on waiting for its source
		harness.Must(t, heir.SetReadOnly(false))
		logs(t, c.Proxy, `takes writes" host=a server=`+heir.Addr)
	}
	harness.Must(t, heir.Promote())
	harness.Must(t, <-read)
	work.progress()
	harness.Equal(t, "an idle session", harness.Value(t, idle, "SELECT CONCAT(@@server_id, ' ', @kept) FROM items WHERE id = 0"), id(heir)+" 7")
	harness.Equal(t, "an open transaction", harness.Code(exec(inside, "COMMIT")), codec.ErLockDeadlock)
	harness.Equal(t, "its writes", harness.Value(t, inside, "SELECT SUM(n) FROM items WHERE id IN (1, 3)"), "0")

	// The old primary returns, writable. A new instance must not fall for it either.
	if old.Thaw(); fault == "kill" || fault == "in doubt" {
		harness.Must(t, old.Restart())
	}
	link.Restore()
	harness.Must(t, old.SetSemiSync(false))
	third := c.AnotherProxy("").DB()
	const from = "SELECT COUNT(*) FROM %s.items WHERE id > %d"
	latest := 4 * work.next.Load()
	heartbeats()
	work.progress()
	harness.Equal(t, "a new instance", harness.Value(t, third, onPrimary), id(heir))
	harness.Equal(t, "rows on the old primary", harness.Value(t, old.DB(), fmt.Sprintf(from, c.Shards[0].Name, latest)), "0")

	if fault == "kill" { // nor one that reaches no other server, since host b is a witness
		witnessed(t, c)
		away := harness.NewLink(t, heir.Addr)
		away.Cut()
		blind := c.AnotherProxy(harness.ServersTOML("a", old.Addr, away.Addr) + "hosts.a.failover_timeout = '1s'").DB()
		harness.Equal(t, "an instance that reaches only the old primary", harness.Code(<-background(blind, onPrimary)), 1429)
		away.Restore()
		settle(t, blind, onPrimary, heir)
	}

	for failure, n := range work.stop() {
		// A write in flight has an unknown fate; a repeated one would be a duplicate key.
		// A transaction is rolled back, or its client is disconnected if not even that is known.
		if !slices.Contains([]string{"insert 1158", "transfer 1213", "transfer 0"}, failure) || n > 4 {
			t.Errorf("%d failures of the kind %q", n, failure)
		}
	}
	work.audit(db)
}

// witnessed waits until host b has heard of a promotion on host a, and returns the table that says so.
func witnessed(t *testing.T, c *harness.Cluster) string {
	t.Helper()
	table := min(c.Shards[2].Name, c.Shards[3].Name) + "._caracal_epochs_v1"
	harness.Eventually(t, func() error {
		if rows, err := harness.TryQuery(c.Shards[2].DB, "SELECT 1 FROM "+table); len(rows) == 0 {
			return fmt.Errorf("host b knows no epoch (%w)", err)
		}
		return nil
	})
	return table
}

func TestTwoWritableServers(t *testing.T) {
	t.Parallel()
	servers := harness.NewGroup(t, 2)
	first, second := servers[0], servers[1]
	c := harness.NewCluster(t, harness.Options{Servers: servers[:1], Tables: tables})
	create(t, c.DB())
	harness.Must(t, second.CatchUp(first))
	harness.Must(t, second.SetReadOnly(false))
	c.Kill()
	both := harness.ServersTOML("a", addresses(second, first)...) + "hosts.a.heartbeat = '100ms'\n"
	proxies := []*harness.Proxy{c.AnotherProxy(both), c.AnotherProxy(both)}
	const write = "UPDATE items SET n = n + 1 WHERE id = 0"

	// Without a record, neither gets writes.
	for _, proxy := range proxies {
		conn := proxy.Conn()
		harness.Equal(t, "a read", harness.Value(t, conn, "SELECT COUNT(*) FROM items"), "4")
		for _, statements := range [][]string{{write}, {"CREATE TABLE more (id INT)"}, {"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ WRITE", write}} {
			if err := exec(conn, statements...); harness.Code(err) != codec.ErOptionPreventsStatement || !strings.Contains(err.Error(), "more than one") {
				t.Errorf("%q: %v", statements, err)
			}
		}
		harness.Exec(t, conn, "ROLLBACK")
	}
	report, _ := process.Command(harness.Binary(t), "check", "--config", proxies[0].ConfigPath).CombinedOutput() // it fails
	for _, finding := range []string{"FAULT: host a: several servers are writable", "replication is asynchronous"} {
		harness.Equal(t, "check reports that "+finding, strings.Contains(string(report), finding), true)
	}
	harness.Must(t, second.SetReadOnly(true))
	for _, proxy := range proxies {
		settle(t, proxy.DB(), onPrimary, first)
	}
	recorded(t, c, first, 1)

	// A replica that loses read_only but goes on replicating has not been promoted.
	work := startLoad(t, proxies...)
	harness.Must(t, second.SetReadOnly(false))
	heartbeats()
	db := proxies[0].DB()
	harness.Equal(t, "the primary", harness.Value(t, db, onPrimary), id(first))
	harness.Must(t, second.SetReadOnly(true))
	heartbeats()

	// While another tool switches, autocommit statements only wait.
	harness.Must(t, first.SetReadOnly(true))
	harness.Must(t, second.CatchUp(first))
	harness.Must(t, second.Promote())
	work.progress()
	harness.Equal(t, "the primary", harness.Value(t, db, onPrimary), id(second))
	for failure, n := range work.stop() {
		if failure != "transfer 1213" {
			t.Errorf("%d failures of the kind %q", n, failure)
		}
	}
	work.audit(db)

	// With no writable server, reads go on and writes end at the deadline.
	impatient := c.AnotherProxy(both + "hosts.a.failover_timeout = '1s'").DB()
	settle(t, impatient, onPrimary, second)
	harness.Must(t, second.SetReadOnly(true))
	harness.Equal(t, "a write", harness.Code(<-background(impatient, write)), codec.ErOptionPreventsStatement)
	harness.Equal(t, "a read", harness.Value(t, db, where), id(second))
}

func TestAutomaticFailover(t *testing.T) {
	t.Parallel()
	servers := harness.NewGroup(t, 2)
	first, standby := servers[0], servers[1]
	harness.Must(t, standby.SetReadOnly(false))
	harness.Must(t, first.Follow(standby))
	harness.Must(t, first.SetSemiSync(true))
	c := harness.NewCluster(t, harness.Options{
		Servers: servers[:1], Tables: tables,
		Config: harness.ServersTOML("a", addresses(servers...)...) + switchAccount(t, first) + "hosts.a.failover = 'auto'\nhosts.a.heartbeat = '100ms'",
	})
	db := c.DB()
	create(t, db)
	second := c.AnotherProxy("hosts.a.failover = 'follow'") // it goes by the record
	work := startLoad(t, c.Proxy, second)
	harness.Equal(t, "the primary", harness.Value(t, db, onPrimary), id(first))

	// A planned switch leaves the pair writable, so that it can still fail over.
	host := ownInstance(t, c, func(*config.Host) {})
	for _, to := range []*sandbox.Server{standby, first} {
		harness.Must(t, host.Switch(to.Addr))
		work.progress()
		harness.Equal(t, "the primary", harness.Value(t, second.DB(), onPrimary), id(to))
	}
	harness.Equal(t, "the standby's read_only", harness.Value(t, standby.DB(), "SELECT @@read_only"), "0")
	harness.Equal(t, "failures", fmt.Sprint(work.stop()), "map[]")
	work.audit(db)

	harness.Exec(t, db, "DELETE FROM items WHERE id > 3")
	work = startLoad(t, c.Proxy, second)
	first.Kill()
	work.progress()
	work.stop()
	work.audit(db) // now, before the first sends what it had kept to itself
	harness.Must(t, first.Restart())
	heartbeats()
	harness.Equal(t, "the primary, with the first back", harness.Value(t, second.DB(), onPrimary), id(standby))
}

func TestGroupReplicationMemberOutOfSync(t *testing.T) {
	t.Parallel()
	if sandbox.DefaultFlavor() != sandbox.MySQL {
		t.Skip("only MySQL has Group Replication")
	}
	// It is writable, so it would dispute the primary if it counted.
	offline := harness.NewServer(t, append(sandbox.ReplicationFlags(sandbox.MySQL), "--performance-schema=ON", "--plugin-load-add=group_replication.so",
		"--group-replication-start-on-boot=OFF", "--group-replication-group-name=aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee")...)
	c := harness.NewCluster(t, harness.Options{Tables: tables, Config: harness.ServersTOML("a", offline.Addr, harness.HostA(t).Addr)})
	create(t, c.DB())
	harness.Equal(t, "the log names the state", strings.Contains(c.Log(), "Group Replication state is OFFLINE"), true)
}

// TestRecoveryAsksNoDeposedPrimary has an instance that reaches only the old primary,
// which is writable and knows nothing of a decision that was made on the new one.
func TestRecoveryAsksNoDeposedPrimary(t *testing.T) {
	t.Parallel()
	servers := harness.NewGroup(t, 2)
	old, heir, b := servers[0], servers[1], harness.HostB(t)
	harness.Must(t, old.SetSemiSync(true))
	toOld, toHeir, toB := harness.NewLink(t, old.Addr), harness.NewLink(t, heir.Addr), harness.NewLink(t, b.Addr)
	c := harness.NewCluster(t, harness.Options{
		Servers: []*sandbox.Server{old, b}, Tables: tables,
		Config: harness.ServersTOML("a", toOld.Addr, heir.Addr) + harness.ServersTOML("b", toB.Addr) + "hosts.a.heartbeat = '100ms'",
	})
	conn := c.Conn()
	create(t, c.DB())
	recorded(t, c, old, 1)
	const first, second = "UPDATE accounts SET balance = balance - 1 WHERE id = 0", "UPDATE accounts SET balance = balance + 1 WHERE id = 2"

	// A client whose commit point is lost with the primary stays until the new one can tell its fate.
	harness.Exec(t, conn, "BEGIN", first, second)
	cut := toOld.On(harness.Trigger{Text: "\x03COMMIT", After: true}, toOld.Cut)
	commit := background(conn, "COMMIT")
	<-cut
	time.Sleep(6 * time.Second) // longer than it would wait for a host of one server
	harness.Must(t, heir.Promote())
	harness.Must(t, <-commit)

	harness.Exec(t, c.Shards[2].DB, "DROP TABLE "+witnessed(t, c)) // as if host b had not heard of the promotion
	toHeir.Cut()
	astray := c.AnotherProxy(harness.ServersTOML("a", old.Addr, toHeir.Addr) + harness.ServersTOML("b", b.Addr))
	harness.Exec(t, conn, "BEGIN", first, second)
	toB.On(harness.Trigger{Text: "XA COMMIT"}, toB.Cut)
	harness.Exec(t, conn, "COMMIT")
	logs(t, astray, `cannot recover commits" host=b`)
	astray.Kill()
	toB.Restore()
	harness.Eventually(t, func() error { return exec(conn, "SELECT id FROM accounts FOR UPDATE") })
	harness.Equal(t, "the balances", fmt.Sprint(harness.Query(t, conn, "SELECT balance FROM accounts ORDER BY id")), "[[-2] [0] [2] [0]]")
}
