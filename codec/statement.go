package codec

import "encoding/binary"

// PrepareOK starts the reply to COM_STMT_PREPARE. The definitions of the
// parameters follow it, then those of the columns.
type PrepareOK struct {
	Statement uint32
	Columns   uint16
	Params    uint16
	Warnings  uint16
}

// ParsePrepareOK decodes the packet.
func ParsePrepareOK(payload []byte) (p PrepareOK, err error) {
	r := reader{rest: payload}
	r.expect(HeaderOK)
	p.Statement, p.Columns, p.Params = r.u32(), r.u16(), r.u16()
	r.u8()
	p.Warnings = r.u16()
	return p, r.check("reply to COM_STMT_PREPARE")
}

// AppendPrepareOK appends the packet's payload.
func AppendPrepareOK(dst []byte, p PrepareOK) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, HeaderOK), p.Statement)
	dst = binary.LittleEndian.AppendUint16(dst, p.Columns)
	dst = binary.LittleEndian.AppendUint16(dst, p.Params)
	return binary.LittleEndian.AppendUint16(append(dst, 0), p.Warnings)
}

const (
	cursorReadOnly = 0x01 // in EXECUTE's flags; servers know no other kind of cursor
	paramUnsigned  = 0x80 // in the byte after a parameter's type
)

// Execute is COM_STMT_EXECUTE without its parameters.
type Execute struct {
	Statement uint32
	Cursor    bool // the rows are to wait for COM_STMT_FETCH
	// TypesSent says that the packet gave the parameters' types. A statement's
	// first EXECUTE must, if it has any. [AppendExecute] ignores the field.
	TypesSent bool
}

// ParseExecute decodes COM_STMT_EXECUTE into params, which has one element for
// each of the statement's placeholders ([ParseID] tells which statement).
//
// Keep params with the statement: a client may send types only once, and then
// each element's Type and Unsigned stay as they are. Set LongData beforehand on
// those that were sent as long data; their Value is left alone.
func ParseExecute(payload []byte, params []Param) (e Execute, err error) {
	r := reader{rest: payload}
	r.expect(byte(ComStmtExecute))
	e.Statement = r.u32()
	e.Cursor = r.u8()&cursorReadOnly != 0
	r.u32() // the iteration count, always 1
	if len(params) == 0 {
		return e, r.check("COM_STMT_EXECUTE")
	}
	nulls := r.take(uint64(bitmapSize(len(params))))
	var types []byte
	if e.TypesSent = r.u8() != 0; e.TypesSent {
		types = r.take(2 * uint64(len(params)))
	}
	if r.bad {
		return e, malformed("COM_STMT_EXECUTE")
	}
	for i := range params {
		p := &params[i]
		if e.TypesSent {
			p.Type, p.Unsigned = Type(types[2*i]), types[2*i+1]&paramUnsigned != 0
		}
		p.Null = !p.LongData && (bit(nulls, i) || p.Type == TypeNull)
		if p.Null {
			p.Value = nil
		} else if !p.LongData {
			p.Value = r.value(p.Type)
		}
	}
	return e, r.check("COM_STMT_EXECUTE")
}

// AppendExecute appends COM_STMT_EXECUTE's payload, always with types. A
// parameter marked LongData gets no value; clear the mark to send it inline.
func AppendExecute(dst []byte, e Execute, params []Param) []byte {
	dst = append(AppendIDCommand(dst, ComStmtExecute, e.Statement), flag(e.Cursor), 1, 0, 0, 0)
	if len(params) == 0 {
		return dst
	}
	nulls := len(dst)
	dst = append(appendBitmap(dst, len(params)), 1)
	for i := range params {
		dst = append(dst, byte(bindable(params[i].Type)), flag(params[i].Unsigned)*paramUnsigned)
	}
	for i := range params {
		if p := &params[i]; p.Null {
			setBit(dst[nulls:], i)
		} else if !p.LongData {
			dst = appendValue(dst, p.Type, p.Value)
		}
	}
	return dst
}

// bindable replaces the types that occur in rows, but that a server would read
// as strings in an EXECUTE, with types of the same encoding.
func bindable(t Type) Type {
	switch t {
	case TypeYear:
		return TypeShort
	case TypeInt24:
		return TypeLong
	case TypeNewDate:
		return TypeDate
	default:
		return t
	}
}

// LongData is COM_STMT_SEND_LONG_DATA: one more piece of a parameter's value.
type LongData struct {
	Statement uint32
	Param     uint16
	Data      []byte
}

// ParseLongData decodes the command.
func ParseLongData(payload []byte) (d LongData, err error) {
	r := reader{rest: payload}
	r.expect(byte(ComStmtSendLongData))
	d.Statement, d.Param = r.u32(), r.u16()
	d.Data = r.rest
	return d, r.check("COM_STMT_SEND_LONG_DATA")
}

// AppendLongData appends the command's payload.
func AppendLongData(dst []byte, d LongData) []byte {
	dst = AppendIDCommand(dst, ComStmtSendLongData, d.Statement)
	return append(binary.LittleEndian.AppendUint16(dst, d.Param), d.Data...)
}

// Fetch is COM_STMT_FETCH: a request for up to Rows rows of an open cursor.
type Fetch struct {
	Statement uint32
	Rows      uint32
}

// ParseFetch decodes the command.
func ParseFetch(payload []byte) (f Fetch, err error) {
	r := reader{rest: payload}
	r.expect(byte(ComStmtFetch))
	f.Statement, f.Rows = r.u32(), r.u32()
	return f, r.check("COM_STMT_FETCH")
}

// AppendFetch appends the command's payload.
func AppendFetch(dst []byte, f Fetch) []byte {
	return binary.LittleEndian.AppendUint32(AppendIDCommand(dst, ComStmtFetch, f.Statement), f.Rows)
}
