// Package schema_test drives DDL, table locks, the catalog's lease and caracal check through the built binary.
package schema_test

import (
	"context"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const tables = `
t = { key = "id", rule = "mod" }
t2 = { key = "id", rule = "mod" }
u = { key = "id", rule = "mod" }
named = { key = "name" }
kid = { key = "t_ref", parent = "t.ref" }
g = { global = true }
`

// fresh drops every table and view when the test ends.
func fresh(t *testing.T, q harness.Querier) {
	t.Helper()
	t.Cleanup(func() {
		harness.Exec(t, q, "SET foreign_key_checks = 0", "DROP VIEW IF EXISTS v", "DROP TABLE IF EXISTS kid, t, t2, u, named, g, p, p2", "SET foreign_key_checks = 1")
	})
}

func try(q harness.Querier, sql string) error {
	_, err := q.ExecContext(context.Background(), sql)
	return err
}

func expect(t *testing.T, q harness.Querier, sql, want string) {
	t.Helper()
	if got := fmt.Sprint(harness.Query(t, q, sql)); got != want {
		t.Fatalf("%s: got %s, want %s", sql, got, want)
	}
}

var counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// definitionOf returns a table's definition, which all shards must share, or "" if none has it.
func definitionOf(t *testing.T, c *harness.Cluster, table string) (first string) {
	t.Helper()
	for i, shard := range c.Shards {
		text := ""
		if rows, err := harness.TryQuery(shard.DB, "SHOW CREATE TABLE "+table); err == nil {
			text = counter.ReplaceAllString(rows[0][1], "")
		}
		if i == 0 {
			first = text
		} else if text != first {
			t.Fatalf("shard %d has\n%s\nand shard 0\n%s", i, text, first)
		}
		if left := harness.Query(t, shard.DB, "SHOW TABLES LIKE '%trial%'"); len(left) > 0 {
			t.Fatalf("shard %d keeps %v", i, left)
		}
	}
	return first
}

// waiting starts a statement, and checks that it does not end by itself.
func waiting(t *testing.T, q harness.Querier, sql string) (result func() error) {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- try(q, sql) }()
	select {
	case err := <-done:
		t.Fatalf("%s did not wait: %v", sql, err)
	case <-time.After(300 * time.Millisecond):
	}
	return func() error {
		select {
		case err := <-done:
			return err
		case <-time.After(30 * time.Second):
			return fmt.Errorf("%s still waits", sql)
		}
	}
}
