package ddl

import (
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/schema"
)

// owner returns the table that has the trigger of the given name, or nil.
func owner(db *catalog.Database, trigger string) *catalog.Table {
	for _, t := range db.Tables() {
		if slices.ContainsFunc(t.Triggers, func(own *catalog.Trigger) bool { return own.Name == trigger }) {
			return t
		}
	}
	return nil
}

// trigger is DDL on a trigger, which is on every shard that has its table.
func (s *statement) trigger() error {
	db, trigger := s.db(), s.names[0].Name.Name
	if s.ddl.Verb == command.Drop {
		if err := s.Cluster.Keeper.Refresh(s.Task, db.Name); err != nil {
			return err
		}
		s.lookUp()
		table := "*" // a server may still know it by another spelling
		if t := owner(s.db(), trigger); t != nil {
			table = t.Name
		}
		on := command.Reference{Name: command.Name{Database: db.Name, Name: table}, Role: command.RoleTriggerTable}
		if _, err := find(s.Job, on.Name, "TRIGGER", config.DDL); err != nil {
			return err
		}
		s.names = append(s.names, name{Reference: on, db: s.db()})
	} else {
		b, err := s.checkBody()
		if err != nil {
			return err
		}
		if err := b.checkTrigger(s.names[1]); err != nil {
			return err
		}
	}
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	table, shards := s.names[1].table(), s.db().Shards
	exists := owner(s.db(), trigger)
	if !table.Distributed() || !table.Exists || s.ddl.Verb == command.Create && exists != nil && (!s.ddl.OrReplace || exists != table) {
		return s.onFirst(s.sql(shards[0]))
	}
	// Until the first shard has followed, what the others have is left from an unfinished statement.
	drop := func(l *link) error { return l.do("DROP TRIGGER IF EXISTS " + scan.QuoteName(trigger)) }
	undo := drop
	if exists != nil {
		undo = nil
	}
	return s.changeFirstLast(table, table.Definitions(), func(l *link) error {
		if l.shard.Index > 0 {
			if err := drop(l); err != nil || s.ddl.Verb == command.Drop {
				return err
			}
		}
		return l.run(s.sql(l.shard))
	}, undo)
}

// checkTrigger refuses a trigger that would need another shard's rows, move a
// row, or let the copies of a global table differ.
func (b *body) checkTrigger(on name) error {
	st, db := b.st, on.db
	if len(db.Shards) == 1 {
		return nil
	}
	if on.distributed() && on.table().IsSplit() {
		return codec.Refuse("%s is split, and a database can have only one trigger of a name; move the work to the application", scan.QuoteName(on.Name.Name))
	}
	beside := func(t *catalog.Table) bool {
		return on.distributed() && t.Accompanies(on.table()) || !on.distributed() && !t.HasModel()
	}
	for _, i := range b.objects {
		used := st.Name(i)
		t := db.Table(used)
		switch {
		case t != nil && t.Kind == catalog.Global && beside(t) && b.onlyReads(i):
		case resolve.Reaches(db, used),
			on.distributed() && (t != nil || db.View(used) != nil || db.Function(used) != nil && st.Is(i+1, "(")):
			return codec.Refuse("the trigger uses %s, of which a shard may not have all that it needs; only read global tables, or move the work to the application", scan.QuoteName(used))
		}
	}
	if !on.distributed() {
		return nil
	}
	table := on.table()
	for i := st.Body; i < len(st.Tokens); i++ {
		class := classOf(st, i)
		assigned := st.Is(i+1, ".") && strings.EqualFold(st.Name(i), "new") && b.assigns(i)
		switch {
		case namesDatabase(st, i) && !b.readsMetadata():
		case st.IsAny(i, "insert", "update", "delete", "replace", "call") && !st.Is(i+1, "(") && !st.Is(i-1, "for"):
			return codec.Refuse("a trigger on a distributed table cannot write to tables or call procedures, which may be on another shard; move that to the application")
		case st.Tokens[i].Kind == scan.UserVar, class > resolve.Volatile,
			table.Kind == catalog.Global && (class == resolve.Volatile || st.Tokens[i].Kind == scan.SystemVar):
			return codec.Refuse("%s would differ from shard to shard; keep it out of a trigger on a distributed table", st.Bytes(i))
		case assigned && slices.ContainsFunc(placingColumns(table), func(c string) bool { return strings.EqualFold(c, st.Name(i+2)) }):
			return codec.Refuse("the trigger would change %s after the row's shard was chosen; set it in the statement", scan.QuoteName(st.Name(i+2)))
		}
	}
	return nil
}

// onlyReads reports whether the table at token i is in a FROM clause of a statement that cannot change it.
func (b *body) onlyReads(i int) bool {
	if b.st.Is(i-1, ".") {
		i -= 2
	}
	if !b.st.IsAny(i-1, "from", "join") {
		return false
	}
	for ; i >= b.st.Body && !b.st.Is(i, ";"); i-- {
		if b.st.IsAny(i, "update", "delete") {
			return false
		}
		if b.st.Is(i, "select") {
			return true
		}
	}
	return false
}

// assigns reports whether NEW.column, at token i, may be the target of SET or INTO.
func (b *body) assigns(i int) bool {
	st := b.st
	return i+2 < len(st.Tokens) && (st.IsAny(i-1, "set", "into") || st.Is(i+3, ":=") || st.Is(i-1, ",") && st.Is(i+3, "="))
}
