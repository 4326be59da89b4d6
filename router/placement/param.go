package placement

import "github.com/caracal-proxy/caracal/codec"

// FromParam returns the value of a bound parameter, or of a cell in a binary
// row. The charset is that of its text: ConnectionCharset's for a parameter.
func FromParam(p codec.Param, charset Charset) Value {
	switch {
	case p.LongData:
		return Value{}
	case p.Null:
		return Null()
	}
	if u, ok := p.Uint(); ok {
		return Uint(u)
	}
	if i, ok := p.Int(); ok {
		return Int(i)
	}
	if f, ok := p.Float(); ok {
		return Float(f)
	}
	// A longer date carries a time zone offset.
	if t, ok := p.DateTime(); ok && len(p.Value) <= 11 {
		d := date{t.Year, t.Month, t.Day, t.Hour, t.Minute, t.Second, t.Microsecond}
		if !d.inRange() {
			return Value{}
		}
		return Value{kind: kindTemporal, bits: d.ordinal()}
	}
	switch p.Type {
	case codec.TypeDecimal, codec.TypeNewDecimal:
		if v := Number(p.Value); v.kind != kindFloat {
			return v
		}
	case codec.TypeVarchar, codec.TypeVarString, codec.TypeString:
		return String(p.Value, charset)
	case codec.TypeTinyBlob, codec.TypeBlob, codec.TypeMediumBlob, codec.TypeLongBlob:
		// Servers differ on whether a text column takes these as bytes or as text.
		return String(p.Value, opaque)
	}
	return Value{}
}
