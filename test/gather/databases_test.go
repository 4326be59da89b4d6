package gather_test

import (
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

// The first shard of near is on the same host as that of shop; that of far is not.
func TestSeveralDatabases(t *testing.T) {
	a, b := harness.HostA(t), harness.HostB(t)
	config := "users.app.databases = ['shop', 'near', 'far']\n" + fmt.Sprintf(`
		databases.near = { shards = ["a/%s", "b/%s"], tables = { t = { key = "id", rule = "mod" } } }
		databases.far = { shards = ["b/%s", "a/%s"], tables = { t = { key = "id", rule = "mod" } } }`,
		harness.NewDatabase(t, a), harness.NewDatabase(t, b), harness.NewDatabase(t, b), harness.NewDatabase(t, a))
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: `t = { key = "id", rule = "mod" }`, Config: config})
	conn := harness.Dial(t, c.Login(0))
	for _, db := range []string{"shop", "near", "far"} {
		run(t, conn, "CREATE TABLE "+db+".t (id INT PRIMARY KEY, e ENUM('it''s', 'b') NOT NULL, s VARCHAR(9) CHARSET latin1)",
			"INSERT INTO "+db+".t VALUES (1, 1, '"+db+"'), (2, 2, 'é'), (3, 1, NULL)")
	}
	run(t, conn, "CREATE TABLE far.plain (n INT)", "INSERT INTO far.plain VALUES (2)")
	for sql, want := range map[string]string{
		"SELECT shop.t.s, near.t.s, f.* FROM t JOIN near.t ON near.t.id = shop.t.id JOIN far.t f ON f.id = shop.t.id ORDER BY f.id LIMIT 2": "[[shop near 1 it's far] [é é 2 b é]]",
		"SELECT far.plain.n, x.e FROM t x JOIN far.plain ON far.plain.n = x.id":                                                             "[[2 b]]",
		"SELECT COUNT(*), (SELECT SUM(id) FROM near.t), (SELECT SUM(id) FROM far.t) FROM t":                                                 "[[3 6 6]]",
	} {
		if got := fmt.Sprint(run(t, conn, sql).Strings()); got != want {
			t.Errorf("%s gives %s, want %s", sql, got, want)
		}
	}
	if column := run(t, conn, "SELECT f.s FROM t JOIN far.t f USING (id)").Columns[0]; string(column.Schema) != "far" || string(column.OrgTable) != "t" {
		t.Errorf("the column is %s", show(column))
	}
}
