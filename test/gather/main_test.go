// Package gather_test drives reads that are gathered on one server through the built binary.
package gather_test

import (
	_ "embed"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

//go:embed testdata/cases.sql
var ownCases string

const ownLayout = `
hidden = { key = "id", rule = "mod" }
notes = { key = "id", rule = "mod" }
`

const doubled = "doubled (n INT) RETURNS INT DETERMINISTIC RETURN n * 2"

var ownTables = []string{
	`CREATE TABLE hidden (id INT PRIMARY KEY, n INT, secret INT INVISIBLE, twice INT AS (n * 2), stamp TIMESTAMP(3) NULL,
		day DATE NOT NULL DEFAULT '2024-01-01', mood ENUM('', 'glad')) PARTITION BY HASH (id) PARTITIONS 2`,
	`INSERT IGNORE INTO hidden (id, n, secret, stamp, day, mood) VALUES (1, 5, 2, '2024-03-04 05:06:07.891', '2024-02-29', 'glad'),
		(2, 5, 3, 0, '0000-00-00', ''), (3, 6, NULL, NULL, '2024-00-00', 'wrong'), (4, NULL, 1, '1970-01-02', '2024-05-06', NULL)`,
	"CREATE TABLE notes (id INT PRIMARY KEY, body TEXT, FULLTEXT (body))",
	"INSERT INTO notes VALUES (1, 'green apples'), (2, 'green pears'), (3, 'ripe apples'), (4, 'green figs'), (5, REPEAT('it''s \\\\ ', 5000))",
}

func TestAgainstOneServer(t *testing.T) {
	c, pair := harness.NewCorpus(t, harness.Options{TwoHosts: true, Tables: ownLayout})
	harness.Exec(t, c.Shards[0].DB, "CREATE FUNCTION "+doubled)
	harness.Must(t, harness.Reference(t).Exec("CREATE FUNCTION shop."+doubled))
	pair.Setup(t, ownTables...)
	cases := conformance.Cases(t, "routing", "merge", "types", "joins", "subqueries")
	t.Run("corpus", func(t *testing.T) { pair.Test(t, cases) })
	t.Run("prepared", func(t *testing.T) { pair.Test(t, reads(cases, prepared)) })
	t.Run("read only", func(t *testing.T) {
		pair.Test(t, reads(conformance.Cases(t, "types", "joins", "subqueries"), after("START TRANSACTION READ ONLY")))
	})
	t.Run("read committed", func(t *testing.T) {
		locked := after("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", "SELECT id FROM notes WHERE id = 4 FOR UPDATE")
		pair.Test(t, reads(slices.Concat(cases, conformance.MustParse(t, "gather", ownCases)), locked))
	})
	t.Run("cases", func(t *testing.T) { pair.Test(t, conformance.MustParse(t, "gather", ownCases)) })
	t.Run("refusals", func(t *testing.T) { testRefusals(t, pair) })
	t.Run("definitions", func(t *testing.T) { testDefinitions(t, pair) })
	t.Run("messages", func(t *testing.T) { testMessages(t, pair) })
	t.Run("constants", func(t *testing.T) { testConstants(t, c) })
	t.Run("dump", func(t *testing.T) { testDump(t, pair) })
}

func isRead(step conformance.Step) bool {
	sql := strings.ToUpper(strings.TrimLeft(step.SQL, "( \n"))
	return slices.ContainsFunc([]string{"SELECT", "WITH", "TABLE"}, func(verb string) bool { return strings.HasPrefix(sql, verb) })
}

// reads returns the cases that only read, with their steps changed.
func reads(cases []conformance.Case, change func([]conformance.Step) []conformance.Step) (list []conformance.Case) {
	for _, c := range cases {
		if !slices.ContainsFunc(c.Steps, func(step conformance.Step) bool { return !isRead(step) || strings.Contains(step.SQL, "FOR UPDATE") }) {
			c.Steps = change(slices.Clone(c.Steps))
			list = append(list, c)
		}
	}
	return list
}

func prepared(steps []conformance.Step) []conformance.Step {
	for i := range steps {
		steps[i].Prepared = true
	}
	return steps
}

func after(statements ...string) func([]conformance.Step) []conformance.Step {
	return func(steps []conformance.Step) []conformance.Step {
		for i, sql := range statements {
			steps = slices.Insert(steps, i, conformance.Step{SQL: sql, Connection: steps[0].Connection})
		}
		return steps
	}
}
