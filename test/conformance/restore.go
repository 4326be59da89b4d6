package conformance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/test/wire"
)

var (
	writes      = regexp.MustCompile(`(?i)\b(INSERT|REPLACE|UPDATE|DELETE|TRUNCATE|CREATE|ALTER|DROP|RENAME)\b`)
	redefines   = regexp.MustCompile(`(?i)^(ALTER|DROP|RENAME|CREATE (UNIQUE )?INDEX)\b`)
	scratchName = regexp.MustCompile(`\b(scratch|view)_\w*`)
	word        = regexp.MustCompile(`\w+`)
)

// footprint is what a case may have changed.
type footprint struct {
	tables   []table
	recreate bool     // their definitions too
	scratch  []string // tables and views of the case's own
}

func (p *Pair) footprint(c Case) (f footprint) {
	if !slices.ContainsFunc(c.Steps, func(s Step) bool { return writes.MatchString(s.SQL) }) {
		return f
	}
	named := map[string]bool{}
	for _, step := range c.Steps {
		for _, name := range word.FindAllString(step.SQL, -1) {
			named[name] = true
		}
		scratch := scratchName.FindAllString(step.SQL, -1)
		f.scratch = append(f.scratch, scratch...)
		f.recreate = f.recreate || scratch == nil && redefines.MatchString(step.SQL)
	}
	slices.Sort(f.scratch)
	f.scratch = slices.Compact(f.scratch)
	for _, t := range p.tables {
		// Children are placed by their parents, so they are reloaded with them.
		if named[t.name] || t.name == "order_items" && named["orders"] {
			f.tables = append(f.tables, t)
		}
	}
	return f
}

// restore puts one side's tables back as they were loaded.
func (p *Pair) restore(config wire.Config, f footprint) error {
	s := p.side(config)
	defer s.close()
	for _, name := range f.scratch {
		kind := "TABLE"
		if strings.HasPrefix(name, "view_") {
			kind = "VIEW"
		}
		// A proxy that refused to create it may refuse to drop it.
		_, _ = s.run(Step{SQL: "DROP " + kind + " IF EXISTS " + name})
	}
	for _, sql := range f.script() {
		if _, err := s.run(Step{SQL: sql}); err != nil {
			return fmt.Errorf("%s cannot load %.60q: %w", config.Addr, sql, err)
		}
	}
	return nil
}

func (f footprint) script() []string {
	var empty, create, fill []string
	for _, t := range f.tables {
		if f.recreate {
			empty, create = append(empty, "DROP TABLE IF EXISTS "+t.name), append(create, t.create)
		} else {
			empty = append(empty, "DELETE FROM "+t.name)
		}
		fill = append(fill, t.inserts...)
	}
	slices.Reverse(empty)
	return slices.Concat(empty, create, fill)
}
