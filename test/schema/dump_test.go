package schema_test

import (
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestDumpAndRestore(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: tables})
	db := c.DB()
	harness.Exec(t, db, "CREATE TABLE g (id INT PRIMARY KEY)", "CREATE TABLE p (id INT)",
		"CREATE TABLE u (id INT AUTO_INCREMENT PRIMARY KEY, g INT, n INT, FOREIGN KEY (g) REFERENCES g (id))",
		"CREATE TRIGGER twice BEFORE INSERT ON u FOR EACH ROW SET NEW.n = 2 * NEW.n", "CREATE VIEW v AS SELECT SUM(n) AS total FROM u",
		"INSERT INTO g VALUES (1)", "INSERT INTO p VALUES (7)", "INSERT INTO u (g, n) VALUES (1, 1), (1, 2), (1, 3), (1, 4)")
	const everything = "SELECT * FROM u JOIN g JOIN p JOIN v ORDER BY u.id"
	before := fmt.Sprint(harness.Query(t, db, everything))
	dump := harness.Dump(t, sandbox.MariaDB, c.Addr, "--no-tablespaces", harness.Database)
	harness.Contains(t, dump, "LOCK TABLES `u` WRITE")
	harness.Exec(t, db, "DELETE FROM u")
	harness.Client(t, sandbox.MariaDB, c.Addr, dump, harness.Database)
	expect(t, db, everything, before)
	harness.Exec(t, db, "INSERT INTO u (n) VALUES (5)")
	expect(t, db, "SELECT id, n FROM u WHERE g IS NULL", "[[5 10]]")
}
