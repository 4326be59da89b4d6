package gather_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func testRefusals(t *testing.T, pair *conformance.Pair) {
	pair.Refuses(t, "SELECT id, MATCH (body) AGAINST ('apples') FROM notes")
	pair.Refuses(t, "SELECT id FROM notes WHERE MATCH (body) AGAINST ('apples')")
	if pair.MariaDB {
		return
	}
	pair.Refuses(t, "WITH t AS (SELECT id, RAND() r FROM customers) SELECT * FROM t a JOIN t b USING (r)")
	pair.Refuses(t, "SELECT COUNT(ALL *) FROM samples a, samples b")
	pair.Refuses(t, "SELECT COUNT(ALL *) FROM samples, information_schema.SCHEMATA")
	pair.Expect(t, conformance.Refused,
		conformance.Step{SQL: "BEGIN"},
		conformance.Step{SQL: "UPDATE samples SET c_json = JSON_OBJECT('blob', FROM_BASE64(REPEAT('AAAA', 30000))) WHERE id = 1"},
		conformance.Step{SQL: "SELECT a.c_json FROM samples a JOIN samples b ON b.id = a.id + 1"})
}

func testDefinitions(t *testing.T, pair *conformance.Pair) {
	proxy, reference := harness.Dial(t, pair.Proxy), harness.Dial(t, pair.Reference)
	for _, sql := range []string{
		"SELECT t.id AS ticket, t.subject, c.NAME, c.id + 1 FROM tickets t JOIN customers c ON c.id = t.customer_id",
		"SELECT c.*, o.total AS paid FROM customers c JOIN orders o ON o.customer_id = c.id UNION ALL SELECT *, 1 FROM customers",
		"SELECT c.name, o.total AS paid, (SELECT MAX(credits) FROM accounts) FROM customers c JOIN orders o ON o.customer_id = c.id",
		"SELECT COUNT(*) + 1, SUM(total), AVG(id), COUNT(coupon) FROM orders",
	} {
		got, err := proxy.Exec(sql)
		harness.Must(t, err)
		want, err := reference.Exec(sql)
		harness.Must(t, err)
		for i, column := range want.Columns {
			if show(got.Columns[i]) != show(column) {
				t.Errorf("%s:\n got %s\nwant %s", sql, show(got.Columns[i]), show(column))
			}
		}
	}
}

func testMessages(t *testing.T, pair *conformance.Pair) {
	const sql = "SELECT c.id + 9223372036854775807, RANK() OVER () FROM customers c JOIN orders o ON o.customer_id = c.id"
	_, got := harness.Dial(t, pair.Proxy).Exec(sql)
	if _, want := harness.Dial(t, pair.Reference).Exec(sql); want == nil || fmt.Sprint(got) != want.Error() {
		t.Errorf("got %v, want %v", got, want)
	}
}

func testConstants(t *testing.T, c *harness.Cluster) {
	db := c.DB()
	for condition, shard := range map[string]int{
		"customers WHERE id = 3 + 4":                                                            3,
		"customers WHERE id IN (ABS(-9), GREATEST(1, 5))":                                       1,
		"events WHERE created_at = '2024-03-31' + INTERVAL 1 DAY":                               1,
		"events WHERE created_at >= DATE_ADD(DATE '2024-01-01', INTERVAL 10 MONTH)":             3,
		"events WHERE created_at > NOW() - INTERVAL 1 DAY":                                      3,
		"customers c JOIN orders o ON o.customer_id = c.id WHERE c.id = CAST('6' AS UNSIGNED) ": 2,
	} {
		rows := harness.Query(t, db, "EXPLAIN SHARDS SELECT COUNT(*) FROM "+condition)
		if len(rows) != 1 || rows[0][0] != "relay" || !strings.HasSuffix(rows[0][1], "/"+c.Shards[shard].Name) {
			t.Errorf("%s: %v", condition, rows)
		}
	}
	plain := harness.Query(t, db, "EXPLAIN SHARDS SELECT 1 FROM accounts WHERE login = 'ann'")
	computed := harness.Query(t, db, "EXPLAIN SHARDS SELECT 1 FROM accounts WHERE login = CONCAT('A', 'nn')")
	if len(computed) != 1 || computed[0][1] != plain[0][1] {
		t.Errorf("a computed string goes to %v, and the same literal to %v", computed, plain)
	}
}

func testDump(t *testing.T, pair *conformance.Pair) {
	args := []string{"--single-transaction", "--no-tablespaces", "--skip-extended-insert", "--hex-blob", harness.Database}
	if !pair.MariaDB {
		args = append(args, "--set-gtid-purged=OFF")
	}
	dump := func(config wire.Config) []string {
		out := harness.Dump(t, sandbox.DefaultFlavor(), config.Addr, args...)
		return slices.Sorted(slices.Values(slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool { return !strings.HasPrefix(line, "INSERT") })))
	}
	if got, want := dump(pair.Proxy), dump(pair.Reference); !slices.Equal(got, want) || len(want) < 100 {
		t.Errorf("the dumps differ: %d rows, want %d", len(got), len(want))
	}
}

func show(c codec.Column) string {
	return fmt.Sprintf("%s.%s(%s).%s(%s) type %d, length %d.%d, flags %#x", c.Schema, c.Table, c.OrgTable, c.Name, c.OrgName, c.Type, c.Length, c.Decimals, c.Flags)
}
