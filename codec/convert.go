package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
)

const (
	floatDigits = 6  // the significant digits that servers print of a FLOAT
	plainDigits = 15 // beyond this many places from the point, they print an exponent
)

// AppendAsText appends a binary cell of column c, which must not be NULL, as
// the text protocol would have sent it. Note that the text of a FLOAT has only
// six digits, so converting it back may give another value.
func AppendAsText(dst, cell []byte, c *Column) ([]byte, error) {
	p, start := c.Param(cell), len(dst)
	var ok bool
	switch {
	case c.Type.IsInteger():
		var v uint64
		if v, ok = p.bits(); p.Unsigned {
			dst = strconv.AppendUint(dst, v, 10)
		} else {
			dst = strconv.AppendInt(dst, int64(v), 10)
		}
	case c.Type.IsFloat():
		var v float64
		v, ok = p.Float()
		dst = appendFloat(dst, v, c)
	case c.Type.HasDate():
		var d DateTime
		if d, ok = p.DateTime(); c.Type == TypeDate || c.Type == TypeNewDate {
			dst = d.AppendDate(dst)
		} else {
			dst = d.AppendFormat(dst, int(c.Decimals))
		}
	case c.Type == TypeTime:
		var t Time
		t, ok = p.Time()
		dst = t.AppendFormat(dst, int(c.Decimals))
	default:
		return append(dst, cell...), nil
	}
	if !ok {
		return dst[:start], malformed("binary value")
	}
	if c.Flags.Has(FlagZerofill) && (c.Type.IsInteger() || c.Type.IsFloat()) {
		dst = zerofill(dst, start, int(min(c.Length, math.MaxUint8)))
	}
	return dst, nil
}

func appendFloat(dst []byte, v float64, c *Column) []byte {
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return append(dst, '0') // servers hold neither, and print both so
	case c.Decimals < NotFixedDecimals:
		return appendFixed(dst, v, int(c.Decimals))
	case c.Type == TypeFloat:
		return appendGeneral(dst, v, floatDigits-1)
	default:
		return appendGeneral(dst, v, -1)
	}
}

// appendFixed prints decimals digits after the point. Where fewer identify v,
// the rest are zeros, not its exact binary expansion.
func appendFixed(dst []byte, v float64, decimals int) []byte {
	start := len(dst)
	dst = strconv.AppendFloat(dst, v, 'f', -1, 64)
	_, fraction, hasPoint := bytes.Cut(dst[start:], []byte{'.'})
	if len(fraction) > decimals {
		return strconv.AppendFloat(dst[:start], v, 'f', decimals, 64)
	}
	if !hasPoint && decimals > 0 {
		dst = append(dst, '.')
	}
	return appendZeros(dst, decimals-len(fraction))
}

// appendGeneral prints v with precision digits after the first (-1 for as many
// as identify it), without trailing zeros, in the notation that servers choose.
func appendGeneral(dst []byte, v float64, precision int) []byte {
	if math.Signbit(v) {
		dst = append(dst, '-')
	}
	var scratch [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], math.Abs(v), 'e', precision, 64), []byte{'e'})
	exponent, _ := digits(power[1:], 3)
	if power[0] == '-' {
		exponent = -exponent
	}
	first, rest := mantissa[0], bytes.TrimRight(mantissa[min(2, len(mantissa)):], "0")
	switch {
	case exponent >= 0 && exponent < len(rest):
		dst = append(append(dst, first), rest[:exponent]...)
		return append(append(dst, '.'), rest[exponent:]...)
	case exponent >= 0 && exponent < plainDigits:
		return appendZeros(append(append(dst, first), rest...), exponent-len(rest))
	case exponent < 0 && exponent >= -plainDigits:
		dst = appendZeros(append(dst, '0', '.'), -exponent-1)
		return append(append(dst, first), rest...)
	}
	if dst = append(dst, first); len(rest) > 0 {
		dst = append(append(dst, '.'), rest...)
	}
	return strconv.AppendInt(append(dst, 'e'), int64(exponent), 10)
}

// AppendAsBinary appends a text cell of column c, which must not be NULL, as a
// cell of a binary row. An empty string and a zero date or time append nothing:
// give a dst that is not nil, or the cell will read as NULL.
func AppendAsBinary(dst, cell []byte, c *Column) ([]byte, error) {
	start := len(dst)
	var ok bool
	switch {
	case c.Type.IsInteger() || c.Type.IsFloat():
		var bits uint64
		bits, ok = numberBits(cell, c)
		var packed [8]byte
		binary.LittleEndian.PutUint64(packed[:], bits)
		dst = append(dst, packed[:c.Type.width()]...)
	case c.Type.HasDate():
		var d DateTime
		d, ok = ParseDateTime(cell)
		dst = d.AppendPacked(dst)
	case c.Type == TypeTime:
		var t Time
		t, ok = ParseTime(cell)
		dst = t.AppendPacked(dst)
	default:
		return append(dst, cell...), nil
	}
	if !ok {
		return dst[:start], malformed("text value")
	}
	return dst, nil
}

// numberBits parses a number into the bits that the binary protocol sends.
func numberBits(text []byte, c *Column) (uint64, bool) {
	size := 8 * c.Type.width()
	switch {
	case c.Type == TypeFloat:
		v, err := strconv.ParseFloat(string(text), size)
		return uint64(math.Float32bits(float32(v))), err == nil
	case c.Type == TypeDouble:
		v, err := strconv.ParseFloat(string(text), size)
		return math.Float64bits(v), err == nil
	case c.Flags.Has(FlagUnsigned):
		v, err := strconv.ParseUint(string(text), 10, size)
		return v, err == nil
	default:
		v, err := strconv.ParseInt(string(text), 10, size)
		return uint64(v), err == nil
	}
}
