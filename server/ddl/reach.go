package ddl

import (
	"math"

	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/scan"
)

// graph says what the use of a name may lead to: from a view or a routine to
// what its text names, and from a table to what its triggers and cascades touch.
// Any name in a text counts, so it errs towards too much.
type graph map[string][]string

func graphOf(db *catalog.Database) graph {
	g := graph{}
	for _, v := range db.Views() {
		g.add(db, v.Name, []byte(v.Definition), "")
	}
	for _, r := range db.Routines() {
		g.add(db, r.Name, r.Body, r.SQLMode)
	}
	for _, t := range db.Tables() {
		for _, trigger := range t.Triggers {
			g.add(db, t.Name, trigger.Body, trigger.SQLMode)
		}
		for _, fk := range t.ReferencedBy {
			if fk.OnUpdate != "RESTRICT" || fk.OnDelete != "RESTRICT" {
				g[db.Key(t.Name)] = append(g[db.Key(t.Name)], db.Key(fk.Table.Name))
			}
		}
	}
	return g
}

func (g graph) add(db *catalog.Database, from string, text []byte, sqlMode string) {
	for _, name := range namesIn(text, sqlMode) {
		for _, r := range []*catalog.Routine{db.Function(name), db.Procedure(name)} {
			if r != nil { // whose names match in any case
				g[db.Key(from)] = append(g[db.Key(from)], db.Key(r.Name))
			}
		}
		if db.Table(name) != nil || db.View(name) != nil {
			g[db.Key(from)] = append(g[db.Key(from)], db.Key(name))
		}
	}
}

// namesIn returns every word and quoted name of a stored text.
func namesIn(text []byte, sqlMode string) (names []string) {
	mode := scan.Mode{Version: math.MaxInt}.WithSQLMode(sqlMode)
	st, lexer := scan.Statement{Text: text, Mode: mode}, scan.NewLexer(text, mode)
	for t := lexer.Next(); t.Kind != scan.End; t = lexer.Next() {
		if t.Kind.IsName() {
			names = append(names, string(st.AppendToken(nil, t)))
		}
	}
	return names
}

// from returns a name and all that it leads to.
func (g graph) from(name string) map[string]bool {
	found := map[string]bool{name: true}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if !found[next] {
				found[next], queue = true, append(queue, next)
			}
		}
	}
	return found
}

func (g graph) reversed() graph {
	back := graph{}
	for from, list := range g {
		for _, to := range list {
			back[to] = append(back[to], from)
		}
	}
	return back
}
