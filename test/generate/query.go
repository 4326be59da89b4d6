package generate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caracal-proxy/caracal/test/conformance"
)

// marker brackets the number of a parameter until the statement is complete.
const marker = "\x00"

// query is a query expression.
type query struct {
	sql     string
	outputs []expr // named o0, o1 and so on where they have aliases
	ordered bool
}

// Query returns the next random read.
func (g *Generator) Query() conformance.Step {
	g.aliases, g.params, g.prepared = 0, nil, g.chance(35)
	var q query
	switch n := g.IntN(100); {
	case n < 7:
		q = g.setOperation()
	case n < 12:
		inner := g.block(1, true)
		from, s := g.reader("cte", inner)
		if g.chance(50) {
			from = g.join(from, &s, 0)
		}
		q = g.blockOver(from, s, 1, false)
		q.sql = "WITH cte AS (" + inner.sql + ") " + q.sql
	default:
		q = g.block(2, false)
	}
	return g.step(q.sql, q.ordered)
}

// step puts the parameters in the order of the text.
func (g *Generator) step(sql string, ordered bool) conformance.Step {
	step := conformance.Step{Ordered: ordered, Prepared: g.prepared, Error: conformance.AnyError, AnyWidth: true, AnyPlan: true}
	for i, part := range strings.Split(sql, marker) {
		if n, err := strconv.Atoi(part); i%2 == 1 && err == nil {
			part, step.Params = "?", append(step.Params, g.params[n])
		}
		step.SQL += part
	}
	return step
}

func (g *Generator) alias() string {
	g.aliases++
	return "t" + strconv.Itoa(g.aliases)
}

// table returns a reference to a base table, most often a sharded one.
func (g *Generator) table() (string, scope) {
	if g.chance(20) {
		return g.reference(pick(g, g.tables))
	}
	return g.reference(g.tables[g.IntN(4)])
}

func (g *Generator) reference(t table) (string, scope) {
	alias := g.alias()
	id, ref := number("%s.id", alias), number("%s.ref", alias)
	s := scope{columns: []expr{id, ref}, links: []expr{id, ref}, identity: []expr{id}}
	for _, c := range t.columns {
		s.columns = append(s.columns, expr{alias + "." + c.name, c.kind, c.spelled, c.dataType})
	}
	return t.name + " " + alias, s
}

// reader returns a reference to a query that was made to be nested.
func (g *Generator) reader(name string, q query) (string, scope) {
	alias, s := g.alias(), scope{}
	for i, e := range q.outputs {
		e.sql = fmt.Sprintf("%s.o%d", alias, i)
		s.columns = append(s.columns, e)
	}
	s.links, s.identity = s.columns[:1:1], slices.Clone(s.columns)
	return name + " " + alias, s
}

func (g *Generator) factor(depth int) (string, scope) {
	if depth == 0 || g.chance(88) {
		return g.table()
	}
	q := g.block(depth-1, true)
	return g.reader("("+q.sql+")", q)
}

func (g *Generator) join(left string, s *scope, depth int) string {
	right, other := g.factor(depth)
	on := pick(g, s.links).sql + " = " + pick(g, other.links).sql
	if s.add(other); g.chance(25) {
		on += " AND " + g.condition(*s, 0)
	}
	return left + g.OneOf(" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ") + right + " ON " + on
}

// block returns a SELECT. One to be nested has aliases, an integer for its
// first column, and only columns that can be sorted and have one spelling.
func (g *Generator) block(depth int, nested bool) query {
	from, s := g.factor(depth)
	for n := 0; n < 2 && g.chance(25); n++ {
		from = g.join(from, &s, depth)
	}
	return g.blockOver(from, s, depth, nested)
}

func (g *Generator) blockOver(from string, s scope, depth int, nested bool) query {
	b := selection{from: " FROM " + from, nested: nested}
	if g.chance(55) {
		b.from += " WHERE " + g.condition(s, depth)
	}
	switch n := g.IntN(100); {
	case n < 40:
		g.rows(&b, s)
	case n < 55:
		g.distinct(&b, s)
	default:
		g.groups(&b, s, n < 85)
	}
	return g.finish(b)
}

// selection is a block in the making.
type selection struct {
	nested       bool
	option, from string
	outputs      []expr
	// keys may be sorted by, and identity makes an order total.
	keys, identity []expr
}

func (g *Generator) some(most int, one func() expr) (exprs []expr) {
	for range 1 + g.IntN(most) {
		exprs = append(exprs, one())
	}
	return exprs
}

func (g *Generator) rows(b *selection, s scope) {
	b.keys, b.identity = g.some(3, func() expr { return g.value(s) }), s.identity
	if b.nested {
		b.outputs = append(g.some(1, func() expr { return pick(g, s.links) }), g.some(3, func() expr { return g.definite(s) })...)
		return
	}
	b.outputs = g.some(4, func() expr { return pick(g, slices.Concat(s.columns, b.keys, b.keys)) })
	switch n := g.IntN(100); {
	case n < 8:
		b.outputs = append(b.outputs, g.window(s))
	case n < 12:
		from, inner := g.table()
		b.outputs = append(b.outputs, number("(SELECT COUNT(*) FROM %s WHERE %s = %s)", from, pick(g, inner.links).sql, pick(g, s.links).sql))
	case n < 25:
		b.outputs = []expr{{sql: "*"}}
	}
}

func (g *Generator) distinct(b *selection, s scope) {
	b.option, b.outputs = "DISTINCT ", g.some(2, func() expr { return g.definite(s) })
	if b.nested || g.chance(15) {
		b.outputs = append([]expr{pick(g, s.links)}, b.outputs...)
	}
	b.keys, b.identity = b.outputs, b.outputs
}

func (g *Generator) groups(b *selection, s scope, groupBy bool) {
	aggregates := g.some(3, func() expr { return g.aggregate(s) })
	if b.nested {
		aggregates = slices.DeleteFunc(aggregates, func(e expr) bool { return e.kind == opaque })
		b.outputs = []expr{number("COUNT(*)")}
	}
	if !groupBy {
		b.outputs = append(b.outputs, aggregates...)
		return
	}
	b.identity = g.some(2, func() expr { return g.value(s) })
	if g.chance(20) {
		b.identity[0] = pick(g, s.links)
		b.outputs = append(b.identity[:1:1], b.outputs...)
	}
	for _, e := range b.identity {
		if !e.spelled && g.chance(85) {
			b.outputs = append(b.outputs, e)
		}
	}
	b.outputs, b.keys = append(b.outputs, aggregates...), b.identity
	if b.from += " GROUP BY " + list(b.identity); g.chance(12) {
		b.from += " HAVING COUNT(*) " + g.OneOf("> ", "<= ") + g.integer(1+g.IntN(3))
	}
	if g.chance(20) {
		b.keys = slices.DeleteFunc(append(aggregates, number("COUNT(*)")), func(e expr) bool { return e.kind == opaque })
	}
}

// finish names the columns, and adds ORDER BY and LIMIT.
func (g *Generator) finish(b selection) query {
	q := query{outputs: b.outputs}
	fields, names := slices.Clone(b.outputs), map[string][]string{}
	for i, e := range b.outputs {
		if e.sql == "*" {
			break
		}
		names[e.sql] = append(names[e.sql], strconv.Itoa(i+1))
		if alias := "o" + strconv.Itoa(i); b.nested || g.chance(40) {
			fields[i].sql, names[e.sql] = e.sql+" AS "+alias, append(names[e.sql], alias)
		}
	}
	q.sql = "SELECT " + b.option + list(fields) + b.from
	if q.ordered = b.identity != nil && g.chance(65) && (!b.nested || g.chance(30)); !q.ordered {
		return q
	}
	var items []string
	sorted := map[string]bool{}
	for _, e := range append(g.some(2, func() expr { return pick(g, b.keys) }), b.identity...) {
		spellings := names[e.sql]
		if b.option != "DISTINCT " { // MySQL can lose distinct rows if ORDER BY repeats an expression
			spellings = append(spellings, e.sql)
		}
		if !sorted[e.sql] { // MySQL can take the direction of a repeated item for that of the first
			items, sorted[e.sql] = append(items, pick(g, spellings)+g.OneOf("", "", " DESC")), true
		}
	}
	q.sql += " ORDER BY " + strings.Join(items, ", ") + g.limit()
	return q
}

func (g *Generator) limit() string {
	switch n := g.IntN(10); {
	case n < 2:
		return " LIMIT " + g.integer(g.IntN(12))
	case n < 4:
		return " LIMIT " + g.integer(g.IntN(15)) + ", " + g.integer(1+g.IntN(12))
	case n < 5:
		return " LIMIT " + g.OneOf("3", "18446744073709551615") + " OFFSET " + g.integer(g.IntN(25))
	}
	return ""
}

func (g *Generator) setOperation() (q query) {
	for i := range 2 + g.IntN(2) {
		if i > 0 {
			q.sql += g.OneOf(" UNION ", " UNION ALL ", " UNION ALL ", " INTERSECT ", " EXCEPT ")
		}
		from, s := g.table()
		q.sql += fmt.Sprintf("SELECT %s AS o0, %s AS o1 FROM %s WHERE %s", pick(g, s.links).sql, g.column(s, small).sql, from, g.condition(s, 0))
	}
	if q.ordered = g.chance(50); q.ordered {
		q.sql += " ORDER BY o1" + g.OneOf("", " DESC") + ", o0" + g.limit()
	}
	return q
}

// Settings returns statements that change how a session computes.
func (g *Generator) Settings() []string {
	return []string{
		"SET time_zone = " + g.OneOf("'+00:00'", "'+05:30'", "'SYSTEM'"),
		"SET div_precision_increment = " + g.OneOf("4", "4", "4", "7", "9"),
		"SET SESSION TRANSACTION ISOLATION LEVEL " + g.OneOf("REPEATABLE READ", "READ COMMITTED"),
		"SET autocommit = " + g.OneOf("1", "1", "0"),
	}
}
