package write

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router/carry"
	"github.com/caracal-proxy/caracal/router/syntax"
	"github.com/caracal-proxy/caracal/router/writeplan"
	"github.com/caracal-proxy/caracal/server/session"
)

// capture is the output of a statement that is part of another.
type capture struct {
	session.Outcome
	// onRow takes the cells of a binary row. It must not use the session's connections.
	onRow   func(columns []codec.Column, cells [][]byte) error
	columns []codec.Column
	cells   [][]byte
	err     error
}

func (c *capture) Columns(int) { c.columns = nil }

func (c *capture) Column(definition []byte, _ bool, _ codec.Status) {
	column, err := codec.ParseColumn(bytes.Clone(definition))
	if c.columns = append(c.columns, column); err != nil {
		c.err = err
	}
}

func (c *capture) Row(_ *reactor.Task, payload []byte) error {
	if c.err == nil {
		c.cells, c.err = codec.SplitBinaryRow(c.cells[:0], payload, c.columns)
	}
	if c.err != nil {
		return c.err
	}
	return c.onRow(c.columns, c.cells)
}

// query runs a plan's SELECT. Its rows are binary, since the text of a FLOAT is
// rounded, and its strings are in their own character sets.
func query(j *session.Job, q writeplan.Query, onRow func([]codec.Column, [][]byte) error) error {
	out, times := capture{onRow: onRow}, localTimes{}
	if !j.FixedZone() {
		out.onRow = func(columns []codec.Column, cells [][]byte) error {
			return cmp.Or(times.note(columns, cells), onRow(columns, cells))
		}
	}
	sub, err := j.Sub(q.SQL, q.Params, &out)
	if err != nil {
		return err
	}
	sub.Binary, sub.Overlay = true, j.ConnState().With(map[string]string{"character_set_results": "NULL"})
	before := len(j.Warnings.List)
	if err := sub.Execute(); err != nil {
		return err
	}
	if err := times.check(j); err != nil {
		return err
	}
	dropAboutText(j.Warnings, before)
	if lenient(j) || j.Mode.MariaDB && j.Plan.Analysis.Tree.Verb == syntax.Delete {
		return nil
	}
	for i, w := range j.Warnings.List[before:] {
		if state, fatal := fatalInWrites[w.Code]; fatal && w.Level == "Warning" {
			j.Warnings.List, j.Warnings.Count = j.Warnings.List[:before+i], before+i
			return &codec.Error{Code: w.Code, State: state, Message: w.Message}
		}
	}
	return nil
}

// fatalInWrites has the SQLSTATE of each warning of a SELECT that strict mode
// makes an error in a write.
var fatalInWrites = map[uint16]string{
	1260: "HY000", 1264: "22003", 1265: "01000", 1292: "22007", 1300: "HY000", 1301: "HY000",
	1365: "22012", 1366: "HY000", 1411: "HY000", 1441: "22008", 1916: "22003", 1918: "22007", 3020: "2201E", 3156: "22018",
}

// literal returns SQL with the value and type of a binary cell.
func literal(cell []byte, c *codec.Column, v writeplan.Value) ([]byte, error) {
	switch {
	case cell == nil:
		return []byte("NULL"), nil
	case v.ToNumber() && c.Flags&(codec.FlagEnum|codec.FlagSet) != 0:
		return nil, codec.Refuse("an ENUM or SET value goes into numeric column %s of another shard; select it as column+0", v.Column.Name)
	case v.ToString() && v.Quotient && c.Type.IsDecimal():
		return nil, codec.Refuse("a quotient goes into text column %s of another shard, with digits that no result shows; ROUND it", v.Column.Name)
	case v.ToString() && c.Type == codec.TypeBit:
		return fmt.Appendf(nil, "X'%x'", cell), nil
	case v.ToString() && c.Flags.Has(codec.FlagZerofill):
		text, err := codec.AppendAsText(nil, cell, c)
		return fmt.Appendf(nil, "'%0*s'", int(c.Length), text), err
	case c.Type == codec.TypeBit:
		var n uint64
		for _, b := range cell {
			n = n<<8 | uint64(b)
		}
		return strconv.AppendUint(nil, n, 10), nil
	case c.Type == codec.TypeJSON:
		return carry.AppendJSON(nil, cell), nil
	case c.Type.IsFloat() && (v.Column == nil || v.Column.Charset == ""):
		f, _ := c.Param(cell).Float()
		return operand(strconv.AppendFloat(nil, f, 'e', -1, 64), v), nil
	case c.Type.IsString() && !c.Type.IsDecimal():
		return stringLiteral(cell, c.Collation, v.Whole)
	}
	text, err := codec.AppendAsText(nil, cell, c)
	keyword := "TIMESTAMP"
	switch {
	case c.Type.IsInteger(), c.Type.IsDecimal():
		return operand(text, v), err
	case c.Type.IsFloat(), c.Type.HasDate() && (v.Whole && v.Column != nil && v.Column.Precision == 0 || bytes.Contains(text, []byte("-00"))):
		keyword = "" // a server may reject a typed literal that a column takes
	case c.Type == codec.TypeTime:
		keyword = "TIME"
	case c.Type == codec.TypeDate, c.Type == codec.TypeNewDate:
		keyword = "DATE"
	}
	return fmt.Appendf(nil, "%s'%s'", keyword, text), err
}

func operand(number []byte, v writeplan.Value) []byte {
	if v.Whole {
		return number
	}
	return fmt.Appendf(nil, "(%s)", number)
}

// collationOf returns a collation's character set, and its name if that is known.
func collationOf(id uint16) (codec.Collation, error) {
	// MariaDB numbers its NO PAD collations 1024 above the others, and has 256
	// numbers for each character set's UCA 14 collations.
	const noPad, uca14 = 1024, 2048
	unicode := [...]string{"utf8mb3", "utf8mb4", "ucs2", "utf16", "utf32"}
	switch {
	case id >= uca14 && int(id-uca14)/256 < len(unicode):
		return codec.Collation{Charset: unicode[(id-uca14)/256]}, nil
	case id > codec.CollationUTF8MB40900AICI && id < 512:
		collation, _ := codec.CollationByID(id) // the newest of these have no name here
		return codec.Collation{Charset: "utf8mb4", Name: collation.Name}, nil
	}
	collation, known := codec.CollationByID(id % noPad)
	if !known {
		return collation, codec.Refuse("a value in collation %d must move between shards; convert it to utf8mb4 in the statement", id)
	}
	if id > noPad || id == codec.CollationBinary {
		collation.Name = ""
	}
	return collation, nil
}

func stringLiteral(cell []byte, id uint16, whole bool) ([]byte, error) {
	collation, err := collationOf(id)
	sql := append(append(make([]byte, 0, len(cell)+16), '_'), collation.Charset...)
	if slices.ContainsFunc(cell, func(c byte) bool { return c < ' ' || c > '~' || c == '\'' || c == '\\' }) || len(cell) == 0 {
		sql = hex.AppendEncode(append(sql, " X'"...), cell)
	} else {
		sql = append(append(sql, '\''), cell...)
	}
	if sql = append(sql, '\''); whole || collation.Name == "" {
		return sql, err
	}
	return fmt.Appendf(nil, "(%s COLLATE %s)", sql, collation.Name), err
}

// cellsPerQuery is how many expressions one SELECT evaluates.
const cellsPerQuery = 256

// evaluate puts its value in the place of each open cell, in order.
func evaluate(j *session.Job, rows [][]writeplan.Cell) error {
	var open []*writeplan.Cell
	for _, row := range rows {
		for i := range row {
			if row[i].Open {
				open = append(open, &row[i])
			}
		}
	}
	for batch := range slices.Chunk(open, cellsPerQuery) {
		sql := []byte("SELECT ")
		for i, cell := range batch {
			if i > 0 {
				sql = append(sql, ", "...)
			}
			sql = fmt.Appendf(sql, "%s AS `#%d`", cell.SQL, i)
		}
		err := query(j, writeplan.Query{SQL: append(sql, " LIMIT 1"...)}, func(columns []codec.Column, cells [][]byte) (err error) {
			for i := 0; i < len(batch) && err == nil; i++ {
				batch[i].Open = false
				batch[i].SQL, err = literal(cells[i], &columns[i], batch[i].Value)
			}
			return err
		})
		if codec.ErrorCode(err) == codec.ErBadField { // a server has prepared the statement itself
			return codec.Refuse("a value that must be computed before its row is placed uses the row's other columns; give the value itself")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
