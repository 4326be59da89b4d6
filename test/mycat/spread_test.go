package mycat

import (
	"fmt"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/test/harness"
)

// Under these rules, rows with equal keys can lie on different shards.
func TestEqualKeysApart(t *testing.T) {
	c := harness.NewCluster(t, harness.Options{
		Tables: `names = { key = "k", rule = "text" }
			visits = { key = "day", rule = "hot" }`,
		Config: `rules.text = { type = "text_mod", count = 3 }
			rules.hot = { type = "hot_days", time_zone = "UTC", hot = 10, days = 30 }`,
	})
	db, old := c.DB(), time.Now().AddDate(0, 0, -55).Format(time.DateOnly)
	harness.Exec(t, db, "CREATE TABLE names (id INT PRIMARY KEY, k VARCHAR(9) COLLATE utf8mb4_general_ci)",
		"INSERT INTO names VALUES (1, 'alice'), (2, 'Alice'), (3, 'bob')",
		"CREATE TABLE visits (id INT PRIMARY KEY, day DATE, n INT)", fmt.Sprintf("INSERT INTO visits VALUES (1, '%s', 0)", old))
	harness.Exec(t, c.Shards[0].DB, fmt.Sprintf("INSERT INTO visits VALUES (2, '%s', 0)", old)) // it was hot once
	answers(t, c.Shards[1].DB, "[[2]]", "SELECT id FROM names WHERE id < 3")
	answers(t, c.Shards[2].DB, "[[1]]", "SELECT id FROM visits")

	answers(t, db, "[[1] [2]]", "SELECT id FROM names WHERE k = 'ALICE' ORDER BY id")
	answers(t, db, "[[2]]", "SELECT COUNT(DISTINCT k) FROM names")
	answers(t, db, "[[1] [2]]", "SELECT COUNT(*) FROM names GROUP BY k ORDER BY 1")
	answers(t, db, "[[5]]", "SELECT COUNT(*) FROM names a JOIN names b ON a.k = b.k")
	harness.Exec(t, db, fmt.Sprintf("UPDATE visits SET n = 1 WHERE day = '%s' ORDER BY id LIMIT 5", old))
	answers(t, db, "[[2]]", "SELECT SUM(n) FROM visits GROUP BY day")
	run(t, "verify", "--config", c.ConfigPath)
}

func TestHintChoosesServer(t *testing.T) {
	group := harness.NewGroup(t, 2)
	c := harness.NewCluster(t, harness.Options{Servers: group[:1], Config: harness.ServersTOML("a", group[0].Addr, group[1].Addr)})
	harness.Must(t, group[1].CatchUp(group[0]))
	db := c.DB()
	harness.Eventually(t, func() error {
		if rows, err := harness.TryQuery(db, "/*!mycat:db_type=slave*/ SELECT @@read_only"); err != nil || rows[0][0] != "1" {
			return fmt.Errorf("no replica answers: %v, %w", rows, err)
		}
		return nil
	})
	answers(t, db, "[[0]]", "/*#mycat:db_type=master*/ SELECT @@read_only")
	answers(t, db, "[]", "/*!mycat:db_type=slave*/ CREATE TABLE t (id INT)")
}
