package schema_test

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func ordinaryPrograms(t *testing.T, _ *harness.Cluster, conn *sql.Conn) {
	const body = "BEGIN DECLARE EXIT HANDLER FOR SQLEXCEPTION SHOW ERRORS; SELECT DATABASE() AS d, CASE WHEN 1 THEN stop ELSE 0 END FROM p; END"
	harness.Exec(t, conn, "CREATE TABLE p (stop INT, made VARCHAR(64))", "CREATE TABLE u (id INT PRIMARY KEY, made VARCHAR(64))",
		"CREATE TRIGGER stamps BEFORE INSERT ON u FOR EACH ROW SET NEW.made = DATABASE()", "INSERT INTO u (id) VALUES (1), (2)",
		"CREATE PROCEDURE notes() INSERT INTO p SELECT 7, SCHEMA()", "CALL notes()", "CREATE PROCEDURE shows() "+body)
	expect(t, conn, "SELECT made FROM u UNION ALL SELECT made FROM p", "[[shop] [shop] [shop]]")
	expect(t, conn, "CALL shows()", "[[shop 7]]")
	harness.Contains(t, harness.Query(t, conn, "SHOW CREATE PROCEDURE shows")[0][2], body)
	harness.Fails(t, conn, 1235, "CREATE PROCEDURE unnamed() SELECT DATABASE()")
	harness.Exec(t, conn, "DROP PROCEDURE notes", "DROP PROCEDURE shows")
}

func trustedPrograms(t *testing.T, c *harness.Cluster, _ *sql.Conn) {
	conn := harness.Conn(t, harness.Open(t, strings.Replace(c.DSN(), "app:", "owner:", 1)))
	harness.Exec(t, conn, "CREATE TABLE p (id INT)", `CREATE PROCEDURE migrate() IF NOT EXISTS (SELECT 1 FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'p' AND COLUMN_NAME = 'x') THEN ALTER TABLE p ADD x INT; END IF`,
		"CALL migrate()", "CALL migrate()", "SELECT x FROM p", "CREATE PROCEDURE dynamic_sql() BEGIN PREPARE s FROM @text; EXECUTE s; END")
	// Trust does not let a program take one shard for the whole.
	harness.Fails(t, conn, 1235, "CALL dynamic_sql()")
	harness.Fails(t, conn, 1235, "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO CALL dynamic_sql()")
	harness.Fails(t, conn, 1044, "CREATE PROCEDURE r() SELECT * FROM "+c.Shards[1].Name+".t")
	harness.Exec(t, conn, "DROP PROCEDURE migrate", "DROP PROCEDURE dynamic_sql")
}
