package writeplan

import (
	"strings"

	"github.com/caracal-proxy/caracal/router"
)

// Step is a line of a printed plan.
type Step struct {
	Kind string // read, move or write
	// Text is SQL, with ? for what a read gives, or for a move the table's name.
	Text string
}

// Describe plans a write and returns what it would do.
func Describe(p *router.Plan, b *router.Binding, o Options) ([]Step, error) {
	if p.Analysis.Tree.Rows != nil {
		c, err := PlanCopy(p, b, o)
		if err != nil {
			return nil, err
		}
		return c.describe(), nil
	}
	c, err := PlanChange(p, b, o)
	if err != nil {
		return nil, err
	}
	steps := []Step{{"read", strings.TrimSpace(string(c.Read.SQL))}}
	for _, t := range c.Targets {
		if t.NewKey >= 0 {
			steps = append(steps, Step{"move", t.Table.Name})
		}
		sql := append(t.AppendSQL(nil, b, t.Table.Name, placeholders(len(t.Values))), " WHERE "...)
		steps = append(steps, Step{"write", string(t.Locator.Append(sql, placeholders(len(t.Locator.Parts))))})
	}
	return steps, nil
}

// describe shows what becomes of the first row.
func (c *Copy) describe() (steps []Step) {
	var row []Cell
	if c.Read.SQL == nil {
		row = c.Row(0)
	} else {
		steps = append(steps, Step{"read", strings.TrimSpace(string(c.Read.SQL))})
		row = append(c.WithDefaults(make([]Cell, len(c.Columns))), make([]Cell, len(c.Late))...)
	}
	var open []string
	for i, cell := range row {
		if cell.Open {
			open = append(open, string(cell.SQL))
		}
		if cell.Open || cell.SQL == nil {
			row[i].SQL = []byte("?")
		}
	}
	if open != nil {
		steps = append(steps, Step{"read", "SELECT " + strings.Join(open, ", ")})
	}
	return append(steps, Step{"write", strings.TrimSpace(string(c.AppendSQL(nil, [][]Cell{row})))})
}

func placeholders(n int) [][]byte {
	all := make([][]byte, n)
	for i := range all {
		all[i] = []byte("?")
	}
	return all
}
