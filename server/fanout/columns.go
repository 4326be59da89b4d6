package fanout

import (
	"encoding/binary"

	"github.com/caracal-proxy/caracal/codec"
)

// integerWidths are the bytes that integers take in a binary row.
var integerWidths = map[codec.Type]int{
	codec.TypeTiny: 1, codec.TypeShort: 2, codec.TypeYear: 2, codec.TypeInt24: 4, codec.TypeLong: 4, codec.TypeLongLong: 8,
}

// match checks that a read's rows can stand under the columns of its group's
// first read. The type of an expression depends on whether a shard's plan puts
// it in a temporary table, so there integers may differ in width, and strings in kind.
func (f *Fan) match(r, model *read) error {
	if len(r.columns) != len(model.columns) {
		return mismatch(r, model, "the number of columns")
	}
	const meaning = codec.FlagUnsigned | codec.FlagZerofill
	for i := range r.columns {
		a, b := &r.columns[i], &model.columns[i]
		computed := len(a.OrgTable) == 0 || len(b.OrgTable) == 0
		switch {
		case a.Type == b.Type && (computed || a.Decimals == b.Decimals && a.Flags&meaning == b.Flags&meaning):
		case computed && isText(a.Type) && isText(b.Type):
		case computed && a.Type.IsInteger() && b.Type.IsInteger():
			if r.step.Prepared && r.recast == nil {
				r.recast = &recaster{from: r.columns, to: model.columns}
			}
		default:
			return mismatch(r, model, "the type of column '"+string(a.Name)+"'")
		}
	}
	return nil
}

func isText(t codec.Type) bool { return t.IsString() && !t.IsDecimal() }

func mismatch(r, model *read, what string) error {
	a, b := model.step.Shard, r.step.Shard
	return codec.Errorf(codec.ErTableDefChanged, "Shards %s/%s and %s/%s disagree on %s; make their tables alike, and retry",
		a.Host, a.Database, b.Host, b.Database, what)
}

// recaster gives the integers in binary rows other widths.
type recaster struct {
	from, to         []codec.Column
	cells            [][]byte
	integers, result []byte
}

func (c *recaster) row(row []byte) (_ []byte, err error) {
	if c.cells, err = codec.SplitBinaryRow(c.cells, row, c.from); err != nil {
		return nil, err
	}
	c.integers = c.integers[:0]
	for i, cell := range c.cells {
		if cell == nil || !c.from[i].Type.IsInteger() {
			continue
		}
		value := c.from[i].Param(cell)
		bits, natural := value.Uint()
		if !natural {
			signed, _ := value.Int()
			bits = uint64(signed)
		}
		start := len(c.integers)
		c.integers = binary.LittleEndian.AppendUint64(c.integers, bits)
		c.cells[i] = c.integers[start : start+integerWidths[c.to[i].Type]]
	}
	c.result = codec.AppendBinaryRow(c.result[:0], c.cells, c.to)
	return c.result, nil
}
