package router

import (
	"slices"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/router/splice"
	"github.com/caracal-proxy/caracal/router/syntax"
)

// Insert splits an INSERT or REPLACE by rows. The executor reads each Row, finds
// its shard, generates ids, and then has AppendSQL write each shard's statement.
// The rows of a global table, which have no key, go to every shard.
type Insert struct {
	Table *catalog.Table
	// AutoIncrement is the table's AUTO_INCREMENT column, or nil. It may be the key.
	AutoIncrement *catalog.Column

	width   int // values in a row
	key, id int // which of them, or -1
	set     []syntax.Span
	cells   *splice.Cells
	// head runs to the last column's name; addID and addKey are the names that may follow it.
	head, tail    *splice.Template
	addID, addKey []byte
	bare          *splice.Template // the head up to the rows, if no column is added
}

// Row is what places one row.
type Row struct {
	// Shard is -1 unless the row's key alone says where it goes. Then KeyFrom
	// says what is lacking: an id, a parent row, or a server to compute or convert the key.
	Shard int
	// Key is the key as the client gave it, or the column's constant default.
	// Placer.Write may be unsure of it. It is valid until the next call of Row.
	Key     placement.Value
	KeyFrom Origin
	IDFrom  Origin
	// ID is the AUTO_INCREMENT column's value, if that is a Constant and positive.
	ID uint64
}

// Origin says where a row gets the value of its key or its AUTO_INCREMENT column.
type Origin uint8

// The origins.
const (
	None       Origin = iota // the table has no such column
	Constant                 // the statement gives it
	Expression               // a server must compute it, from AppendKey or AppendID
	Default                  // the column is left out, or given as DEFAULT
	Generate                 // the executor is to generate an id: the column is left out, NULL, 0 or DEFAULT
)

// Placed is a row on its way to a shard.
type Placed struct {
	Index int
	// ID, unless 0, is written as the AUTO_INCREMENT column's value.
	ID uint64
	// Key, unless nil, is a literal to write as the key's value. Give one for
	// an expression that might not have the same value again.
	Key []byte
}

func (b *builder) insert(s *resolve.Source) {
	rows, t := b.a.Tree.Rows, s.Table
	in := &Insert{Table: t, AutoIncrement: t.AutoIncrement()}
	switch {
	case rows.Query != nil:
		b.never("INSERT ... SELECT into distributed table %s", t.Name)
		return
	case s.Kind == resolve.Global && in.AutoIncrement == nil:
		return
	case b.AssignsVariables != nil || b.Ordered || len(b.st.Rows) > 1 && (b.first || b.SetsLastInsertID):
		b.never("the rows of the INSERT depend on each other or on the first shard")
		return
	}
	columns := insertedColumns(t, rows)
	in.width, in.key, in.id = len(columns), position(t, columns, t.Key), position(t, columns, in.AutoIncrement)
	for _, a := range rows.Set {
		in.set = append(in.set, a.Value.Span)
	}
	switch adds := in.id < 0 && in.AutoIncrement != nil || in.key < 0 && t.Key != nil; {
	case t.Key != nil && t.Key.Generated || in.readsRow(b.a):
		b.never("the server computes %s.%s from the row's other columns", t.Name, t.KeyName)
	case adds && rows.AliasColumns != nil:
		b.never("the row alias lists columns, but not the key or AUTO_INCREMENT column of %s", t.Name)
	case in.key < 0 && t.Key != nil && slices.ContainsFunc(columns, func(name string) bool { return t.Column(name) == nil }):
		b.fixed = Route{Way: Fail, Err: unknownColumn(t, columns)}
	default:
		in.templates(b, columns)
		b.fixed, b.Insert = Route{}, in
	}
}

func unknownColumn(t *catalog.Table, columns []string) *codec.Error {
	i := slices.IndexFunc(columns, func(name string) bool { return t.Column(name) == nil })
	return codec.Errorf(codec.ErBadField, "Unknown column '%s' in 'field list'", columns[i])
}

// insertedColumns returns the columns that a row has values for.
func insertedColumns(t *catalog.Table, rows *syntax.Rows) []string {
	var names []string
	for _, name := range rows.Columns {
		names = append(names, name.Column)
	}
	for _, a := range rows.Set {
		names = append(names, a.Column.Name.Column)
	}
	if names != nil || len(rows.Values[0].Args) == 0 {
		return names
	}
	for _, c := range t.Columns {
		if !c.Invisible {
			names = append(names, c.Name)
		}
	}
	return names
}

func position(t *catalog.Table, names []string, c *catalog.Column) int {
	return slices.IndexFunc(names, func(name string) bool { return c != nil && t.Column(name) == c })
}

// readsRow reports whether a key or id is computed from columns, as in VALUES (1, a + 1).
func (in *Insert) readsRow(a *resolve.Analysis) bool {
	reads := false
	check := func(i int, value *syntax.Expr) {
		if i == in.key || i == in.id {
			value.Walk(func(e *syntax.Expr) bool {
				reads = reads || e.Kind == syntax.Column || e.Kind == syntax.Subquery && len(a.Root.Sources[0].Used) > 0
				return true
			})
		}
	}
	for _, row := range a.Tree.Rows.Values {
		for i, value := range row.Args {
			check(i, value)
		}
	}
	for i, set := range a.Tree.Rows.Set {
		check(i, set.Value)
	}
	return reads
}

// templates prepares the text around the rows. The SET form is written as VALUES.
func (in *Insert) templates(b *builder, columns []string) {
	rows, e := b.a.Tree.Rows, b.Edits(b.st)
	list, end := e.Names(columns...), b.st.RowsEnd
	if rows.Set != nil {
		end = rows.Set[len(rows.Set)-1].Value.To
	} else {
		in.bare = e.Template(splice.Before(b.st.RowsStart))
	}
	if rows.Columns != nil {
		list = splice.Tokens(syntax.Span{From: rows.ColumnList.From + 1, To: rows.ColumnList.To - 1})
	}
	in.head = e.Template(splice.Before(rows.ColumnList.From), splice.Text(" ("), list)
	in.tail, in.cells = e.Template(splice.Text(" "), splice.After(end)), e.Cells()
	if in.id < 0 && in.AutoIncrement != nil {
		in.addID = scan.AppendQuotedName(nil, in.AutoIncrement.Name, b.st.Mode)
	}
	if key := in.Table.Key; in.key < 0 && key != nil && key != in.AutoIncrement {
		in.addKey = scan.AppendQuotedName(nil, key.Name, b.st.Mode)
	}
}

// route routes an INSERT whose subqueries need the given shards.
func (in *Insert) route(b *Binding, needs placement.Set) Route {
	for i, row := range b.Statement.Rows {
		if int(row.Cells) != in.width {
			return Route{Way: Fail, Err: codec.Errorf(codec.ErWrongValueCountOnRow, "Column count doesn't match value count at row %d", i+1)}
		}
	}
	if in.Len(b) == 1 {
		row := in.Row(b, 0)
		known := row.Shard >= 0 && (row.IDFrom == None || row.IDFrom == Constant)
		if known && (needs.Empty() || needs.Count() == 1 && needs.Has(row.Shard)) {
			return Route{Way: Relay, Shards: placement.Of(row.Shard), ExplicitID: row.ID}
		}
	}
	all := placement.All(len(in.Table.Database.Shards))
	if !needs.Empty() {
		return Route{Way: Other, Shards: all, Reason: "the INSERT needs a table or function of another shard"}
	}
	return Route{Way: Split, Shards: all}
}

// Len returns the number of rows.
func (in *Insert) Len(b *Binding) int { return max(len(b.Statement.Rows), 1) }

// value returns the tokens of a row's value, or nil if n is -1. They are valid until the next call.
func (in *Insert) value(b *Binding, row, n int) []scan.Token {
	st := b.Statement
	switch {
	case n < 0:
		return nil
	case in.set != nil:
		return st.Tokens[in.set[n].From:in.set[n].To]
	}
	cells := st.Cells(st.Rows[row])
	for range n + 1 {
		cells.Next()
	}
	return cells.Tokens
}

func isDefault(b *Binding, tokens []scan.Token) bool {
	return tokens == nil || len(tokens) == 1 && b.Statement.TokenIs(tokens[0], "default")
}

// Row reads row i of an execution whose way is Split.
func (in *Insert) Row(b *Binding, i int) Row {
	b.Forget()
	row, t := Row{Shard: -1}, in.Table
	var tokens []scan.Token
	if in.AutoIncrement != nil {
		tokens = in.value(b, i, in.id)
		row.ID, row.IDFrom = readID(b, tokens)
	}
	switch {
	case t.Key == nil:
		return row
	case t.Key != in.AutoIncrement:
		tokens = in.value(b, i, in.key)
	case row.IDFrom != Constant:
		row.KeyFrom = row.IDFrom
		return row
	}
	switch {
	case isDefault(b, tokens):
		row.Key, row.KeyFrom = t.Key.DefaultValue(), Default
	case len(tokens) == 1 && tokens[0].Kind != scan.Word, len(tokens) == 2 && tokens[1].Kind.IsLiteral():
		row.Key, row.KeyFrom = b.Value(tokens), Constant
	default:
		row.Key, row.KeyFrom = b.Value(tokens), Expression
	}
	if t.Placer != nil {
		if shard, sure := t.Placer.Write(row.Key); sure {
			row.Shard = shard
		}
	}
	return row
}

func readID(b *Binding, tokens []scan.Token) (uint64, Origin) {
	id, negative, ok := b.Integer(tokens)
	switch {
	case ok && negative:
		return 0, Constant
	case ok && (id > 0 || b.Session.NoAutoValueOnZero):
		return id, Constant
	case ok, isDefault(b, tokens), b.Value(tokens).IsNull():
		return 0, Generate
	}
	return 0, Expression
}

// AppendKey appends the expression for row i's key, as a shard can compute it,
// with parameters as literals. For a Default that is the column's expression, or
// nothing if its default is not one.
func (in *Insert) AppendKey(dst []byte, b *Binding, i, shard int) []byte {
	tokens := in.value(b, i, in.key)
	if key := in.Table.Key; isDefault(b, tokens) {
		if key.DefaultIsExpression {
			return append(dst, key.Default...)
		}
		return dst
	}
	return in.appendInline(dst, b, shard, tokens)
}

// AppendID is AppendKey for an AUTO_INCREMENT value whose origin is Expression.
func (in *Insert) AppendID(dst []byte, b *Binding, i, shard int) []byte {
	return in.appendInline(dst, b, shard, in.value(b, i, in.id))
}

func (in *Insert) appendInline(dst []byte, b *Binding, shard int, tokens []scan.Token) []byte {
	was := b.Inline
	b.Inline = true
	dst = in.cells.Append(dst, b, shard, tokens)
	b.Inline = was
	return dst
}

// AppendSQL appends the statement that inserts the given rows on a shard, and sets b.Used.
func (in *Insert) AppendSQL(dst []byte, b *Binding, shard int, rows []Placed) []byte {
	addID := in.addID != nil
	addKey := in.addKey != nil && slices.ContainsFunc(rows, func(r Placed) bool { return r.Key != nil })
	asWritten := in.bare != nil && !addID && !addKey
	if asWritten {
		dst = in.bare.Append(dst, b, shard)
	} else {
		dst = in.head.Append(dst, b, shard)
		if addID {
			dst = append(separate(dst), in.addID...)
		}
		if addKey {
			dst = append(separate(dst), in.addKey...)
		}
		dst = append(dst, ") VALUES "...)
	}
	for i, row := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		if asWritten && row.ID == 0 && row.Key == nil {
			dst = in.cells.AppendRow(dst, b, shard, row.Index)
			continue
		}
		if st := b.Statement; asWritten && st.Is(st.RowsStart, "row") {
			dst = append(dst, " ROW"...)
		}
		dst = in.appendValues(append(dst, '('), b, shard, row)
		if addID {
			dst = in.appendValue(separate(dst), b, shard, row, true, in.AutoIncrement == in.Table.Key, nil)
		}
		if addKey {
			dst = in.appendValue(separate(dst), b, shard, row, false, true, nil)
		}
		dst = append(dst, ')')
	}
	return in.tail.Continue(dst, b, shard)
}

// separate appends a comma, unless the list is still empty.
func separate(dst []byte) []byte {
	if dst[len(dst)-1] == '(' {
		return dst
	}
	return append(dst, ',')
}

func (in *Insert) appendValues(dst []byte, b *Binding, shard int, row Placed) []byte {
	st := b.Statement
	for n, s := range in.set {
		dst = in.appendValue(separate(dst), b, shard, row, n == in.id, n == in.key, st.Tokens[s.From:s.To])
	}
	if in.set == nil {
		for cells, n := st.Cells(st.Rows[row.Index]), 0; cells.Next(); n++ {
			dst = in.appendValue(separate(dst), b, shard, row, n == in.id, n == in.key, cells.Tokens)
		}
	}
	return dst
}

// appendValue appends what the executor gave for a value, or else what the client did.
func (in *Insert) appendValue(dst []byte, b *Binding, shard int, row Placed, isID, isKey bool, tokens []scan.Token) []byte {
	switch {
	case isID && row.ID != 0:
		return strconv.AppendUint(dst, row.ID, 10)
	case isKey && row.Key != nil:
		return append(dst, row.Key...)
	case tokens == nil:
		return append(dst, "DEFAULT"...)
	}
	return in.cells.Append(dst, b, shard, tokens)
}
