package operations

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func awaitFarewell(t *testing.T, conn *wire.Conn) {
	t.Helper()
	payload, _, err := conn.ReadPacket()
	harness.Must(t, err)
	harness.Contains(t, string(payload), "Server shutdown in progress")
}

func TestDrain(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: items, Config: "[server]\ndrain_timeout = \"1m\"\ndrain_transaction_timeout = \"1m\""})
	run(t, dial(t, c.Proxy, "app"), "CREATE TABLE items (id INT PRIMARY KEY)")

	t.Run("each client goes when it has finished", func(t *testing.T) {
		quiet, writer, locker, waiter, scratch := dial(t, c.Proxy, "app"), dial(t, c.Proxy, "app"), dial(t, c.Proxy, "app"), dial(t, c.Proxy, "app"), dial(t, c.Proxy, "app")
		run(t, writer, "BEGIN", "INSERT INTO items VALUES (1)")
		run(t, locker, "DO GET_LOCK('drain', 0)")
		run(t, scratch, "CREATE TEMPORARY TABLE scratch (n INT)")
		harness.Must(t, waiter.Send(wire.QueryPayload("SELECT GET_LOCK('drain', 50) + RELEASE_LOCK('drain')")))
		awaitStatement(t, c, "drain'', 50")
		c.Signal(syscall.SIGTERM)

		awaitFarewell(t, quiet)
		if _, err := wire.Dial(login(c.Addr, "app")); err == nil {
			t.Error("a new client was let in")
		}
		run(t, writer, "INSERT INTO items VALUES (2)", "COMMIT")
		awaitFarewell(t, writer)
		run(t, scratch, "INSERT INTO scratch VALUES (1)", "DROP TEMPORARY TABLE scratch")
		harness.Gives(t, locker, "SELECT RELEASE_LOCK('drain')", "1")
		if results, err := waiter.Read(); err != nil || results[0].Cell(0, 0) != "2" {
			t.Errorf("the running statement ended with %v, %v", results, err)
		}
		harness.Must(t, c.Wait())
	})
	t.Run("the deadline rolls back", func(t *testing.T) {
		harness.Must(t, c.Configure("[server]\ndrain_timeout = \"10ms\"\ndrain_transaction_timeout = \"200ms\""))
		c.Restart()
		writer, sleeper := dial(t, c.Proxy, "app"), dial(t, c.Proxy, "app")
		run(t, writer, "BEGIN", "INSERT INTO items VALUES (3)")
		harness.Must(t, sleeper.Send(wire.QueryPayload("SELECT SLEEP(50) AS overdue")))
		awaitStatement(t, c, "overdue")
		harness.Must(t, c.Terminate(30*time.Second))
		awaitFarewell(t, writer)
	})
	t.Run("probes fail during the delay, and a second signal ends it", func(t *testing.T) {
		harness.Must(t, c.Configure(`server.drain_delay = "1h"`))
		c.Restart()
		c.Signal(syscall.SIGTERM)
		harness.Eventually(t, func() error {
			nc, err := net.Dial("tcp", c.Addr)
			harness.Must(t, err)
			defer func() { _ = nc.Close() }()
			reply := make([]byte, 1024)
			_, greeting := nc.Read(reply)
			_, probe := nc.Write([]byte("\x08\x00\x00\x01\x00\x80\x00\x00\x01u\x00\x00" + "\x01\x00\x00\x00\x01"))
			_, answer := nc.Read(reply)
			if code := int(reply[5]) | int(reply[6])<<8; reply[4] != 0xff || code != codec.ErServerShutdown {
				return errors.Join(greeting, probe, answer, fmt.Errorf("the probe got % x", reply[:11]))
			}
			return nil
		})
		harness.Gives(t, dial(t, c.Proxy, "app"), "SELECT GROUP_CONCAT(id ORDER BY id) FROM items", "1,2")
		harness.Must(t, c.Terminate(30*time.Second))
	})
	t.Run("systemd passes the socket and hears the state", func(t *testing.T) {
		dir, remove, err := sandbox.TempDir()
		harness.Must(t, err)
		defer remove()
		manager, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")})
		harness.Must(t, err)
		defer func() { _ = manager.Close() }()
		hear := func(want string) {
			message := make([]byte, 100)
			harness.Must(t, manager.SetReadDeadline(time.Now().Add(30*time.Second)))
			n, err := manager.Read(message)
			harness.Must(t, err)
			harness.Contains(t, string(message[:n]), want)
		}
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		harness.Must(t, err)
		socket, err := listener.File()
		harness.Must(t, errors.Join(err, listener.Close(), c.Configure()))
		defer func() { _ = socket.Close() }()

		cmd := exec.Command("sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" serve --config "$1"`, harness.Binary(t), c.ConfigPath)
		cmd.Env, cmd.ExtraFiles = append(os.Environ(), "NOTIFY_SOCKET="+manager.LocalAddr().String()), []*os.File{socket}
		process, err := sandbox.Spawn(cmd)
		harness.Must(t, err)
		defer process.Kill()
		conn, err := wire.Dial(login(listener.Addr().String(), "app"))
		harness.Must(t, err)
		harness.Gives(t, conn, "SELECT COUNT(*) FROM items", "2")
		conn.Close()
		hear("READY=1")
		harness.Must(t, process.Terminate(30*time.Second))
		hear("STOPPING=1")
	})
}
