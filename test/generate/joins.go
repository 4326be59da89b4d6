package generate

import (
	"fmt"
	"strings"
)

// JoinsLayout places the tables of Joins; u is plain.
const JoinsLayout = `
p = { key = "id", rule = "mod" }
q = { key = "a", rule = "mod" }
r = { key = "id" }
g = { global = true }
`

var joinsRows = map[string]int{"p": 400, "q": 600, "r": 500, "g": 30, "u": 40}

// Joins is a second grammar, for gathering. Its tables have the same few columns, and
// enough rows for join keys to be worth sending, where Generator's have every type and few rows.
type Joins struct {
	Dice
	aliases int
}

func (g *Joins) orNull(value string) string {
	return g.OneOf(value, value, value, value, value, "NULL")
}

// Setup returns the statements that make the tables and fill them.
func (g *Joins) Setup() (statements []string) {
	for _, name := range []string{"g", "p", "q", "r", "u"} {
		rows := make([]string, joinsRows[name])
		for i := range rows {
			rows[i] = fmt.Sprintf("(%d,%d,%s,%s,%s,%s)", i+1, g.IntN(420), g.orNull(fmt.Sprint(g.IntN(450))),
				g.orNull(fmt.Sprintf("%d.%02d", g.IntN(90)-9, g.IntN(100))), g.orNull(fmt.Sprintf("'k%d'", g.IntN(150))),
				g.orNull(fmt.Sprintf("'2024-%02d-%02d'", 1+g.IntN(12), 1+g.IntN(28))))
		}
		statements = append(statements,
			"CREATE TABLE "+name+" (id INT, a INT NOT NULL, b BIGINT, m DECIMAL(8,2), s VARCHAR(9), d DATE, PRIMARY KEY (id, a),"+
				" KEY (a), KEY (b), KEY (s), KEY (d)) CHARSET utf8mb4",
			"INSERT INTO "+name+" VALUES "+strings.Join(rows, ","))
	}
	return statements
}

func (g *Joins) integer(aliases ...string) string {
	return g.OneOf(aliases...) + "." + g.OneOf("id", "a", "b")
}

func (g *Joins) column(aliases ...string) string {
	return g.OneOf(aliases...) + "." + g.OneOf("id", "a", "b", "m", "s", "d")
}

func (g *Joins) equality(x, y string) string {
	if same := g.OneOf("s", "d", "", "", "", "", "", ""); same != "" {
		return x + "." + same + " = " + y + "." + same
	}
	return g.integer(x) + " = " + g.integer(y)
}

// source returns a table or a derived one, and its alias.
func (g *Joins) source(depth int) (sql, alias string) {
	g.aliases++
	alias = fmt.Sprint("t", g.aliases)
	if depth == 0 || g.IntN(5) > 0 {
		return g.OneOf("p", "p", "q", "q", "r", "r", "g", "u") + " " + alias, alias
	}
	from, x := g.source(0)
	from = " FROM " + from + g.sometimes(2, " WHERE "+g.filter(0, x))
	return "(" + strings.ReplaceAll(g.OneOf(
		"SELECT $.*"+from,
		"SELECT $.*"+from+" ORDER BY $.m DESC, $.id LIMIT 40",
		"SELECT MIN($.id) id, $.a, COUNT(*) b, SUM($.m) m, MAX($.s) s, MIN($.d) d"+from+" GROUP BY $.a"+g.sometimes(2, " HAVING COUNT(*) > 1"),
		"SELECT MAX($.id) id, COUNT($.s) a, $.b, SUM($.m) m, MAX($.s) s, MIN($.d) d"+from+" GROUP BY $.b",
		"SELECT $.id, $.a, ROW_NUMBER() OVER (PARTITION BY $.a ORDER BY $.id) b, $.m, $.s, $.d"+from,
	), "$", x) + ") " + alias, alias
}

func (g *Joins) filter(depth int, aliases ...string) string {
	x, n := g.OneOf(aliases...), g.IntN(420)
	switch g.IntN(9 + 6*min(depth, 1)) {
	case 0:
		return fmt.Sprintf("%s %s %d", g.integer(x), g.OneOf("<", ">", "<>", "<="), n)
	case 1, 2:
		return fmt.Sprintf("%s %sBETWEEN %d AND %d", g.integer(x), g.sometimes(6, "NOT "), n, n+g.IntN(60))
	case 3:
		return fmt.Sprintf("%s %sIN (%d, %d + 1, %d)", g.integer(x), g.sometimes(4, "NOT "), n, g.IntN(99), g.IntN(99))
	case 4:
		return g.column(x) + g.OneOf(" IS NULL", " IS NOT NULL", " <=> NULL")
	case 5:
		return x + g.OneOf(".s LIKE 'k1%'", ".s IN ('K7', 'k8')", ".d < '2024-02-10'", ".m > 70", ".s > 'k8'")
	case 6:
		return fmt.Sprintf("COALESCE(%s, 0) < %d", g.integer(x), n/4)
	case 7:
		return "(" + g.filter(depth, aliases...) + " OR " + g.filter(0, aliases...) + ")"
	case 8:
		return "NOT (" + g.filter(depth, aliases...) + ")"
	}
	from, y := g.source(depth - 1)
	own, joined := " FROM "+from+" WHERE "+g.filter(depth-1, y), " AND "+g.equality(x, y)
	switch g.IntN(4) {
	case 0:
		return g.sometimes(3, "NOT ") + "EXISTS (SELECT 1" + own + joined + ")"
	case 1:
		out := g.integer(y)
		return g.integer(x) + g.sometimes(4, " NOT") + " IN (SELECT " + out + own + g.sometimes(4, joined) + g.sometimes(4, " GROUP BY "+out+" HAVING COUNT(*) > 1") + ")"
	}
	// An average is not compared with =, since a server may round it to look it up in an index.
	c := g.OneOf(".m", ".a", ".b")
	return x + c + g.OneOf(" > (SELECT AVG(", " <= (SELECT AVG(", " = (SELECT MAX(", " = (SELECT MIN(", " > (SELECT MIN(") + y + c + ")" + own + g.sometimes(2, joined) + ")"
}

func (g *Joins) aggregate(aliases []string) string {
	x := g.OneOf(aliases...)
	return g.OneOf("COUNT(*)", "COUNT("+g.column(x)+")", "SUM("+x+".m)", "AVG("+g.integer(x)+")", "MIN("+g.column(x)+")", "MAX("+x+".m * 2)",
		"COUNT(DISTINCT "+g.column(x)+")", "SUM(DISTINCT "+x+".b)", "SUM("+x+".m * "+g.integer(aliases...)+") - COUNT(*)", "BIT_XOR("+x+".a)",
		"SUM(CASE WHEN "+x+".b > 99 THEN "+x+".m ELSE 0 END)", "ROUND(AVG("+x+".m), 1)", "SUM("+x+".s IS NULL)")
}

// Query returns a query whose rows are certain, in any order.
func (g *Joins) Query() string {
	g.aliases = 0
	from, first := g.source(1)
	aliases := []string{first}
	for range g.IntN(3) {
		next, alias := g.source(1)
		on := g.equality(g.OneOf(aliases...), alias)
		aliases = append(aliases, alias)
		from += g.OneOf(" JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ") + next + " ON " + on + g.sometimes(3, " AND "+g.filter(0, aliases...))
	}
	from = " FROM " + from
	if g.IntN(6) > 0 {
		depth := 1 // deeper subqueries over a join can take a server minutes
		if len(aliases) == 1 {
			depth = 2
		}
		from += " WHERE " + g.filter(depth, aliases...) + g.sometimes(3, " AND "+g.filter(1, aliases...))
	}
	top := g.sometimes(2, fmt.Sprintf(" ORDER BY %s LIMIT %d, %d", g.OneOf("1, 2, 3", "z DESC, x, y", "y, 3, 1 DESC"), g.IntN(3), 1+g.IntN(9)))
	const head = "SELECT /*+ GATHER */ "
	switch g.IntN(5) {
	case 0:
		return head + g.aggregate(aliases) + ", " + g.aggregate(aliases) + from
	case 1, 2:
		key := g.OneOf(g.column(aliases...), g.column(aliases...), "MONTH("+first+".d) + 0.5", g.integer(aliases...)+" % 7")
		return head + key + " x, " + g.aggregate(aliases) + " y, " + g.aggregate(aliases) + " z" + from + " GROUP BY " + g.OneOf("1", "x", key) +
			g.OneOf("", "", " HAVING COUNT(*) > 1", " HAVING y IS NOT NULL") + top
	case 3:
		inner, y := g.source(0)
		return head + g.column(aliases...) + " x, " + g.column(aliases...) + " y, (SELECT " + g.aggregate([]string{y}) + " FROM " + inner +
			" WHERE " + g.equality(g.OneOf(aliases...), y) + ") z" + from + top
	}
	return head + g.sometimes(2, "DISTINCT ") + g.column(aliases...) + " x, " + g.column(aliases...) + " y, " + g.integer(aliases...) + " DIV 9 z" + from + top
}
