//go:build clients

package clients_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

var screenshot = flag.String("screenshot", "", "run a minute's load, and save a picture of the status page as this `file`")

func chromium(t *testing.T, arguments ...string) string {
	argv := []string{
		tool(t, "chromium", "chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
		"--disable-background-networking", "--disable-component-update", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		argv = append(argv, "--no-sandbox")
	}
	return run(t, ".", append(argv, arguments...)...)
}

func TestAdminPortWithCommandLines(t *testing.T) {
	t.Parallel()
	port, err := sandbox.FreePort()
	harness.Must(t, err)
	harness.NewCluster(t, harness.Options{Config: fmt.Sprintf("admin.listen = %q\nusers.ops = { admin = true, password = 'ops' }", sandbox.Loopback(port))})
	for _, flavor := range []sandbox.Flavor{sandbox.MySQL, sandbox.MariaDB} {
		programs, err := sandbox.Install(flavor)
		harness.Must(t, err)
		got := run(t, ".", programs.Client, "--no-defaults", "--host=127.0.0.1", fmt.Sprint("--port=", port), "--user=ops", "--password=ops",
			"--batch", "--execute", "OFFLINE; SHOW STATUS; show @@database; status; ONLINE")
		if !strings.Contains(got, "state\toffline\n") || !strings.Contains(got, "DATABASE\nshop\n") || !strings.Contains(got, "admin port") {
			t.Errorf("%s's client printed\n%s", flavor, got)
		}
	}
}

func TestStatusPage(t *testing.T) {
	t.Parallel()
	port, err := sandbox.FreePort()
	harness.Must(t, err)
	address := sandbox.Loopback(port)
	options := harness.Options{
		TwoHosts: true, Tables: "customers = { key = 'id', rule = 'mod' }\norders = { key = 'customer_id', rule = 'mod' }",
		Config: fmt.Sprintf("admin.http = %q\nusers.ops = { admin = true, password = 'ops' }\n", address),
	}
	if *screenshot != "" {
		a, b := harness.NewGroup(t, 2), harness.NewGroup(t, 2)
		options.Servers = []*sandbox.Server{a[0], b[0]}
		options.Config += harness.ServersTOML("a", a[0].Addr, a[1].Addr) + harness.ServersTOML("b", b[0].Addr, b[1].Addr) +
			"hosts.a.max_connections = 20\nhosts.b.max_connections = 20"
	}
	c := harness.NewCluster(t, options)
	db := c.DB()
	if *screenshot != "" {
		defer keepBusy(t, c)()
		time.Sleep(time.Minute)
		chromium(t, "--screenshot="+*screenshot, "--window-size=1400,1110", "--hide-scrollbars", "http://ops:ops@"+address)
		return
	}

	// The statement runs once the browser has the page, so only a refresh can show it.
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	var once sync.Once
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".js") {
			once.Do(func() {
				if _, err := harness.TryQuery(db, "SELECT 1 AS `<img src=x onerror=document.body.remove()>`"); err != nil {
					t.Error(err)
				}
			})
		}
		relay.ServeHTTP(w, r)
	}))
	defer front.Close()
	page := chromium(t, "--dump-dom", "--virtual-time-budget=5000", strings.Replace(front.URL, "//", "//ops:ops@", 1))
	for _, part := range []string{"<code>SELECT ? AS `&lt;img src=x", c.Servers[1].Addr, c.Shards[3].Name, "<polyline", `role="alert" hidden`} {
		if !strings.Contains(page, part) {
			t.Errorf("no %q in\n%s", part, page)
		}
	}
}

// keepBusy runs a shop's statements, at a pace that rises and falls, until stop is called.
func keepBusy(t *testing.T, c *harness.Cluster) (stop func()) {
	const clients, customers = 24, 200
	db := c.DB("interpolateParams=true")
	db.SetMaxIdleConns(clients)
	harness.Exec(t, db, "CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), balance INT)",
		"CREATE TABLE orders (id INT, customer_id INT, total INT, PRIMARY KEY (customer_id, id))")
	for id := range customers {
		harness.Exec(t, db, fmt.Sprintf("INSERT INTO customers VALUES (%d, 'c', 0)", id), fmt.Sprintf("INSERT INTO orders VALUES (1, %d, %[1]d)", id))
	}
	statements := []string{
		"SELECT name, balance FROM customers WHERE id = ?",
		"SELECT o.id, o.total FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.id = ?",
		"UPDATE customers SET balance = balance + 1 WHERE id = ?",
		"SELECT customer_id, total FROM orders WHERE total > ? ORDER BY total DESC LIMIT 10",
		"UPDATE orders SET total = total + 1 WHERE customer_id IN (?, 2)",
		"SELECT id, RANK() OVER (ORDER BY balance DESC) FROM customers WHERE balance > ?",
	}
	var load sync.WaitGroup
	done, began := make(chan struct{}), time.Now()
	for range clients {
		load.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(time.Duration((12 + 6*math.Sin(time.Since(began).Seconds()/5)) * float64(time.Millisecond))):
				}
				statement := statements[min(int(rand.ExpFloat64()), len(statements)-1)]
				_, _ = harness.TryQuery(db, statement, min(int(4*rand.ExpFloat64()), customers-1)) // the page shows any error
			}
		})
	}
	return func() { close(done); load.Wait() }
}
