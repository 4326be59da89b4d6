// Package transactions tests transactions that span hosts, through the binary.
package transactions

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // connections are broken on purpose
	harness.Main(m)
}

// newCluster has a table t on two hosts, whose rows 0 to 15 have n = 0. Ids that
// leave 0 or 1 when divided by 4 are on host a, the others on host b.
func newCluster(t *testing.T, opts harness.Options) *harness.Cluster {
	t.Helper()
	opts.TwoHosts, opts.Tables = true, `t = { key = "id", rule = "mod" }`
	c := harness.NewCluster(t, opts)
	harness.Exec(t, c.DB(), "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL)", "INSERT INTO t VALUES "+values(16, 0))
	return c
}

// values lists rows with the ids below n and one value.
func values(n, value int) string {
	rows := make([]string, n)
	for id := range rows {
		rows[id] = fmt.Sprintf("(%d,%d)", id, value)
	}
	return strings.Join(rows, ",")
}

func bump(id int) string { return fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", id) }

// sum adds up the first column.
func sum(rows [][]string) (total int) {
	for _, row := range rows {
		n, _ := strconv.Atoi(row[0])
		total += n
	}
	return total
}

func wantRows(t *testing.T, q harness.Querier, query, want string) {
	t.Helper()
	if got := fmt.Sprint(harness.Query(t, q, query)); got != want {
		t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

func wantError(t *testing.T, q harness.Querier, query string, code int) {
	t.Helper()
	if _, err := harness.TryQuery(q, query); harness.Code(err) != code {
		t.Errorf("%s\n got: %v\nwant: error %d", query, err, code)
	}
}

// start runs a statement in the background.
func start(q harness.Querier, query string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := harness.TryQuery(q, query)
		done <- err
	}()
	return done
}

func await[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(30 * time.Second):
		t.Fatal("it never happened")
	}
	return value
}

// together runs subtests that mostly wait all at once, however few the cores.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// ledgerID returns the id of the ledger in a shard.
func ledgerID(shard harness.Shard) (string, error) {
	rows, err := harness.TryQuery(shard.DB, "SELECT LOWER(HEX(id)) FROM _caracal_ledger_v1")
	if err != nil || len(rows) == 0 {
		return "", fmt.Errorf("%s has no ledger: %w", shard.Name, err)
	}
	return rows[0][0], nil
}

// ledgerShard returns the shard that has a host's ledger.
func ledgerShard(c *harness.Cluster, host int) harness.Shard {
	first, second := c.Shards[2*host], c.Shards[2*host+1]
	if second.Name < first.Name {
		return second
	}
	return first
}

// noBranches checks that XA RECOVER lists nothing of a cluster. Other tests share its servers.
func noBranches(c *harness.Cluster) error {
	for decider := range c.Servers {
		id, err := ledgerID(ledgerShard(c, decider))
		if err != nil {
			return err
		}
		for _, server := range c.Servers {
			rows, err := harness.TryQuery(server.DB(), "XA RECOVER")
			if err != nil {
				return err
			}
			if listed := fmt.Sprint(rows); strings.Contains(listed, id) {
				return fmt.Errorf("a branch is still prepared: %s", listed)
			}
		}
	}
	return nil
}

// trace returns what each host is sent while f runs: the statements that control
// transactions, and the first words of those on t. A bar ends each write.
func trace(c *harness.Cluster, f func()) (sent [2]string) {
	statement := regexp.MustCompile("\x00\x00\x00\x03(BEGIN|COMMIT|ROLLBACK|SAVEPOINT|START TRANSACTION[A-Z ,]*|SET TRANSACTION[A-Z ]*|" +
		"XA (?:START|END|PREPARE|COMMIT|ROLLBACK)|UPDATE `[^`]*`.t |SELECT n|INSERT INTO [^ ]*_caracal_decisions)")
	noise := regexp.MustCompile(" `.*")
	for i, link := range c.Links {
		link.Tap(func(read []byte) {
			var names []string
			for _, m := range statement.FindAllSubmatch(read, -1) {
				names = append(names, noise.ReplaceAllString(string(m[1]), ""))
			}
			if names != nil {
				sent[i] += strings.Join(names, ", ") + " | "
			}
		})
	}
	f()
	time.Sleep(100 * time.Millisecond) // for what follows the reply
	for i, link := range c.Links {
		link.Tap(nil)
		sent[i] = strings.TrimSuffix(sent[i], " | ")
	}
	return sent
}
