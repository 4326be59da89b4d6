package conformance_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/wire"
)

func start(t *testing.T) wire.Config {
	t.Helper()
	server, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return wire.Config{Addr: server.Addr, User: sandbox.User, Password: sandbox.Password}
}

// A second plain server plays the proxy: first a perfect one, then a faulty one.
func TestTwoServers(t *testing.T) {
	pair, err := conformance.NewPair(start(t), start(t))
	if err != nil {
		t.Fatal(err)
	}
	if err := pair.Load(); err != nil {
		t.Fatal(err)
	}
	t.Run("corpus", func(t *testing.T) {
		pair.Test(t, append(conformance.Cases(t), conformance.SnapshotCases(t)...))
	})
	t.Run("checks", func(t *testing.T) { testChecks(t, pair) })
	t.Run("faults", func(t *testing.T) { testFaults(t, pair) })
}

// recorder keeps the failures that a check reports.
type recorder struct {
	testing.TB
	failures []string
}

func (r *recorder) Error(args ...any) { r.failures = append(r.failures, fmt.Sprint(args...)) }

func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }

func testChecks(t *testing.T, pair *conformance.Pair) {
	pair.Setup(t, "CREATE TABLE kept (id INT PRIMARY KEY)", "INSERT INTO kept VALUES (1), (2)")
	pair.Same(t, "DELETE FROM customers WHERE id > ?", 3)
	pair.Ordered(t, "SELECT id FROM kept ORDER BY id DESC")
	pair.Fails(t, codec.ErDupEntry, "INSERT INTO customers (id, name) VALUES (7, 'restored above')")
	pair.Script(t, `
		INSERT INTO tickets (subject) VALUES ('a');
		-- connection: 2
		SELECT subject FROM tickets WHERE id = $insert_id;`)

	r := &recorder{TB: t}
	pair.Refuses(r, "SELECT 1")
	if len(r.failures) != 1 || !strings.Contains(r.failures[0], "want refused, got same") {
		t.Errorf("a statement that is not refused: %q", r.failures)
	}
	r.failures = nil
	pair.Fails(r, codec.ErDupEntry, "SELECT 1")
	if (len(r.failures) == 0) != pair.MariaDB {
		t.Errorf("a case that the reference breaks: %q", r.failures)
	}
}

func testFaults(t *testing.T, pair *conformance.Pair) {
	const refuse = "SIGNAL SQLSTATE '42000' SET MYSQL_ERRNO = 1235"
	for _, c := range []struct {
		name, proxy, reference, script string
		want                           conformance.Verdict
		detail                         string
	}{
		{"changed row", "UPDATE customers SET city = 'Nowhere' WHERE id = 7", "DO 0",
			"SELECT id, city FROM customers;", conformance.Wrong, `"7", "Nowhere"`},
		{"changed row, seen only after a write", "UPDATE customers SET city = 'Elsewhere' WHERE id = 7", "DO 0",
			"DELETE FROM customers WHERE id = 8;", conformance.Wrong, "Elsewhere"},
		{"restored by the last case", "DO 0", "DO 0", "SELECT * FROM customers;", conformance.Same, ""},
		{"affected rows", "DELETE FROM settings LIMIT 1", "DO 0", "DELETE FROM settings;", conformance.Wrong, "affected rows"},
		{"missing error", "DELETE FROM customers WHERE id = 7", "DO 0",
			"-- error: 1062\nINSERT INTO customers (id, name) VALUES (7, 'a');", conformance.Wrong, "succeeded, want"},
		{"column type", "CREATE VIEW view_a AS SELECT '1' a", "CREATE VIEW view_a AS SELECT 1 a",
			"SELECT * FROM view_a;", conformance.Columns, "of type"},
		{"other error", "DO 0", "CREATE VIEW view_b AS SELECT 1", "SELECT * FROM view_b;", conformance.Error, "1146"},
		{"refusal", "CREATE PROCEDURE p() " + refuse, "CREATE PROCEDURE p() DO 0", "CALL p();", conformance.Refused, "1235"},
		{"refusal that wrote", "CREATE PROCEDURE q() BEGIN DELETE FROM settings; " + refuse + "; END", "CREATE PROCEDURE q() DO 0",
			"CALL q() /* DELETE FROM settings */;", conformance.Wrong, "only from the reference"},
		{"dropped connection", "CREATE PROCEDURE r() KILL CONNECTION_ID()", "CREATE PROCEDURE r() DO 0",
			"CALL r();", conformance.Error, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			exec(t, pair.Proxy, c.proxy)
			exec(t, pair.Reference, c.reference)
			got, err := pair.Run(conformance.MustParse(t, "fault", c.script)[0])
			if err != nil || got.Verdict != c.want || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("got %v, %v\nwant %v with %q", got, err, c.want, c.detail)
			}
		})
	}
	session := pair.Session()
	defer session.Close()
	for sql, want := range map[string]conformance.Verdict{
		"SELECT nothing": conformance.Same, "SELECT * FROM view_b": conformance.Error, "CALL p()": conformance.Refused,
	} {
		if got, err := session.Compare(conformance.Step{SQL: sql, Error: conformance.AnyError}); err != nil || got.Verdict != want {
			t.Errorf("with any error: got %v, %v; want %v", got, err, want)
		}
	}
}

func exec(t *testing.T, config wire.Config, sql string) {
	t.Helper()
	conn, err := wire.Dial(config)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Exec(sql); err != nil {
		t.Fatal(err)
	}
}
