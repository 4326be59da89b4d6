package harness

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// Proxy is a running instance of the binary. Addr, ConfigPath, Log, Pid,
// Signal, Terminate, Kill, Freeze and Thaw come from the sandbox.
type Proxy struct {
	*sandbox.Proxy
	t testing.TB
}

var crash = regexp.MustCompile(`(?m)DATA RACE|\bpanic|^fatal error:`)

// StartProxy serves the TOML documents, merged, on a free port. The test fails
// if the proxy logs a panic or a data race, and shows the log if it fails.
func StartProxy(t testing.TB, documents ...string) *Proxy {
	t.Helper()
	proxy, err := sandbox.StartProxy(Binary(t), documents...)
	Must(t, err)
	t.Cleanup(func() {
		defer proxy.Stop()
		_ = proxy.Terminate(2 * time.Second) // the test may have killed it, or left it clients to wait for
		log := proxy.Log()
		const shown = 16 << 10
		if at := crash.FindStringIndex(log); at != nil {
			t.Errorf("the proxy at %s crashed or raced:\n%.*s", proxy.Addr, shown, log[max(0, at[0]-1024):])
		} else if t.Failed() {
			t.Logf("the log of the proxy at %s ends:\n%s", proxy.Addr, log[max(0, len(log)-shown):])
		}
	})
	return &Proxy{proxy, t}
}

// Restart kills the proxy if it runs, and starts it again on the same port.
func (p *Proxy) Restart() {
	p.t.Helper()
	Must(p.t, p.Proxy.Restart())
}

// DSN names the database "shop" as the user app, with go-sql-driver's
// parameters, such as "multiStatements=true".
func (p *Proxy) DSN(parameters ...string) string {
	return sandbox.DSN(p.Addr, Database) + "?" + strings.Join(parameters, "&")
}

// DB opens a new pool on DSN.
func (p *Proxy) DB(parameters ...string) *sql.DB {
	p.t.Helper()
	return Open(p.t, p.DSN(parameters...))
}

// Conn opens one new connection on DSN.
func (p *Proxy) Conn(parameters ...string) *sql.Conn {
	p.t.Helper()
	db := p.DB(parameters...)
	db.SetMaxIdleConns(0) // so that closing the connection disconnects
	return Conn(p.t, db)
}

// Usage returns the proxy's memory and CPU time.
func (p *Proxy) Usage() sandbox.Usage {
	p.t.Helper()
	usage, err := sandbox.ReadUsage(p.Pid())
	Must(p.t, err)
	return usage
}

// Descriptors counts the proxy's open files and sockets.
func (p *Proxy) Descriptors() int {
	p.t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Pid()))
	Must(p.t, err)
	return len(entries)
}
