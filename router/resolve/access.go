package resolve

import (
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/router/syntax"
)

// InformationSchema is the one database that is not logical and yet can be named.
const InformationSchema = "information_schema"

// IsMetadata reports whether a database is information_schema.
func IsMetadata(database string) bool { return syntax.FoldName(database) == InformationSchema }

// Allowed returns the logical database of that name if the user may use it, or nil.
func (c *Context) Allowed(name string) *catalog.Database {
	if db := c.Catalog.Database(name); db != nil && slices.Contains(c.User.Databases, db.Name) {
		return db
	}
	return nil
}

func (r *resolver) databaseName(name syntax.Name) string {
	if name.Database == "" && r.ctx.Database == "" {
		r.fail(codec.Errorf(codec.ErNoDB, "No database selected"))
	}
	return cmp.Or(name.Database, r.ctx.Database)
}

// table finds what a table's name stands for.
func (r *resolver) table(s *Source) {
	name := s.Node.Name
	s.Kind = Missing
	dbName := r.databaseName(name)
	if IsMetadata(dbName) {
		s.Kind, r.Qualified = Metadata, append(r.Qualified, Qualified{Name: name})
		return
	}
	db := r.ctx.Allowed(dbName)
	switch {
	case db == nil: // checkRights tells the user, once it is known what they wanted
		return
	case db.Hides(name.Table):
		r.fail(codec.Errorf(codec.ErNoSuchTable, "Table '%s.%s' doesn't exist", db.Name, name.Table))
	case !Legible(name.Table, r.st.Mode):
		r.fail(ErrIllegible())
	}
	s.Database, r.Qualified = db, append(r.Qualified, Qualified{name, db})
	table, view := db.Table(name.Table), db.View(name.Table)
	switch {
	case r.ctx.IsTemporary(db, name.Table):
		s.Kind = Temporary
	case view != nil:
		s.Kind, s.View = PlainView, view
		if Reaches(db, view.Name) {
			s.Kind = ShardedView
		}
	case table == nil || !table.Exists:
	case table.Err != nil:
		r.fail(table.Err)
	case table.Kind == catalog.Plain || len(db.Shards) == 1:
		s.Kind, s.Table = Plain, table
	case table.Kind == catalog.Global:
		s.Kind, s.Table = Global, table
	default:
		s.Kind, s.Table = Sharded, table
	}
}

// Legible reports whether a table's name can be compared with those in the
// catalog and the configuration, which are UTF-8.
func Legible(name string, mode scan.Mode) bool {
	return codec.IsASCII(name) || mode.Charset == scan.UTF8 && utf8.ValidString(name)
}

// ErrIllegible is the answer to a name that is not Legible.
func ErrIllegible() *codec.Error {
	return codec.Refuse("a table name that is not ASCII, in a session that does not use UTF-8; run SET NAMES utf8mb4")
}

// qualifier records the database in front of a column, a star or a target.
func (r *resolver) qualifier(name syntax.Name, unknown *codec.Error) {
	if db := r.ctx.Allowed(name.Database); db != nil {
		r.Qualified = append(r.Qualified, Qualified{name, db})
	} else if !IsMetadata(name.Database) {
		r.fail(unknown)
	}
}

var rightNames = [...]struct {
	right config.Rights
	name  string
}{{config.Insert, "INSERT"}, {config.Update, "UPDATE"}, {config.Delete, "DELETE"}, {config.Select, "SELECT"}}

// checkRights sets each source's Rights, and fails as MySQL does if the user
// lacks one. Like MySQL, it does not tell whether a forbidden database exists.
func (r *resolver) checkRights() {
	user := r.ctx.User
	for _, s := range r.Sources {
		if s.Kind > Metadata {
			continue
		}
		if !s.Written || s.Star || len(s.Used) > 0 {
			s.Rights |= config.Select
		}
		var held config.Rights
		switch {
		case s.Kind == Metadata && s.Written:
			r.fail(codec.Errorf(codec.ErDBAccessDenied, "Access denied for user '%s'@'%%' to database '%s'", user.Name, InformationSchema))
		case s.Kind == Metadata, s.Kind == Temporary:
			held = config.AllRights
		case s.Table != nil:
			held = user.Rights(s.Database.Name, s.Table.Name)
		case s.Database != nil:
			held = user.Rights(s.Database.Name, s.Node.Name.Table)
		}
		for _, n := range rightNames {
			if s.Rights&^held&n.right != 0 {
				r.fail(codec.Errorf(codec.ErTableAccessDenied, "%s command denied to user '%s'@'%%' for table '%s'", n.name, user.Name, s.Node.Name.Table))
			}
		}
	}
}

// storedFunction checks a call of a function that is not built in.
func (r *resolver) storedFunction(e *syntax.Expr) {
	r.StoredFunctions = true
	dbName, name := r.databaseName(e.Name), r.st.Name(e.Name.To-1)
	db := r.ctx.Allowed(dbName)
	if db == nil || r.ctx.User.Rights(db.Name, name)&config.Execute == 0 {
		r.fail(codec.Errorf(codec.ErProcAccessDenied, "execute command denied to user '%s'@'%%' for routine '%s.%s'", r.ctx.User.Name, dbName, name))
		return
	}
	if db.Function(name) != nil && Reaches(db, name) {
		r.fail(codec.Refuse("function %s may use a sharded or global table, of which it would see one shard; put its query into the statement", name))
	}
	r.Functions = append(r.Functions, db)
	if e.Name.Database != "" {
		r.Qualified = append(r.Qualified, Qualified{e.Name, db})
	}
}

// Reaches reports whether name may be a distributed table of db, or a view or
// routine whose text leads to one. A text that cannot be seen may lead anywhere.
func Reaches(db *catalog.Database, name string) bool {
	return len(db.Shards) > 1 && reaches(db, name, map[string]bool{})
}

func reaches(db *catalog.Database, name string, seen map[string]bool) bool {
	if seen[name] {
		return false
	}
	seen[name] = true
	if t := db.Table(name); t != nil && t.Kind != catalog.Plain {
		return true
	}
	if v := db.View(name); v != nil && textReaches(db, []byte(v.Definition), scan.Mode{}, seen) {
		return true
	}
	for _, routine := range []*catalog.Routine{db.Function(name), db.Procedure(name)} {
		if routine != nil && textReaches(db, routine.Body, scan.Mode{Version: math.MaxInt}.WithSQLMode(routine.SQLMode), seen) {
			return true
		}
	}
	return false
}

func textReaches(db *catalog.Database, text []byte, mode scan.Mode, seen map[string]bool) bool {
	st, lexer := scan.Statement{Text: text, Mode: mode}, scan.NewLexer(text, mode)
	for t := lexer.Next(); t.Kind != scan.End; t = lexer.Next() {
		if t.Kind.IsName() && reaches(db, string(st.AppendToken(nil, t)), seen) {
			return true
		}
	}
	unreadable := len(text) == 0 || lexer.Err() != nil
	return unreadable && slices.ContainsFunc(db.Tables(), func(t *catalog.Table) bool { return t.Kind != catalog.Plain })
}
