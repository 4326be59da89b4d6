// Package operations tests what an operator does to a running proxy.
package operations

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

const items = `items = { key = "id", rule = "mod" }`

func login(address, user string) wire.Config {
	return wire.Config{Addr: address, User: user, Password: user, Database: harness.Database}
}

func dial(t *testing.T, p *harness.Proxy, user string) *wire.Conn {
	t.Helper()
	conn, err := wire.Dial(login(p.Addr, user))
	harness.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func run(t *testing.T, conn *wire.Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := conn.Query(sql); err != nil {
			t.Fatalf("%.100s: %v", sql, err)
		}
	}
}

var verdict = regexp.MustCompile(`msg=(reloaded|"reload refused).*\n`)

// hangUp sends SIGHUP, and returns what the proxy logs up to its verdict.
func hangUp(t *testing.T, p *harness.Proxy) (log string) {
	t.Helper()
	earlier := len(p.Log())
	p.Signal(syscall.SIGHUP)
	harness.Eventually(t, func() error {
		if log = p.Log()[earlier:]; !verdict.MatchString(log) {
			return fmt.Errorf("no verdict in %q", log)
		}
		return nil
	})
	return log
}

// reload has the proxy take its first configuration with the documents merged over it.
func reload(t *testing.T, p *harness.Proxy, documents ...string) {
	t.Helper()
	harness.Must(t, p.Configure(documents...))
	harness.Contains(t, hangUp(t, p), "msg=reloaded")
}

// refusal is reload for a change that must be refused.
func refusal(t *testing.T, p *harness.Proxy, document string, reasons ...string) {
	t.Helper()
	harness.Must(t, p.Configure(document))
	harness.Contains(t, hangUp(t, p), append(reasons, "reload refused")...)
}

// awaitStatement waits until the first server runs a statement with the given text.
func awaitStatement(t *testing.T, c *harness.Cluster, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		sql := "SELECT 1 FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID() AND INFO LIKE '%" + text + "%'"
		if len(harness.Query(t, c.Shards[0].DB, sql)) == 0 {
			return fmt.Errorf("no statement has %q", text)
		}
		return nil
	})
}
