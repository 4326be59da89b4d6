// Package generate makes random tables, rows and statements from a seed, to
// compare the proxy with one server. It writes only statements whose answer SQL
// defines: every LIMIT has a total order, and a value is never shown for a group
// if the group may spell it in several ways.
//
//	go test ./test/generate -seed 7 -queries 100000 -timeout 0
package generate

import (
	"fmt"
	"strings"
)

// Layout places the tables. Every schema has the same ones, with other columns.
const Layout = `
gen_mod = { key = "id", rule = "mod" }
gen_beside = { key = "ref", rule = "mod" }
gen_hash = { key = "id" }
gen_range = { key = "id", rule = "tens" }
gen_global = { global = true }
`

// Rules has the rules that Layout names.
const Rules = `
[rules.tens]
type = "range"
bounds = [10, 20, 30]
`

const (
	maxID        = 40
	tableColumns = 9
)

// Generator is one schema, and the source of statements about it.
type Generator struct {
	Dice
	tables []table

	aliases  int
	prepared bool
	params   []any
}

type table struct {
	name    string
	columns []column
}

type column struct {
	name string
	*dataType
}

// New returns the generator of a seed.
func New(seed uint64) *Generator {
	g := &Generator{Dice: NewDice(seed)}
	for _, name := range []string{"gen_mod", "gen_beside", "gen_hash", "gen_range", "gen_global", "gen_plain"} {
		t := table{name: name}
		for i := range tableColumns {
			types := dataTypes
			if i < len(staples) {
				types = staples[i]
			}
			t.columns = append(t.columns, column{fmt.Sprintf("c%d", i), pick(g, types)})
		}
		g.tables = append(g.tables, t)
	}
	return g
}

// Setup returns the statements that make the tables afresh and fill them.
func (g *Generator) Setup() (statements []string) {
	for _, t := range g.tables {
		definitions := []string{"id INT NOT NULL", "ref INT"}
		key := "id"
		if t.name == "gen_beside" {
			definitions[1], key = "ref INT NOT NULL", "id, ref"
		}
		for _, c := range t.columns {
			definitions = append(definitions, c.name+" "+c.definition)
		}
		definitions = append(definitions, "PRIMARY KEY ("+key+")")
		if g.chance(50) {
			definitions = append(definitions, "KEY ("+g.OneOf("ref", "c0", "c0, c1")+")")
		}
		statements = append(statements, "DROP TABLE IF EXISTS "+t.name, fmt.Sprintf(
			"CREATE TABLE %s (%s) DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci", t.name, strings.Join(definitions, ", ")))
		statements = append(statements, g.fill(t))
	}
	return statements
}

// fill leaves some tables with so few rows that shards are empty.
func (g *Generator) fill(t table) string {
	density := pick(g, []int{8, 50, 90, 90, 90})
	var rows []string
	for id := 1; id <= maxID; id++ {
		if !g.chance(density) && id != maxID/2 {
			continue
		}
		cells := []string{fmt.Sprint(id), fmt.Sprint(1 + g.IntN(maxID/2))}
		if t.name != "gen_beside" && g.chance(10) {
			cells[1] = "NULL"
		}
		for _, c := range t.columns {
			if g.chance(15) {
				cells = append(cells, "NULL")
			} else {
				cells = append(cells, pick(g, c.values))
			}
		}
		rows = append(rows, "("+strings.Join(cells, ", ")+")")
	}
	return "INSERT INTO " + t.name + " VALUES " + strings.Join(rows, ", ")
}
