package replication

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestHostsOfOneServer(t *testing.T) {
	t.Parallel()
	b := harness.NewServer(t)
	c := harness.NewCluster(t, harness.Options{
		Servers: []*sandbox.Server{harness.HostA(t), b}, Links: true, Tables: tables,
		Config: "[hosts.b]\nheartbeat = '100ms'\nheartbeat_timeout = '3s'\nconnect_timeout = '3s'\nmax_connections = 2",
	})
	db, link := c.DB(), c.Links[1]
	create(t, db)

	t.Run("a read is repeated, and a write is not", func(t *testing.T) {
		for _, read := range []string{"SELECT 'marked' FROM items WHERE id = 2", "SELECT MAX('marked') FROM items"} {
			dropped := link.On(harness.Trigger{Direction: harness.ToServer, Text: "marked", After: true}, link.Drop)
			harness.Equal(t, read, harness.Value(t, db, read), "marked")
			<-dropped
		}
		conn := c.Conn()
		link = c.Links[0]
		link.On(harness.Trigger{Text: "+03:07"}, link.Drop)
		harness.Exec(t, conn, "SET time_zone = '+03:07'")
		link.On(harness.Trigger{Text: "marked"}, link.Drop)
		harness.Equal(t, "prepared", harness.Value(t, conn, "SELECT CONCAT('marked', @@time_zone) FROM items WHERE id = ?", 0), "marked+03:07")
		link = c.Links[1]
		link.On(harness.Trigger{Direction: harness.ToClient, Text: "Rows matched"}, link.Drop)
		harness.Equal(t, "the write", harness.Code(exec(conn, "UPDATE items SET n = n + 1 WHERE id = 2")), codec.ErNetRead)
		harness.Equal(t, "its effect", harness.Value(t, conn, "SELECT n FROM items WHERE id = 2"), "1")
	})

	t.Run("a full pool and long statements are no hang", func(t *testing.T) {
		const long = "SELECT SLEEP(4) FROM items WHERE id = 2"
		first, second := background(db, long), background(db, long)
		harness.Must(t, <-first)
		harness.Must(t, <-second)
	})

	t.Run("a proxy that was held up blames no server", func(t *testing.T) {
		conn := c.Conn()
		harness.Exec(t, conn, "BEGIN", "UPDATE items SET n = 5 WHERE id = 2")
		c.Freeze()
		for range 4 {
			heartbeats()
		}
		c.Thaw()
		harness.Exec(t, conn, "COMMIT")
		harness.Equal(t, "the log has a server down", strings.Contains(c.Log(), "is down"), false)
	})

	t.Run("a hang ends its statements", func(t *testing.T) {
		inside := c.Conn()
		harness.Exec(t, inside, "BEGIN", "UPDATE items SET n = 6 WHERE id = 2")
		b.Freeze()
		defer b.Thaw()
		read, write := background(c.Conn(), "SELECT n FROM items WHERE id = 3"), background(inside, "UPDATE items SET n = 6 WHERE id = 3")
		harness.Equal(t, "the transaction", harness.Code(<-write), codec.ErLockDeadlock)
		harness.Equal(t, "the read", harness.Code(<-read), backend.ErCannotConnect)
	})

	t.Run("a hang delays no other host", func(t *testing.T) {
		patient := c.AnotherProxy("[hosts.b]\nheartbeat_timeout = '10m'\nconnect_timeout = '10m'\npool_timeout = '10m'").DB()
		b.Freeze()
		var stuck []<-chan error
		for range 8 {
			stuck = append(stuck, background(patient, "SELECT n FROM items WHERE id = 3"))
		}
		for range 20 {
			harness.Exec(t, patient, "UPDATE items SET n = n + 1 WHERE id IN (0, 1)", "SELECT n FROM items WHERE id = 1")
		}
		b.Thaw()
		for _, read := range stuck {
			harness.Must(t, <-read)
		}
	})

	// A link to a socket stands for a host name: both are resolved at each dial.
	t.Run("an address that moves away from a hang", func(t *testing.T) {
		a, name := harness.HostA(t), harness.NewDatabase(t, b)
		harness.Must(t, a.Exec("CREATE DATABASE "+name))
		dir, remove, err := sandbox.TempDir()
		harness.Must(t, err)
		t.Cleanup(remove)
		address := filepath.Join(dir, "db")
		harness.Must(t, os.Symlink(b.Socket, address))
		conn := harness.StartProxy(t, sandbox.HostTOML("a", address), "hosts.a.heartbeat = '100ms'\nhosts.a.heartbeat_timeout = '4s'",
			sandbox.DatabaseTOML(harness.Database, []string{"a/" + name}, "")).Conn()
		harness.Equal(t, "before", harness.Value(t, conn, "SELECT @@port"), id(b))
		heartbeats()
		harness.Must(t, errors.Join(os.Remove(address), os.Symlink(a.Socket, address)))
		b.Freeze()
		defer b.Thaw()
		harness.Equal(t, "after", harness.Value(t, conn, "SELECT @@port"), id(a))
	})

	harness.Equal(t, "after the thaw", harness.Value(t, db, "SELECT n FROM items WHERE id = 2"), "5")
	harness.Equal(t, "records", harness.Value(t, b.DB(), "SELECT COUNT(*) FROM information_schema.tables WHERE table_name = '_caracal_primary'"), "0")
}

// TestAHostThatIsAway loses each host in each way, and has new clients use the other.
func TestAHostThatIsAway(t *testing.T) {
	t.Parallel()
	const patient = "heartbeat = '100ms'\nheartbeat_timeout = '10m'\nconnect_timeout = '10m'\n" // so that a delay is for ever
	c := harness.NewCluster(t, harness.Options{
		TwoHosts: true, Links: true, Tables: tables + "\nkinds = { global = true }", Config: "[hosts.a]\n" + patient + "[hosts.b]\n" + patient,
	})
	create(t, c.DB())
	harness.Exec(t, c.DB(), "CREATE TABLE kinds (id INT PRIMARY KEY)", "INSERT INTO kinds VALUES (7)")
	for i, fault := range []func(){c.Links[0].Cut, c.Links[0].Freeze, c.Links[1].Cut, c.Links[1].Freeze} {
		away, row := i/2, 2-i/2*2
		fault()
		heartbeats() // the lease runs out
		hasty := c.DB("readTimeout=500ms")
		harness.Eventually(t, func() error { return <-background(hasty, "SELECT 1") }) // once the heartbeat has noticed
		conn := c.Conn("charset=latin1", "maxAllowedPacket=0", fmt.Sprintf("time_zone='%%2B0%d:00'", i))
		harness.Exec(t, conn, "SELECT 1", "SET @n = 1 + 1", "SHOW VARIABLES LIKE 'autocommit'", "USE shop",
			fmt.Sprintf("UPDATE items SET n = 0 WHERE id IN (%d, %d) AND NOW() > '2000-01-01'", row, row+1),
			fmt.Sprintf("UPDATE items SET n = @n WHERE id IN (%d, %d) ORDER BY id LIMIT 1", row, row+1),
			"BEGIN", fmt.Sprintf("INSERT INTO items (id) VALUES (%d + %d)", row, 4*i+4), "COMMIT")
		harness.Equal(t, "a global table", harness.Value(t, conn, "SELECT id FROM kinds"), "7")
		harness.Equal(t, "a prepared read", harness.Value(t, conn, fmt.Sprintf("SELECT n + %d FROM items WHERE id = ?", i), row), strconv.Itoa(2+i))
		harness.Equal(t, "a merged read", harness.Value(t, conn, fmt.Sprintf("SELECT SUM(n) FROM items WHERE id IN (%d, %[1]d + 1)", row)), "2")
		c.Links[away].Restore()
		harness.Eventually(t, func() error { return exec(conn, "UPDATE items SET n = 0") })
	}
}
