package split

import (
	"io"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/caracal-proxy/caracal/test/harness"
)

func expect(t *testing.T, q harness.Querier, sql string, want ...[]string) {
	t.Helper()
	if got := harness.Query(t, q, sql); !reflect.DeepEqual(got, want) {
		t.Errorf("%s gives %v, want %v", sql, got, want)
	}
}

// run runs a subcommand, and checks its status and some of what it prints.
func run(t *testing.T, c *harness.Cluster, command string, status int, texts ...string) {
	t.Helper()
	words := strings.Fields(command)
	cmd := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{words[0], "--config", c.ConfigPath}, words[1:]...)...)
	out, _ := cmd.CombinedOutput() // the status tells
	for _, text := range texts {
		if !strings.Contains(string(out), text) || cmd.ProcessState.ExitCode() != status {
			t.Errorf("%s ends with %d, want %d and %q:\n%s", command, cmd.ProcessState.ExitCode(), status, text, out)
		}
	}
}

// TestExistingParts takes over physical tables that were made without Caracal.
func TestExistingParts(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{Tables: `t = { key = "id", rule = "mod", shards = ["$3", "$1"], split = ["t_a", "t_b"] }`})
	one, three := c.Shards[1], c.Shards[3]
	for _, name := range []string{"t_a", "t_b"} {
		create := "CREATE TABLE " + name + " (id INT AUTO_INCREMENT PRIMARY KEY, n INT, CONSTRAINT positive_" + name + " CHECK (n > 0))"
		harness.Exec(t, one.DB, create)
		harness.Exec(t, three.DB, create)
	}
	harness.Exec(t, three.DB, "INSERT INTO t_a VALUES (4, 1)", "INSERT INTO t_b VALUES (5, 1)")
	harness.Exec(t, one.DB, "INSERT INTO t_a VALUES (6, 1)", "INSERT INTO t_b VALUES (7, 1)")

	db := c.DB()
	expect(t, db, "SELECT id FROM t WHERE id = 6", []string{"6"})
	harness.Exec(t, db, "INSERT INTO t (n) VALUES (2), (2)", "UPDATE t SET id = 11 WHERE id = 4", "ALTER TABLE t ADD m INT")
	expect(t, three.DB, "SELECT id FROM t_a", []string{"8"})
	expect(t, three.DB, "SELECT id FROM t_b ORDER BY id", []string{"5"}, []string{"9"})
	expect(t, one.DB, "SELECT id FROM t_b ORDER BY id", []string{"7"}, []string{"11"})
	expect(t, c.Shards[0].DB, "SELECT COUNT(*) FROM t", []string{"0"})
	expect(t, db, "EXPLAIN SHARDS DELETE FROM t WHERE id = 5", []string{"relay", "a/" + three.Name, "DELETE FROM `" + three.Name + "`.`t_b` WHERE id = 5", "NULL"})
	harness.Exec(t, db, "ANALYZE TABLE t")
	expect(t, db, "SELECT TABLE_NAME, TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'shop'", []string{"t", "6"})
	run(t, c, "check", 0, "faults: 0")
	run(t, c, "locate shop.t 4 6", 0, "a/"+three.Name+"\na/"+one.Name+"\n")

	harness.Exec(t, one.DB, "INSERT INTO t_a (id) VALUES (15)", "ALTER TABLE t_b ADD extra INT")
	harness.Exec(t, c.Shards[0].DB, "INSERT INTO t (id) VALUES (1)")
	run(t, c, "verify", 1, one.Name+".t_a", one.Name+".t_b", c.Shards[0].Name+".t: rows are stranded")
	run(t, c, "check", 1, "`t_b` in shard 1", "column `extra` is extra", "has rows that no client sees")

	harness.Exec(t, db, "DROP TABLE t")
	for _, shard := range c.Shards {
		expect(t, shard.DB, "SHOW TABLES LIKE 't%'")
	}
}

// TestOneShard splits a table of a database that has no other shard.
func TestOneShard(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{
		Tables: "t = { key = 'id', rule = 'mod', split = 3 }\ng = { global = true }", Config: `databases.shop.shards = ["$0"]`,
	})
	db := c.DB()
	harness.Exec(t, db, "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT)", "CREATE TABLE g (n INT)", "CREATE TABLE plain (n INT)",
		"INSERT INTO g VALUES (1), (2)", "INSERT INTO plain VALUES (2)", "INSERT INTO t (n) VALUES (1), (2), (2), (3)")
	mysql.RegisterReaderHandler("split", func() io.Reader { return strings.NewReader("7\t2\n8\t5\n") })
	harness.Exec(t, db, "LOAD DATA LOCAL INFILE 'Reader::split' INTO TABLE t")
	expect(t, c.Shards[0].DB, "SELECT id FROM t_1 ORDER BY id", []string{"1"}, []string{"4"}, []string{"7"})
	expect(t, db, "SELECT COUNT(*) FROM t JOIN g USING (n)", []string{"4"})
	expect(t, db, "SELECT COUNT(*) FROM t JOIN plain USING (n)", []string{"3"})
	expect(t, db, "SHOW TABLES", []string{"g"}, []string{"plain"}, []string{"t"})
	run(t, c, "check", 0, "faults: 0")
	run(t, c, "verify", 0, "")
}
