package generate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// expr is an expression, and what may be done with it.
type expr struct {
	sql     string
	kind    kind
	spelled bool
	// source is the type of the column that it is, if it is one.
	source *dataType
}

// scope is what the expressions of a block can name.
type scope struct {
	columns []expr
	// links are the integers that tables are joined on.
	links []expr
	// identity tells any two rows apart that differ.
	identity []expr
}

func (s *scope) add(other scope) {
	s.columns, s.links, s.identity = append(s.columns, other.columns...), append(s.links, other.links...), append(s.identity, other.identity...)
}

func number(format string, args ...any) expr {
	return expr{sql: fmt.Sprintf(format, args...), kind: small}
}

func list(exprs []expr) string {
	texts := make([]string, len(exprs))
	for i, e := range exprs {
		texts[i] = e.sql
	}
	return strings.Join(texts, ", ")
}

// column returns one of the given kinds, or else a link.
func (g *Generator) column(s scope, kinds ...kind) expr {
	fitting := slices.DeleteFunc(slices.Clone(s.columns), func(e expr) bool { return !slices.Contains(kinds, e.kind) })
	if len(fitting) == 0 {
		return pick(g, s.links)
	}
	return pick(g, fitting)
}

// integer returns a constant, which in a prepared statement may be a parameter.
func (g *Generator) integer(n int) string {
	if !g.prepared || g.chance(30) {
		return strconv.Itoa(n)
	}
	g.params = append(g.params, n)
	return marker + strconv.Itoa(len(g.params)-1) + marker
}

// value returns something that can be sorted and grouped by.
func (g *Generator) value(s scope) expr {
	e := g.column(s, small, wide, dyadic, text, date, sortable)
	if g.chance(65) {
		return e
	}
	switch x := e.sql; e.kind {
	case small:
		return g.arithmetic(s, e)
	case text:
		if !e.spelled && g.chance(30) {
			return number("CHAR_LENGTH(%s)", x)
		}
		return expr{sql: fmt.Sprintf(g.OneOf("UPPER(%s)", "LEFT(%s, 2)", "CONCAT(%s, 'x')", "COALESCE(%s, 'a')"), x), kind: text, spelled: true}
	case date:
		if g.chance(50) {
			return number("%s(%s)", g.OneOf("YEAR", "MONTH", "WEEKDAY"), x)
		}
		if g.chance(50) {
			return expr{sql: "DATE(" + x + ")", kind: date}
		}
		return expr{sql: "DATE_FORMAT(" + x + ", '%Y-%m')", kind: text}
	case dyadic:
		return expr{sql: x + " * 2", kind: dyadic}
	}
	return number("(%s IS NULL)", e.sql)
}

func (g *Generator) arithmetic(s scope, e expr) expr {
	switch x := e.sql; g.IntN(7) {
	case 0:
		return number("(%s + %s)", x, g.column(s, small).sql)
	case 1:
		return number("(%s * %d)", x, g.IntN(5)-2)
	case 2:
		return number("(%s DIV %d)", x, 1+g.IntN(9))
	case 3:
		return number("COALESCE(%s, %d)", x, g.IntN(3))
	case 4:
		return number("ABS(%s)", x)
	case 5:
		return number("(%s %% %d)", pick(g, s.links).sql, 2+g.IntN(4))
	}
	return number("CASE WHEN %s > %d THEN %s END", pick(g, s.links).sql, g.IntN(maxID), e.sql)
}

// definite returns a value that no other spelling is equal to.
func (g *Generator) definite(s scope) expr {
	for {
		if e := g.value(s); !e.spelled {
			return e
		}
	}
}

func (g *Generator) aggregate(s scope) expr {
	addend := g.column(s, small, small, wide, dyadic)
	if addend.kind == small && g.chance(30) {
		addend = g.arithmetic(s, addend)
	}
	switch g.IntN(12) {
	case 0, 1:
		return number("COUNT(*)")
	case 2:
		return number("COUNT(%s)", g.value(s).sql)
	case 3:
		return number("COUNT(DISTINCT %s)", g.value(s).sql)
	case 4, 5:
		return expr{sql: "SUM(" + g.OneOf("", "", "", "DISTINCT ") + addend.sql + ")", kind: sortable}
	case 6, 7:
		return expr{sql: "AVG(" + g.OneOf("", "", "", "DISTINCT ") + addend.sql + ")", kind: opaque}
	case 8:
		return expr{sql: fmt.Sprintf(g.OneOf("BIT_OR(%s)", "SUM(%s) + COUNT(*)", "COALESCE(MAX(%s), 0)"), pick(g, s.links).sql), kind: sortable}
	}
	e := g.definite(s)
	if e.source != nil && strings.HasSuffix(e.source.definition, "ZEROFILL") {
		e = pick(g, s.links) // whether MIN and MAX keep the zeros depends on the plan
	}
	if e.source != nil && (strings.HasPrefix(e.source.definition, "ENUM") || strings.HasPrefix(e.source.definition, "SET") || e.source.definition == "JSON") {
		e.kind = opaque // whether the result sorts as text depends on the plan
	}
	return expr{sql: g.OneOf("MIN(", "MAX(") + e.sql + ")", kind: e.kind}
}

// condition may hold subqueries to the given depth.
func (g *Generator) condition(s scope, depth int) string {
	link := pick(g, s.links).sql
	switch n := g.IntN(13); {
	case n < 2:
		return "(" + g.condition(s, depth) + g.OneOf(" AND ", " OR ") + g.condition(s, 0) + ")"
	case n < 4:
		return link + g.OneOf(" < ", " > ", " <> ", " >= ", " = ") + g.integer(g.IntN(maxID))
	case n < 5:
		low := g.IntN(maxID)
		return link + g.OneOf(" BETWEEN ", " NOT BETWEEN ") + g.integer(low) + " AND " + g.integer(low+g.IntN(maxID/2))
	case n < 6:
		return fmt.Sprintf("%s %sIN (%s, %s, %s)", link, g.OneOf("", "", "NOT "), g.integer(g.IntN(maxID)), g.integer(g.IntN(maxID)), g.integer(g.IntN(8)))
	case n < 7:
		return pick(g, s.columns).sql + g.OneOf(" IS NULL", " IS NOT NULL", " IS NOT NULL")
	case n < 10 || depth == 0:
		e := g.column(s, small, wide, dyadic, text, date)
		if e.source == nil {
			return e.sql + " IS NOT NULL"
		}
		return e.sql + g.OneOf(" = ", " <> ", " <= ", " > ", " <=> ") + pick(g, e.source.values)
	}
	return g.subquery(s, depth-1)
}

func (g *Generator) subquery(outer scope, depth int) string {
	from, s := g.table()
	link, where := pick(g, outer.links).sql, g.condition(s, depth)
	if g.chance(50) {
		where += " AND " + pick(g, s.links).sql + " = " + pick(g, outer.links).sql
	}
	body := " FROM " + from + " WHERE " + where + ")"
	switch inner := pick(g, s.links).sql; g.IntN(4) {
	case 0:
		return g.OneOf("", "NOT ") + "EXISTS (SELECT 1" + body
	case 1:
		return link + g.OneOf(" IN ", " NOT IN ") + "(SELECT " + inner + body
	case 2:
		return link + g.OneOf(" > ANY ", " <= ALL ") + "(SELECT " + inner + body
	default:
		return link + g.OneOf(" > ", " <= ") + "(SELECT " + g.OneOf("MIN(", "MAX(", "COUNT(") + inner + ")" + body
	}
}

func (g *Generator) window(s scope) expr {
	over := ""
	if g.chance(60) {
		over = "PARTITION BY " + g.column(s, small, text, date).sql + " "
	}
	if g.chance(40) {
		return number("%s() OVER (%sORDER BY %s)", g.OneOf("RANK", "DENSE_RANK"), over, g.column(s, small, text, date).sql)
	}
	function := g.OneOf("COUNT(*)", "SUM("+g.column(s, small).sql+")", "MAX("+pick(g, s.links).sql+")")
	return expr{sql: fmt.Sprintf("%s OVER (%sORDER BY %s)", function, over, list(s.identity)), kind: sortable}
}
