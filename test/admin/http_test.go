package admin_test

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestHTTP(t *testing.T) {
	in := start(t, harness.Options{TwoHosts: true})
	conn := in.fill(t)
	const login = "root:" + password + "@"

	t.Run("metrics", func(t *testing.T) {
		for range 5 {
			harness.Exec(t, conn, "SELECT note FROM items WHERE id = 1")
		}
		harness.Fails(t, conn, 1054, "SELECT note FROM items WHERE id = 1 AND nothing")
		harness.Exec(t, conn, "BEGIN", "DELETE FROM items WHERE id = 1", "ROLLBACK", "BEGIN", "DELETE FROM items WHERE id = 1", "COMMIT", "BEGIN")
		harness.Contains(t, in.get(t, "", "/metrics"), "200 ",
			`caracal_statements_total{kind="delete",way="relay"} 2`+"\n",
			`caracal_statements_total{kind="transaction",way="command"} 5`+"\n",
			`caracal_statement_duration_seconds_count{way="write"} 1`+"\n",
			`caracal_statement_errors_total{code="1054"} 1`+"\n",
			fmt.Sprintf(`caracal_shard_statements_total{database="shop",shard="b/%s"} 1`+"\n", in.Shards[3].Name),
			`caracal_transactions_total{outcome="commit"} 1`+"\n",
			`caracal_transactions_total{outcome="two_phase_commit"} 1`+"\n",
			`caracal_transactions_total{outcome="rollback"} 1`+"\n",
			"caracal_transactions_open 1\n", "caracal_clients 1\n", "go_goroutines ")
		harness.Exec(t, conn, "COMMIT")
	})

	t.Run("the dashboard and the manual name real metrics", func(t *testing.T) {
		dashboard, err := os.ReadFile("../../deploy/grafana.json")
		harness.Must(t, err)
		manual, err := os.ReadFile("../../docs/monitoring.md")
		harness.Must(t, err)
		names := regexp.MustCompile(`\b(caracal|process|go)_\w+`).FindAllString(string(dashboard)+string(manual), -1)
		if !json.Valid(dashboard) || len(names) == 0 {
			t.Error("the dashboard is not JSON, or names no metric")
		}
		metrics := in.get(t, "", "/metrics")
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(metrics) {
				t.Errorf("there is no metric %s", name)
			}
		}
		for _, match := range regexp.MustCompile(`# TYPE (caracal_\w+)`).FindAllStringSubmatch(metrics, -1) {
			harness.Contains(t, string(manual), "`"+match[1]+"`")
		}
	})

	t.Run("all else needs an admin", func(t *testing.T) {
		for _, path := range []string{"/", "/page/status.js", "/debug/pprof/"} {
			for _, login := range []string{"", "app:app@", "root:wrong@", "root:@", "nobody:@"} {
				harness.Contains(t, in.get(t, login, path), "401 ")
			}
		}
	})

	t.Run("a user's text stays text", func(t *testing.T) {
		harness.Exec(t, conn, "SELECT SLEEP(0.05) AS `<script>x</script>`, 'secret'")
		page := in.get(t, login, "/")
		harness.Contains(t, page, "200 ", "&lt;script&gt;x", in.Servers[1].Addr)
		lacks(t, page, "<script>x", "secret", password, "http://", "https://")
	})

	t.Run("profiles are opt-in", func(t *testing.T) {
		harness.Contains(t, in.get(t, login, "/debug/pprof/"), "404 Profiles are off")
		harness.Must(t, in.Configure("admin.pprof = true"))
		harness.Exec(t, in.admin, "RELOAD")
		harness.Contains(t, in.get(t, login, "/debug/pprof/goroutine?debug=1"), "200 goroutine profile")
	})
}
