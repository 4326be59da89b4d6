package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/server/schema"
)

// drop is DROP TABLE. The first shard has every table, so it goes first and
// gives the answer. The others then drop what it no longer has.
func (s *statement) drop() error {
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	shards := s.db().Shards
	var kept []string
	for _, n := range s.names {
		unfinished, err := s.prepareDrop(n)
		if err != nil {
			return err
		}
		if !unfinished {
			kept = append(kept, quote(n.db.Shards[0].Database)+"."+string(s.st.Bytes(n.Tokens.To-1)))
		}
	}
	var failure error
	if len(kept) == len(s.names) {
		failure = s.dropOnFirst(s.sql(shards[0]))
	} else if kept != nil {
		list := command.Range{From: s.names[0].Tokens.From, To: s.names[len(s.names)-1].Tokens.To}
		failure = s.dropOnFirst(s.sql(shards[0], edit{tokens: list, text: strings.Join(kept, ", ")}))
	}
	i := slices.IndexFunc(s.names, name.distributed)
	if i < 0 {
		return failure
	}
	failure = s.Txn.Finish(s.Task, failure)
	var gone []string
	err := s.failure(s.each(shards[:1], tireless, func(l *link) error {
		for _, n := range s.names {
			if !n.distributed() {
				continue
			}
			if d, err := l.definition(n.Name.Name); err != nil {
				return err
			} else if d == nil {
				gone = append(gone, quote(n.Name.Name))
			}
		}
		return nil
	}))
	if err != nil && failure != nil || err == nil && gone == nil {
		return failure
	}
	return cmp.Or(s.change(s.names[i].table(), shards[:1], shards[1:], func(l *link) error {
		if err != nil {
			return err
		}
		return l.do("DROP TABLE IF EXISTS " + strings.Join(gone, ", "))
	}, nil), failure)
}

// prepareDrop reports whether an earlier DROP has left a distributed table on some shards.
func (s *statement) prepareDrop(n name) (unfinished bool, _ error) {
	if !n.distributed() {
		return false, nil
	}
	old, err := s.definitions(n.Name.Name)
	if err != nil || !slices.ContainsFunc(old, func(d *definition) bool { return d != nil }) {
		return false, err
	}
	return old[0] == nil, s.preflight(s.db().Shards, n.Name.Name)
}

func (s *statement) dropOnFirst(sql []byte) error {
	s.Txn.Shield() // what it has dropped must be known
	defer s.Txn.Unshield()
	err := s.onFirst(sql)
	// MariaDB drops the tables that exist, and reports the others.
	if err == nil || s.Mode.MariaDB && codec.ErrorCode(err) == codec.ErBadTable {
		for _, n := range s.names {
			if n.temporary {
				s.setTemporary(n, false)
			}
		}
	}
	return err
}

func (s *statement) truncate() error {
	n := s.names[0]
	if !n.distributed() {
		return s.plain()
	}
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	table, shards := s.names[0].table(), s.db().Shards
	if err := s.preflight(shards, table.Name); err != nil {
		return err
	}
	// A plain table's foreign key stops the first shard alone, so that goes first.
	truncate := func(l *link) error { return l.run(s.sql(l.shard)) }
	if s.touched = true; s.Task.Err() != nil {
		return s.Task.Err()
	}
	if err := s.failure(s.each(shards[:1], tireless, truncate)); err != nil {
		return err
	}
	if err := s.change(table, shards[:1], shards[1:], truncate, nil); err != nil {
		return err
	}
	return s.resetCounter(table)
}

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
		if !s.sameLayout(origin, finals[k]) {
			return nil, codec.Refuse("%s and %s are placed differently, so the rows would have to move; list both alike in the configuration, or copy the rows with INSERT ... SELECT",
				quote(origin.Name.Name), quote(finals[k].Name.Name))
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
	return a.Global == b.Global && strings.EqualFold(a.Key, b.Key) && a.Parent == b.Parent && strings.EqualFold(a.ParentColumn, b.ParentColumn) &&
		sameRule(&a.Rule, &b.Rule) && !slices.ContainsFunc(to.table().Children, func(child *catalog.Table) bool { return child.Exists })
}

// renameDistributed goes to the first shard last: that has the plain tables too,
// and so needs no undo.
func (s *statement) renameDistributed(steps [][2]name) error {
	var forward, back []string
	for _, step := range steps {
		forward = append(forward, quote(step[0].Name.Name)+" TO "+quote(step[1].Name.Name))
		back = slices.Insert(back, 0, quote(step[1].Name.Name)+" TO "+quote(step[0].Name.Name))
	}
	source, shards := steps[0][0].table(), s.db().Shards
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
