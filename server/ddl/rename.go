package ddl

import (
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/schema"
)

// rename is RENAME TABLE, or an ALTER TABLE that renames.
func (s *statement) rename() error {
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	steps, err := s.renameSteps()
	if err != nil {
		return err
	}
	if steps == nil {
		err := s.onFirst(s.sql(s.db().Shards[0]))
		for i, n := range s.names {
			if err == nil && n.temporary && n.Role == command.RoleRenameTo {
				s.setTemporary(s.names[i-1], false)
				s.setTemporary(n, true)
			}
		}
		return err
	}
	if s.ddl.Verb == command.Alter && len(s.ddl.Actions) > 1 {
		return codec.Refuse("renaming a distributed table along with other changes; rename it in a statement of its own")
	}
	return s.renameDistributed(steps)
}

// renameSteps returns the pairs of names that concern distributed tables. Each
// table must end under a name with the layout that it had; on the way, as in a
// swap, it may have any.
func (s *statement) renameSteps() (steps [][2]name, _ error) {
	type key struct {
		db   *catalog.Database
		name string
	}
	origins, finals := map[key]name{}, map[key]name{}
	from := s.names[0]
	for _, to := range s.names {
		if to.Role == command.RoleTarget {
			from = to
		}
		if to.Role != command.RoleRenameTo {
			continue
		}
		was, now := key{from.db, from.db.Key(from.Name.Name)}, key{to.db, to.db.Key(to.Name.Name)}
		origin, moved := origins[was]
		if !moved {
			origin = from
		}
		delete(origins, was)
		delete(finals, was)
		if origins[now], finals[now] = origin, to; origin.distributed() {
			steps = append(steps, [2]name{from, to})
		}
	}
	for k, origin := range origins {
		if origin.db.View(origin.Name.Name) != nil && resolve.Reaches(origin.db, origin.Name.Name) {
			if err := s.checkUnwatched(finals[k]); err != nil {
				return nil, err
			}
		}
		if !s.sameLayout(origin, finals[k]) {
			return nil, codec.Refuse("%s and %s are placed differently, so the rows would have to move; list both alike in the configuration, or copy the rows with INSERT ... SELECT",
				scan.QuoteName(origin.Name.Name), scan.QuoteName(finals[k].Name.Name))
		}
	}
	return steps, nil
}

func (s *statement) sameLayout(from, to name) bool {
	a, b := s.listing(from), s.listing(to)
	if a == nil || b == nil || a == b {
		return a == b
	}
	// Children lie with the rows of whichever table has their parent's name.
	return s.sameParts(a, b) && a.Global == b.Global && strings.EqualFold(a.Key, b.Key) && a.Parent == b.Parent && strings.EqualFold(a.ParentColumn, b.ParentColumn) &&
		sameRule(&a.Rule, &b.Rule) && !slices.ContainsFunc(to.table().Children, func(child *catalog.Table) bool { return child.Exists })
}

// renameDistributed goes to the first shard last: that has the plain tables too,
// and so needs no undo.
func (s *statement) renameDistributed(steps [][2]name) error {
	var forward, back []string
	for _, step := range steps {
		forward = append(forward, scan.QuoteName(step[0].Name.Name)+" TO "+scan.QuoteName(step[1].Name.Name))
		back = slices.Insert(back, 0, scan.QuoteName(step[1].Name.Name)+" TO "+scan.QuoteName(step[0].Name.Name))
	}
	source, shards := steps[0][0].table(), steps[0][0].table().Definitions()
	for _, step := range steps {
		if slices.ContainsFunc(step[:], func(n name) bool { return n.distributed() && !slices.Equal(n.table().Definitions(), shards) }) {
			return codec.Refuse("the statement renames tables that lie on different shards; rename each in a statement of its own")
		}
	}
	sources, err := s.definitions(source.Name)
	if err != nil {
		return err
	}
	if sources[0] == nil {
		return s.onFirst(s.sql(shards[0])) // for the server's error or note
	}
	todo := slices.DeleteFunc(slices.Clone(shards), func(shard catalog.Shard) bool { return sources[shard.Index] == nil })
	undo := func(l *link) error { return l.do("RENAME TABLE " + strings.Join(back, ", ")) }
	for _, step := range steps {
		for _, n := range step {
			if n.distributed() {
				if err := s.resetCounter(n.table()); err != nil {
					return err
				}
			}
		}
	}
	return s.changeFirstLast(source, todo, func(l *link) error {
		if l.shard.Index == 0 {
			return l.run(s.sql(l.shard))
		}
		return l.do("RENAME TABLE " + strings.Join(forward, ", "))
	}, undo)
}
