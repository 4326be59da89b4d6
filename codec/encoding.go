package codec

import (
	"bytes"
	"encoding/binary"
)

// nullCell stands for NULL where a length is expected.
const nullCell = 0xFB

// AppendLenInt appends a length-encoded integer.
func AppendLenInt(dst []byte, v uint64) []byte {
	switch {
	case v < 0xFB:
		return append(dst, byte(v))
	case v < 1<<16:
		return append(dst, 0xFC, byte(v), byte(v>>8))
	case v < 1<<24:
		return append(dst, 0xFD, byte(v), byte(v>>8), byte(v>>16))
	default:
		return binary.LittleEndian.AppendUint64(append(dst, 0xFE), v)
	}
}

// AppendLenBytes appends s behind its length.
func AppendLenBytes[S string | []byte](dst []byte, s S) []byte {
	return append(AppendLenInt(dst, uint64(len(s))), s...)
}

func appendTerminated(dst []byte, s string) []byte { return append(append(dst, s...), 0) }

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// reader takes fields off the front of a payload. A read past the end sets bad
// and gives zero, as do all later ones, so that a parser checks once.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) fail() { r.rest, r.bad = nil, true }

func (r *reader) more() bool { return len(r.rest) > 0 }

// check returns an error naming what, if a read has failed.
func (r *reader) check(what string) error {
	if r.bad {
		return malformed(what)
	}
	return nil
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// expect reads one byte, which must be want.
func (r *reader) expect(want byte) {
	if r.u8() != want {
		r.fail()
	}
}

func (r *reader) u8() byte {
	if len(r.rest) == 0 {
		r.bad = true
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

func (r *reader) u16() uint16 { return uint16(r.fixed(2)) }

func (r *reader) u32() uint32 { return uint32(r.fixed(4)) }

// fixed reads a little-endian integer of n bytes.
func (r *reader) fixed(n uint64) (v uint64) {
	for i, b := range r.take(n) {
		v |= uint64(b) << (8 * i)
	}
	return v
}

func (r *reader) lenInt() uint64 {
	switch first := r.u8(); first {
	case 0xFC:
		return r.fixed(2)
	case 0xFD:
		return r.fixed(3)
	case 0xFE:
		return r.fixed(8)
	case nullCell, 0xFF:
		r.fail()
		return 0
	default:
		return uint64(first)
	}
}

func (r *reader) lenBytes() []byte { return r.take(r.lenInt()) }

// cell reads a length-encoded string, or NULL as nil.
func (r *reader) cell() []byte {
	if r.more() && r.rest[0] == nullCell {
		r.rest = r.rest[1:]
		return nil
	}
	return r.lenBytes()
}

// value reads a binary-protocol value of type t.
func (r *reader) value(t Type) []byte {
	if width := t.width(); width >= 0 {
		return r.take(uint64(width))
	}
	return r.lenBytes()
}

// terminated reads up to a zero byte. The end of the payload also ends the
// string, because some peers leave the last terminator out.
func (r *reader) terminated() []byte {
	s, rest, _ := bytes.Cut(r.rest, []byte{0})
	r.rest = rest
	return s
}
