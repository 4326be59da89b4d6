package codec

import (
	"bytes"
	"encoding/binary"
)

// NotFixedDecimals or more in [Column.Decimals] means no fixed number of digits.
const NotFixedDecimals = 31

// columnFixedSize is the size of the fields that follow a definition's names.
const columnFixedSize = 12

// Column is the definition of a result's column or a statement's parameter.
type Column struct {
	Schema   []byte
	Table    []byte // the alias
	OrgTable []byte
	Name     []byte // the alias
	OrgName  []byte

	Collation uint16
	Length    uint32 // the most bytes that the text form takes
	Type      Type
	Flags     ColumnFlag
	Decimals  byte

	Default []byte // only in the reply to COM_FIELD_LIST; nil is NULL
}

// ParseColumn decodes a column definition.
func ParseColumn(payload []byte) (c Column, err error) {
	r := reader{rest: payload}
	r.lenBytes() // the catalog, always "def"
	c.Schema, c.Table, c.OrgTable = r.lenBytes(), r.lenBytes(), r.lenBytes()
	c.Name, c.OrgName = r.lenBytes(), r.lenBytes()
	r.expect(columnFixedSize)
	c.Collation, c.Length = r.u16(), r.u32()
	c.Type, c.Flags, c.Decimals = Type(r.u8()), ColumnFlag(r.u16()), r.u8()
	r.take(2)
	if r.more() {
		c.Default = r.cell()
	}
	return c, r.check("column definition")
}

// Clone returns a copy of c that does not point into a payload.
func (c Column) Clone() Column {
	for _, field := range []*[]byte{&c.Schema, &c.Table, &c.OrgTable, &c.Name, &c.OrgName, &c.Default} {
		*field = bytes.Clone(*field)
	}
	return c
}

// Param pairs a cell of a binary row with c's type, for [Param]'s accessors.
func (c *Column) Param(cell []byte) Param {
	return Param{Type: c.Type, Unsigned: c.Flags.Has(FlagUnsigned), Null: cell == nil, Value: cell}
}

// AppendColumn appends a column definition's payload.
func AppendColumn(dst []byte, c Column) []byte {
	dst = AppendLenBytes(dst, "def")
	for _, name := range [...][]byte{c.Schema, c.Table, c.OrgTable, c.Name, c.OrgName} {
		dst = AppendLenBytes(dst, name)
	}
	dst = binary.LittleEndian.AppendUint16(append(dst, columnFixedSize), c.Collation)
	dst = binary.LittleEndian.AppendUint32(dst, c.Length)
	dst = binary.LittleEndian.AppendUint16(append(dst, byte(c.Type)), uint16(c.Flags))
	return append(dst, c.Decimals, 0, 0)
}

// AppendFieldListColumn appends a definition with its default, as COM_FIELD_LIST needs.
func AppendFieldListColumn(dst []byte, c Column) []byte {
	return appendCell(AppendColumn(dst, c), c.Default)
}

// ColumnSchema returns a definition's schema without decoding the rest. It is
// empty for an expression, and for a payload that is no definition.
func ColumnSchema(payload []byte) []byte {
	r := reader{rest: payload}
	r.lenBytes()
	return r.lenBytes()
}

// AppendColumnInSchema appends a copy of a definition's payload with another
// schema. A definition without a schema is copied unchanged.
func AppendColumnInSchema(dst, payload []byte, schema string) []byte {
	r := reader{rest: payload}
	catalog := r.lenBytes()
	if len(r.lenBytes()) == 0 {
		return append(dst, payload...)
	}
	return append(AppendLenBytes(AppendLenBytes(dst, catalog), schema), r.rest...)
}
