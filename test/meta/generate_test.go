package meta_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
)

// generator writes conditions on the names of databases, from which the proxy
// works out those that it can leave out.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) name() string {
	return g.pick("'shop'", "'information_schema'", "'other'", "DATABASE()", "NULL", "'sh' 'op'", "a.schema_name", "b.schema_name")
}

func (g generator) condition(depth int) string {
	if depth > 0 && g.IntN(3) > 0 {
		return fmt.Sprintf("%s(%s %s %s)", g.pick("", "", "", "NOT "), g.condition(depth-1), g.pick("AND", "AND", "OR", "XOR"), g.condition(depth-1))
	}
	column := g.pick("a.schema_name", "b.schema_name")
	return g.pick(
		column+g.pick(" = ", " = ", " <> ", " <=> ")+g.name(),
		g.name()+" = "+column,
		column+g.pick(" IN (", " NOT IN (")+g.name()+", "+g.name()+")",
		column+g.pick(" LIKE ", " NOT LIKE ")+g.pick("'s%'", "'_hop'", `'information\_s%'`, "'shop'", "'x%'"),
		"("+column+", 1) IN (("+g.name()+", 1), ("+g.name()+", 2))",
		column+" IS NULL",
	)
}

// query keeps the reference's system databases out with conditions that the proxy cannot read.
func (g generator) query() string {
	known := func(alias string) string {
		return "IFNULL(" + alias + ".schema_name, 'shop') IN ('shop', 'information_schema')"
	}
	const table = "information_schema.schemata"
	if g.IntN(4) == 0 {
		return fmt.Sprintf("SELECT a.schema_name FROM %s a WHERE %s AND a.schema_name = %s AND %sEXISTS (SELECT 1 FROM %[1]s b WHERE %[5]s AND %s)",
			table, known("a"), g.pick("'shop'", "a.schema_name"), g.pick("", "NOT "), known("b"), g.condition(2))
	}
	both := known("a") + " AND " + known("b")
	return fmt.Sprintf("SELECT a.schema_name, b.schema_name FROM %s a %s JOIN %[1]s b ON %[3]s AND %s WHERE %[3]s AND %[5]s",
		table, g.pick("INNER", "LEFT", "RIGHT"), both, g.condition(1), g.condition(2))
}

func (s *site) generatedConditions(t *testing.T) {
	session := s.pair.Session()
	defer session.Close()
	g := generator{rand.New(rand.NewPCG(1, 2))}
	for range 300 {
		if outcome, err := session.Compare(conformance.Step{SQL: g.query()}); err != nil || outcome.Verdict != conformance.Same {
			t.Fatal(outcome, err)
		}
	}
}
