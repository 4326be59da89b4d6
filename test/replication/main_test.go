// Package replication tests heartbeats, reads from replicas and changes of
// primary, on real replication.
package replication

import (
	"database/sql"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // the tests mostly wait
	harness.Main(m)
}

const tables = `
items = { key = "id", rule = "mod" }
accounts = { key = "id", rule = "mod" }`

// create makes the tables. Rows 0 and 1 are on host a, and 2 and 3 on host b if there is one.
func create(t *testing.T, db *sql.DB) {
	t.Helper()
	harness.Exec(t, db,
		"CREATE TABLE items (id BIGINT PRIMARY KEY, n INT NOT NULL DEFAULT 0)",
		"CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)",
		"INSERT INTO items (id) VALUES (0), (1), (2), (3)",
		"INSERT INTO accounts VALUES (0, 0), (1, 0), (2, 0), (3, 0)")
}

func addresses(servers ...*sandbox.Server) (all []string) {
	for _, s := range servers {
		all = append(all, s.Addr)
	}
	return all
}

// where is a read that tells which server ran it.
const where = "SELECT @@server_id FROM items WHERE id = 0"

func id(s *sandbox.Server) string { return strconv.Itoa(s.Port) }

// settle waits until 20 runs of a query in a row are on the given servers, and
// each of those has had one.
func settle(t *testing.T, q harness.Querier, query string, servers ...*sandbox.Server) {
	t.Helper()
	harness.Eventually(t, func() error {
		seen := map[string]int{}
		for range 20 {
			rows, err := harness.TryQuery(q, query)
			if err != nil || len(rows) == 0 {
				return fmt.Errorf("%s: no rows (%w)", query, err)
			}
			seen[rows[0][0]]++
		}
		for _, s := range servers {
			if seen[id(s)] == 0 || len(seen) != len(servers) {
				return fmt.Errorf("%s ran on %v, not on %v", query, seen, addresses(servers...))
			}
		}
		return nil
	})
}

// recorded waits until the latest record on a primary lists that many standbys.
func recorded(t *testing.T, c *harness.Cluster, primary *sandbox.Server, standbys int) {
	t.Helper()
	query := fmt.Sprintf("SELECT COUNT(*) - 1 FROM %s._caracal_primary GROUP BY epoch ORDER BY epoch DESC LIMIT 1", c.Shards[0].Name)
	harness.Eventually(t, func() error {
		rows, err := harness.TryQuery(primary.DB(), query)
		if err != nil || len(rows) == 0 || rows[0][0] != strconv.Itoa(standbys) {
			return fmt.Errorf("the record has %v standbys (%w)", rows, err)
		}
		return nil
	})
}

// hideReplication takes away the proxy's right to see a server's replication.
func hideReplication(t *testing.T, s *sandbox.Server) {
	t.Helper()
	privilege := map[sandbox.Flavor]string{sandbox.MySQL: "REPLICATION CLIENT", sandbox.MariaDB: "REPLICA MONITOR"}[s.Flavor]
	harness.Must(t, s.Exec("SET sql_log_bin = 0", "REVOKE "+privilege+" ON *.* FROM "+sandbox.User))
}

// background runs a statement that is expected to wait.
func background(q harness.Querier, query string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := harness.TryQuery(q, query)
		done <- err
	}()
	return done
}

// logs waits until a text is in a proxy's log.
func logs(t *testing.T, proxy *harness.Proxy, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !strings.Contains(proxy.Log(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// heartbeats lets several pass, for tests that something does not happen.
func heartbeats() { time.Sleep(time.Second) }
