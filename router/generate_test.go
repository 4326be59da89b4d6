package router

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generator makes random queries over tables that all have the columns id, k and
// x. Its structure and its literals have separate sources of chance, so that it
// can make many statements of one shape.
type generator struct {
	shape, values *rand.Rand
	aliases       int
	lateral       bool
}

func newGenerator(shape, values uint64) *generator {
	return &generator{shape: rand.New(rand.NewPCG(shape, 1)), values: rand.New(rand.NewPCG(values, 2))}
}

const generatedLayout = `
a = { key = "k", rule = "mod" }
b = { key = "k", rule = "mod" }
c = { key = "k", parent = "a.id" }
h = { key = "k" }
g = { global = true }
t = { key = "id", rule = "mod" }`

const generatedKeys = 6 // values run from 0 up to this

func (g *generator) pick(choices ...string) string { return choices[g.shape.IntN(len(choices))] }

func (g *generator) one(n int) bool { return g.shape.IntN(n) == 0 }

func (g *generator) constant() string {
	if g.one(20) {
		return "NULL"
	}
	return fmt.Sprint(g.values.IntN(generatedKeys))
}

func (g *generator) column(tables []string) string {
	return g.pick(tables...) + "." + g.pick("k", "k", "k", "k", "k", "id", "x")
}

// condition relates the tables in own to constants, and to those in others.
func (g *generator) condition(own, others []string, depth int) string {
	all := append(append([]string{}, own...), others...)
	switch n := g.shape.IntN(20); {
	case n < 7 && len(others) > 0:
		return g.column(own) + g.pick(" = ", " = ", " = ", " = ", " = ", " <=> ", " < ") + g.column(others)
	case n < 9:
		return g.column(all) + g.pick(" = ", " = ", " = ", " <=> ", " >= ", " <> ") + g.constant()
	case n < 10:
		return fmt.Sprintf(g.pick("%s IN (%s, %s)", "%s BETWEEN %s AND %s", "%s NOT IN (%s, %s)"), g.column(all), g.constant(), g.constant())
	case n < 11:
		return g.column(all) + g.pick(" IS NULL", " = "+g.column(all))
	case n < 15:
		return g.condition(own, others, depth) + " AND " + g.condition(own, others, 0)
	case n < 16:
		return g.pick("", "", "NOT ") + "(" + g.condition(own, others, 0) + " OR " + g.condition(own, others, 0) + ")"
	case depth == 0:
		return g.column(all) + " = " + g.constant()
	case n < 18:
		return g.pick("", "NOT ") + "EXISTS (" + g.block(all, depth-1, "1") + ")"
	}
	return g.column(all) + g.pick(" IN (", " IN (", " NOT IN (") + g.block(all[:g.shape.IntN(2)], depth-1, "%s") + ")"
}

func (g *generator) factor(left []string, depth int) (sql, alias string) {
	g.aliases++
	alias = fmt.Sprint("t", g.aliases)
	switch lateral := g.one(8); {
	case depth > 0 && lateral && g.lateral && left != nil:
		return "LATERAL (" + g.table(left, depth-1) + ") " + alias, alias
	case depth > 0 && g.one(4):
		return "(" + g.table(nil, depth-1) + ") " + alias, alias
	}
	return g.pick("a", "a", "a", "a", "b", "b", "b", "b", "c", "c", "g", "g", "h", "u") + " " + alias, alias
}

func (g *generator) from(outer []string, depth int) (sql string, tables []string) {
	sql, alias := g.factor(nil, depth)
	tables = []string{alias}
	for range g.shape.IntN(2) + g.shape.IntN(2)*depth/2 {
		join := g.pick(" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ")
		visible := tables
		if join == " RIGHT JOIN " {
			visible = nil
		}
		right, alias := g.factor(visible, depth)
		added := []string{alias}
		if depth > 0 && g.one(5) {
			right, added = g.from(nil, 0)
			right = "(" + right + ")"
		}
		on := g.condition(added, append(tables, outer...), depth-min(depth, 1))
		if g.one(2) {
			on = g.column(added) + " = " + g.column(tables)
		}
		sql, tables = sql+join+right+" ON "+on, append(tables, added...)
	}
	return sql, tables
}

// block returns a SELECT in whose fields each %s becomes a column.
func (g *generator) block(outer []string, depth int, fields string) string {
	sql, _ := g.blockOf(outer, depth, fields)
	return sql
}

func (g *generator) blockOf(outer []string, depth int, fields string) (string, []string) {
	from, tables := g.from(outer, depth)
	for strings.Contains(fields, "%s") {
		fields = strings.Replace(fields, "%s", g.column(tables), 1)
	}
	sql := "SELECT " + fields + " FROM " + from
	switch {
	case len(outer) > 0 && g.one(2):
		sql += " WHERE " + g.column(tables) + " = " + g.column(outer)
	case !g.one(3):
		sql += " WHERE " + g.condition(tables, outer, depth)
	}
	return sql, tables
}

// table returns a query with the columns id, k and x.
func (g *generator) table(outer []string, depth int) string {
	const plain = "%s id, %s k, %s x"
	switch g.shape.IntN(12) {
	case 0:
		return g.block(outer, depth, "COUNT(*) id, %s k, MAX(%s) x") + " GROUP BY 2"
	case 1:
		return g.block(outer, depth, "COUNT(*) id, %s k, %s x") + " GROUP BY 2, 3"
	case 2:
		return g.block(outer, depth, "COUNT(*) id, MIN(%s) k, MAX(%s) x")
	case 3:
		return g.block(outer, depth, plain) + " ORDER BY 1, 2, 3 LIMIT 2"
	case 4:
		return g.block(outer, depth, "DISTINCT "+plain)
	case 5:
		return g.block(outer, depth, plain) + g.pick(" UNION ", " UNION ALL ") + g.block(outer, 0, plain)
	case 6:
		return g.block(outer, depth, "COUNT(*) OVER () id, %s k, %s x")
	}
	return g.block(outer, depth, plain)
}

func (g *generator) query() string {
	switch g.shape.IntN(8) {
	case 0:
		return g.table(nil, 1)
	case 1:
		return "WITH h AS (" + g.table(nil, 0) + ") " + strings.ReplaceAll(g.block(nil, 1, "%s, %s"), " b ", " h ")
	case 2:
		sql, tables := g.blockOf(nil, 1, "%s, $")
		return strings.Replace(sql, "$", "("+g.block(tables, 0, "COUNT(*)")+") n", 1)
	}
	return g.block(nil, 2, "%s, %s, %s")
}
