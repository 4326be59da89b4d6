package operations

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// balancer is HAProxy with the example configuration.
type balancer struct{ address, stats string }

// startBalancer adds a stats socket to the example, and the given text.
func startBalancer(t *testing.T, one, two *harness.Proxy, more string) balancer {
	t.Helper()
	program, err := sandbox.Tool("haproxy", "haproxy")
	harness.Must(t, err)
	port, err := sandbox.FreePort()
	harness.Must(t, err)
	dir, remove, err := sandbox.TempDir()
	harness.Must(t, err)
	t.Cleanup(remove)
	b, extra := balancer{sandbox.Loopback(port), filepath.Join(dir, "stats")}, filepath.Join(dir, "extra.cfg")
	harness.Must(t, os.WriteFile(extra, fmt.Appendf(nil, "%s\nglobal\n maxconn 200\n stats socket %s\n", more, b.stats), 0o600))
	cmd := exec.Command(program, "-db", "-q", "-f", "../../deploy/haproxy.cfg", "-f", extra)
	cmd.Env, cmd.Stderr = append(os.Environ(), "LISTEN="+b.address, "CARACAL_1="+one.Addr, "CARACAL_2="+two.Addr), os.Stderr
	process, err := sandbox.Spawn(cmd)
	harness.Must(t, err)
	t.Cleanup(process.Kill)
	return b
}

// await waits until a server, named "backend,server", is up by a check that ended with the given status.
func (b balancer) await(t *testing.T, server, check string) {
	t.Helper()
	harness.Eventually(t, func() error {
		nc, err := net.Dial("unix", b.stats)
		if err != nil {
			return err
		}
		defer func() { _ = nc.Close() }()
		_, _ = io.WriteString(nc, "show stat\n") // or else the answer is missing
		stats, _ := io.ReadAll(nc)
		for line := range strings.Lines(string(stats)) {
			if strings.HasPrefix(line, server+",") && strings.Contains(line, ",UP,") && strings.Contains(line, check+",") {
				return nil
			}
		}
		return fmt.Errorf("%s is not up with %s:\n%s", server, check, stats)
	})
}

// transfer moves money between accounts on two hosts, and writes that down.
func transfer(db *sql.DB, worker, serial int) error {
	tx, err := db.BeginTx(context.Background(), &sql.TxOptions{Isolation: []sql.IsolationLevel{sql.LevelDefault, sql.LevelReadCommitted}[serial%2]})
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	_, debit := tx.Exec("UPDATE accounts SET balance = balance - 1 WHERE id = ?", 4*worker)
	_, credit := tx.Exec(fmt.Sprintf("UPDATE accounts SET balance = balance + 1 WHERE id = %d", 4*worker+2))
	_, note := tx.Exec("INSERT INTO transfers (worker) VALUES (?)", worker)
	if err := errors.Join(debit, credit, note, tx.Commit()); err != nil {
		return err
	}
	var balance int
	if err := db.QueryRow("SELECT balance FROM accounts WHERE id = ?", 4*worker+2).Scan(&balance); err != nil || balance != serial {
		return errors.Join(err, fmt.Errorf("the balance is %d after %d transfers", balance, serial))
	}
	return nil
}

func TestReloadsAndRollingRestartLoseNothing(t *testing.T) {
	t.Parallel()
	const workers, reloads = 6, 20
	c := harness.NewCluster(t, harness.Options{
		TwoHosts: true,
		Tables:   "accounts = { key = \"id\", rule = \"mod\" }\ntransfers = { key = \"id\", rule = \"mod\" }",
		Config:   "[server]\nproxy_protocol = [\"127.0.0.0/8\"]\ndrain_delay = \"2s\"",
	})
	instances := []*harness.Proxy{c.Proxy, c.AnotherProxy("")}
	b := startBalancer(t, instances[0], instances[1], "")
	servers := []string{"caracal,one", "caracal,two"}
	for _, server := range servers {
		b.await(t, server, "L7OK")
	}
	db := harness.Open(t, sandbox.DSN(b.address, harness.Database))
	db.SetMaxIdleConns(2 * workers)
	harness.Exec(t, db, "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)", "CREATE TABLE transfers (id INT AUTO_INCREMENT PRIMARY KEY, worker INT)")

	var done atomic.Int64
	var load sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	for worker := range workers {
		harness.Exec(t, db, fmt.Sprintf("INSERT INTO accounts VALUES (%d, 0), (%d, 0)", 4*worker, 4*worker+2))
		load.Go(func() {
			for serial := 1; ctx.Err() == nil; serial++ {
				if err := transfer(db, worker, serial); err != nil {
					t.Errorf("worker %d, transfer %d: %v", worker, serial, err)
					return
				}
				done.Add(1)
			}
		})
	}
	progress := func() {
		goal := done.Load() + 2*workers
		harness.Eventually(t, func() error {
			if done.Load() < goal && !t.Failed() {
				return errors.New("the load has stalled")
			}
			return nil
		})
	}

	for i := range reloads {
		change := []string{
			"hosts.a.max_connections = %d", "users.app.max_connections = %d", "hosts.b.max_connections = %d",
			"databases.shop.tables.new_%d = { key = \"id\" }", "server.max_clients = %d",
		}[i%5]
		progress()
		reload(t, instances[i%2], fmt.Sprintf(change, 100+i))
	}
	for i, p := range instances {
		progress()
		harness.Must(t, p.Terminate(30*time.Second))
		progress()
		p.Restart()
		b.await(t, servers[i], "L7OK")
	}
	progress()
	stop()
	load.Wait()
	for _, p := range instances {
		defer p.Kill() // there is no need to sit out another delay
	}

	got := harness.Query(t, db, "SELECT (SELECT COUNT(*) FROM transfers), SUM(GREATEST(balance, 0)), SUM(balance) FROM accounts")
	if want := fmt.Sprintf("[[%d %[1]d 0]]", done.Load()); fmt.Sprint(got) != want {
		t.Errorf("transfers, credits and the sum are %v, want %s", got, want)
	}
	for _, p := range instances {
		// A busy machine can make any statement slow.
		if log := strings.ReplaceAll(p.Log(), `level=WARN msg="slow statement"`, ""); strings.Contains(log, "level=WARN") || strings.Contains(log, "level=ERROR") {
			t.Errorf("an instance complained:\n%s", log)
		}
	}
}

func TestProxyProtocol(t *testing.T) {
	t.Parallel()
	trusting := harness.NewCluster(t, harness.Options{Config: `
		server.proxy_protocol = ["127.0.0.1"]
		users.remote = { password = "remote", databases = ["shop"], networks = ["192.0.2.0/24", "2001:db8::/32"] }`})
	plain := trusting.AnotherProxy(`server.proxy_protocol = ["192.0.2.1"]`)
	open := func(p *harness.Proxy, user string, header []byte) (*wire.Conn, error) {
		nc, err := net.Dial("tcp", p.Addr)
		harness.Must(t, err)
		_, err = nc.Write(header)
		harness.Must(t, err)
		return wire.Open(nc, login(p.Addr, user))
	}
	header := func(version byte, source string) []byte {
		address := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(source))
		text, err := proxyproto.HeaderProxyFromAddrs(version, address, address).Format()
		harness.Must(t, err)
		return text
	}

	t.Run("probes are answered and leave no trace", func(t *testing.T) {
		logs := trusting.Log() + plain.Log()
		var backends string
		checks := map[string]string{"tcp": "", "greeting": "option mysql-check", "old": "option mysql-check user probe pre-41", "new": "option mysql-check user probe post-41"}
		for name, option := range checks {
			backends += fmt.Sprintf("backend %s\n %s\n default-server check inter 100ms\n server plain %s\n server v1 %s send-proxy\n server v2 %[4]s send-proxy-v2\n", name, option, plain.Addr, trusting.Addr)
		}
		backends += fmt.Sprintf("backend bare\n server port %s check inter 100ms\n", trusting.Addr)
		b := startBalancer(t, trusting.Proxy, trusting.Proxy, backends)
		b.await(t, "bare,port", "L4OK")
		for name := range checks {
			for _, server := range []string{"plain", "v1", "v2"} {
				b.await(t, name+","+server, map[bool]string{true: "L4OK", false: "L7OK"}[name == "tcp"])
			}
		}
		if now := trusting.Log() + plain.Log(); now != logs {
			t.Errorf("the logs have grown to:\n%s", now)
		}
	})
	t.Run("the real address counts", func(t *testing.T) {
		for version := byte(1); version <= 2; version++ {
			for _, source := range []string{"192.0.2.7:4000", "[2001:db8::7]:4000"} {
				conn, err := open(trusting.Proxy, "remote", header(version, source))
				harness.Must(t, err)
				harness.Gives(t, conn, "SELECT host FROM information_schema.processlist WHERE id = CONNECTION_ID()", source)
				conn.Close()
			}
			if _, err := open(trusting.Proxy, "remote", header(version, "198.51.100.9:4000")); codec.ErrorCode(err) != codec.ErAccessDenied {
				t.Errorf("from outside the user's networks: %v", err)
			}
		}
		harness.Contains(t, trusting.Log(), "client=198.51.100.9:4000")
	})
	t.Run("a header is required of trusted senders, and believed of no other", func(t *testing.T) {
		for _, bad := range []string{"GET / HTTP/1.1\r\n\r\n", "PROXY TCP4 nonsense\r\n"} {
			if _, err := open(trusting.Proxy, "app", []byte(bad)); codec.ErrorCode(err) != codec.ErHandshake {
				t.Errorf("%q: %v", bad, err)
			}
		}
		if _, err := open(plain, "remote", header(2, "192.0.2.7:4000")); err == nil {
			t.Error("an untrusted sender's header was believed")
		}
		reload(t, trusting.Proxy, `server.login_timeout = "50ms"`)
		if _, err := open(trusting.Proxy, "app", nil); codec.ErrorCode(err) != codec.ErHandshake {
			t.Errorf("without a header: %v", err)
		}
	})
}
