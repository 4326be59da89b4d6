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

	// NewKey says that ON DUPLICATE KEY UPDATE may change the shard key. Each
	// statement then leaves the key that it gave a row in NewKeyVariable.
	NewKey bool
	// NewID says that it may change the AUTO_INCREMENT column.
	NewID bool

	// open, unless empty, says why values must be computed before the rows are sent.
	open    string
	columns []string
	width   int // values in a row
	key, id int // which of them, or -1
	set     []syntax.Span
	cells   *splice.Cells
	// head runs to the last column's name; addID is the name that may follow it.
	head, tail *splice.Template
	addID      []byte
	bare       *splice.Template // the head up to the rows, if no column is added
}

// NewKeyVariable is the user variable of Insert.NewKey.
const NewKeyVariable = "@caracal_new_key"

// Row is what places one row.
type Row struct {
	// Shard is -1 unless the row's key alone says where it goes. Then KeyFrom
	// says what is lacking: an id, a parent row, or a server to convert the key.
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
	Expression               // only a server can tell what AppendKey or AppendID comes to
	Default                  // the column is left out, or given as DEFAULT
	Generate                 // the executor is to generate an id: the column is left out, NULL, 0 or DEFAULT
)

// Placed is a row on its way to a shard.
type Placed struct {
	Index int
	// ID, unless 0, is written as the AUTO_INCREMENT column's value.
	ID uint64
}

func (b *builder) insert(s *resolve.Source, in *Insert) {
	rows, t := b.a.Tree.Rows, s.Table
	if rows.Query != nil {
		b.insertSelect(s, in)
		return
	}
	switch {
	case b.fixed.Way == Other:
		in.open = b.fixed.Reason
	case b.AssignsVariables != nil || b.Ordered || len(b.st.Rows) > 1 && (b.fixedShard() || b.SetsLastInsertID && b.a.Tree.Set == nil):
		in.open = "the rows of the INSERT depend on each other or on the first shard"
	}
	columns := InsertedColumns(t, rows)
	in.columns = columns
	in.width, in.key, in.id = len(columns), position(t, columns, t.Key), position(t, columns, in.AutoIncrement)
	for _, a := range rows.Set {
		in.set = append(in.set, a.Value.Span)
	}
	switch {
	case in.readsRow(b.a):
		b.refuse("the INSERT computes the shard key or id of %s from the row's other columns; give the value itself", t.Name)
	case in.id < 0 && in.AutoIncrement != nil && rows.AliasColumns != nil:
		b.refuse("the row alias lists columns, but not %s.%s; add it to the INSERT and to the alias", t.Name, in.AutoIncrement.Name)
	case in.key < 0 && t.Key != nil && slices.ContainsFunc(columns, func(name string) bool { return t.Column(name) == nil }):
		b.fixed = Route{Way: Fail, Err: unknownColumn(t, columns)}
	default:
		in.templates(b, columns)
		b.fixed, b.Insert = Route{}, in
	}
}

func (b *builder) refuse(format string, args ...any) {
	b.fixed = Route{Way: Fail, Err: codec.Refuse(format, args...)}
}

// insertSelect lets each shard run an INSERT ... SELECT if the rows that it
// selects belong on it.
func (b *builder) insertSelect(s *resolve.Source, in *Insert) {
	t, block := s.Table, b.a.Inserted
	at := position(t, InsertedColumns(t, b.a.Tree.Rows), t.Key)
	local := at >= 0 && at < len(block.Outputs) && block.Parts == nil && block.Query.Limit == nil && in.AutoIncrement == nil && !in.NewKey &&
		!b.fixedShard() && !b.Ordered && !b.SetsLastInsertID && b.AssignsVariables == nil && !block.Query.Rollup &&
		len(b.a.Root.Subqueries) == 0 && b.a.Result(block).Spread == resolve.Partitioned
	if local {
		from := block.Outputs[at].Column
		local = from.Source != nil && from.Source.Kind == resolve.Sharded && !from.Source.Nullable && from.Definition() != nil &&
			from.Definition().ColumnType == t.Key.ColumnType && catalog.Colocated(from.Source.Table, from.Definition(), t, t.Key) &&
			(!block.Grouped() || slices.Contains(b.a.GroupColumns(block), from))
	}
	if local {
		b.many = Route{Way: Scatter}
	} else {
		b.never("INSERT ... SELECT into distributed table %s", t.Name)
	}
}

func unknownColumn(t *catalog.Table, columns []string) *codec.Error {
	i := slices.IndexFunc(columns, func(name string) bool { return t.Column(name) == nil })
	return codec.Errorf(codec.ErBadField, "Unknown column '%s' in 'field list'", columns[i])
}

// InsertedColumns returns the columns that a row has values for. Without a
// table, it returns only those that the statement names.
func InsertedColumns(t *catalog.Table, rows *syntax.Rows) []string {
	var names []string
	for _, name := range rows.Columns {
		names = append(names, name.Column)
	}
	for _, a := range rows.Set {
		names = append(names, a.Column.Name.Column)
	}
	if names != nil || t == nil || rows.Values != nil && len(rows.Values[0].Args) == 0 {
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
				_, isColumn := a.Columns[e]
				reads = reads || isColumn || e.Kind == syntax.Subquery && len(a.Root.Sources[0].Used) > 0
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
	if in.NewKey {
		key := e.Names(in.Table.Key.Name)
		in.tail = e.Template(splice.Text(" "), splice.Tokens(syntax.Span{From: end, To: len(b.st.Tokens)}),
			splice.Text(", "), key, splice.Text(" = ("+NewKeyVariable+" := "), key, splice.Text(")"))
	}
}

// route routes an INSERT whose subqueries need the given shards.
func (in *Insert) route(b *Binding, needs placement.Set) Route {
	for i, row := range b.Statement.Rows {
		if int(row.Cells) != in.width {
			return Route{Way: Fail, Err: codec.Errorf(codec.ErWrongValueCountOnRow, "Column count doesn't match value count at row %d", i+1)}
		}
	}
	all := in.Table.Parts()
	if in.open != "" {
		return Route{Way: Other, Shards: all, Reason: in.open}
	}
	if in.Len(b) == 1 && !in.NewKey && !in.NewID {
		row := in.Row(b, 0)
		known := row.Shard >= 0 && (row.IDFrom == None || row.IDFrom == Constant)
		if known && (needs.Empty() || needs.Count() == 1 && needs.Has(row.Shard)) {
			return Route{Way: Relay, Shards: placement.Of(row.Shard), ExplicitID: row.ID}
		}
	}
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
	case !IsExpression(b.Statement, tokens):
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

// IsExpression reports whether a value is more than a literal, a parameter or DEFAULT.
func IsExpression(st *scan.Statement, tokens []scan.Token) bool {
	if len(tokens) == 1 {
		t := tokens[0]
		return !t.Kind.IsLiteral() && t.Kind != scan.Param && !st.TokenIs(t, "null") && !st.TokenIs(t, "default")
	}
	return len(tokens) != 2 || !tokens[1].Kind.IsLiteral()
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

// AppendKey appends row i's key with parameters as literals, unless its origin is Default.
func (in *Insert) AppendKey(dst []byte, b *Binding, i int) []byte {
	return in.appendInline(dst, b, in.value(b, i, in.key))
}

// AppendConstant appends a row's value for a column, unless that is a default or an expression.
func (in *Insert) AppendConstant(dst []byte, b *Binding, row Placed, c *catalog.Column) []byte {
	if c == in.AutoIncrement && row.ID != 0 {
		return strconv.AppendUint(dst, row.ID, 10)
	}
	tokens := in.value(b, row.Index, position(in.Table, in.columns, c))
	if isDefault(b, tokens) || IsExpression(b.Statement, tokens) {
		return dst
	}
	return in.appendInline(dst, b, tokens)
}

// AppendEntry appends a row's entry in an index as an error would quote it, if
// the row gives its columns integers or strings that they store unchanged.
func (in *Insert) AppendEntry(dst []byte, b *Binding, row Placed, index *catalog.Index) []byte {
	b.Forget()
	for i, part := range index.Parts {
		if i > 0 {
			dst = append(dst, '-')
		}
		switch tokens := in.value(b, row.Index, position(in.Table, in.columns, part.Column)); {
		case part.Column == nil:
		case part.Column == in.AutoIncrement && row.ID != 0:
			dst = strconv.AppendUint(dst, row.ID, 10)
		case isDefault(b, tokens):
			dst = append(dst, part.Column.Default...)
		default:
			dst = b.Value(tokens).AppendText(dst)
		}
	}
	return dst
}

// IsComputed reports whether row i gives a column an expression.
func (in *Insert) IsComputed(b *Binding, i int, c *catalog.Column) bool {
	tokens := in.value(b, i, position(in.Table, in.columns, c))
	return !isDefault(b, tokens) && IsExpression(b.Statement, tokens)
}

// AppendID is AppendKey for an AUTO_INCREMENT value whose origin is Expression.
func (in *Insert) AppendID(dst []byte, b *Binding, i int) []byte {
	return in.appendInline(dst, b, in.value(b, i, in.id))
}

func (in *Insert) appendInline(dst []byte, b *Binding, tokens []scan.Token) []byte {
	was := b.Inline
	b.Inline = true
	dst = in.cells.Append(dst, b, 0, tokens)
	b.Inline = was
	return dst
}

// AppendSQL appends the statement that inserts the given rows on a shard, and sets b.Used.
func (in *Insert) AppendSQL(dst []byte, b *Binding, shard int, rows []Placed) []byte {
	addID := in.addID != nil
	asWritten := in.bare != nil && !addID
	if asWritten {
		dst = in.bare.Append(dst, b, shard)
	} else {
		dst = in.head.Append(dst, b, shard)
		if addID {
			dst = append(separate(dst), in.addID...)
		}
		dst = append(dst, ") VALUES "...)
	}
	for i, row := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		if asWritten && row.ID == 0 {
			dst = in.cells.AppendRow(dst, b, shard, row.Index)
			continue
		}
		if st := b.Statement; asWritten && st.Is(st.RowsStart, "row") {
			dst = append(dst, " ROW"...)
		}
		dst = in.appendValues(append(dst, '('), b, shard, row)
		if addID {
			dst = in.appendValue(separate(dst), b, shard, row, true, nil)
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
		dst = in.appendValue(separate(dst), b, shard, row, n == in.id, st.Tokens[s.From:s.To])
	}
	if in.set == nil {
		for cells, n := st.Cells(st.Rows[row.Index]), 0; cells.Next(); n++ {
			dst = in.appendValue(separate(dst), b, shard, row, n == in.id, cells.Tokens)
		}
	}
	return dst
}

// appendValue appends what the executor gave for a value, or else what the client did.
func (in *Insert) appendValue(dst []byte, b *Binding, shard int, row Placed, isID bool, tokens []scan.Token) []byte {
	switch {
	case isID && row.ID != 0:
		return strconv.AppendUint(dst, row.ID, 10)
	case tokens == nil:
		return append(dst, "DEFAULT"...)
	}
	return in.cells.Append(dst, b, shard, tokens)
}
