package load

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/caracal-proxy/caracal/codec"
)

// value is a field of a line, without its quotes and escapes.
type value struct {
	text []byte
	null bool
}

// line is what the reader found for one row. It is valid until the next is read.
type line struct {
	values []value // may be fewer than were asked for
	excess bool    // more followed them
}

// reader cuts a file into lines and fields exactly as a server does, oddities
// included. It holds one chunk of the file and one line.
type reader struct {
	format
	// source returns the file's next bytes, or io.EOF. They are copied.
	source  func() ([]byte, error)
	maxLine int
	// notable marks the bytes that may be more than themselves.
	notable [256]bool

	in     []byte // what is unread of buffer
	buffer []byte
	err    error // why source has no more
	text   []byte
	values []value
	ended  bool // the line's end has been passed
}

func newReader(f format, maxLine int, source func() ([]byte, error)) *reader {
	r := &reader{format: f, source: source, maxLine: maxLine}
	for b := range r.notable {
		starts := func(s []byte) bool { return len(s) > 0 && int(s[0]) == b }
		r.notable[b] = b >= utf8.RuneSelf || b == f.quote || b == f.escape || starts(f.fieldEnd) || starts(f.lineEnd)
	}
	return r
}

// has reports whether n more bytes are there, and waits for them if need be.
func (r *reader) has(n int) bool { return len(r.in) >= n || r.fill(n) }

func (r *reader) fill(n int) bool {
	for len(r.in) < n && r.err == nil {
		var chunk []byte
		if chunk, r.err = r.source(); r.err == nil {
			r.buffer = append(append(r.buffer[:0], r.in...), chunk...)
			r.in = r.buffer
		}
	}
	return len(r.in) >= n
}

// accept passes a separator if it comes next.
func (r *reader) accept(separator []byte) bool {
	if len(separator) == 0 || !r.has(len(separator)) || r.in[0] != separator[0] || !bytes.HasPrefix(r.in, separator) {
		return false
	}
	r.in = r.in[len(separator):]
	return true
}

func (r *reader) acceptByte(b int) bool {
	if !r.has(1) || int(r.in[0]) != b {
		return false
	}
	r.in = r.in[1:]
	return true
}

// width returns the length of the next character; see charset.width.
func (r *reader) width() int {
	r.has(longestCharacter)
	return r.charset.width(r.in)
}

// read returns the next line, with at most the given number of values, or io.EOF.
func (r *reader) read(fields int) (line, error) {
	for ; r.skip > 0 && len(r.lineEnd) > 0 && r.has(1); r.skip-- {
		r.finishLine()
	}
	for ; r.skipRows > 0; r.skipRows-- {
		if _, err := r.row(fields); err != nil {
			return line{}, err
		}
	}
	return r.row(fields)
}

func (r *reader) row(fields int) (line, error) {
	for len(r.lineStart) > 0 && !r.accept(r.lineStart) && r.has(1) {
		r.in = r.in[1:]
	}
	r.text, r.values, r.ended = r.text[:0], r.values[:0], false
	for len(r.values) < fields && !r.ended && r.has(1) {
		v, err := r.field()
		if err != nil {
			return line{}, err
		}
		r.values = append(r.values, v)
	}
	l := line{values: r.values, excess: !r.ended && r.finishLine()}
	if r.err != nil && (len(l.values) == 0 || !errors.Is(r.err, io.EOF)) {
		return line{}, r.err
	}
	return l, nil
}

// finishLine passes the rest of a line, in which quotes mean nothing. It reports
// whether there was any; a server overlooks one that ends with the file.
func (r *reader) finishLine() (excess bool) {
	for len(r.lineEnd) > 0 && r.has(1) {
		switch {
		case r.acceptByte(r.escape):
			if r.has(1) {
				r.in = r.in[1:]
			}
		case r.accept(r.lineEnd):
			return excess
		default:
			n := max(r.width(), 1)
			r.in = r.in[n:]
		}
		excess = true
	}
	return false
}

// field reads a value and the separator after it.
func (r *reader) field() (value, error) {
	start, quoted, escapedN := len(r.text), r.acceptByte(r.quote), false
	if quoted {
		r.text = append(r.text, byte(r.quote)) // it stays if the file ends before its partner
	}
	end := func(enclosed bool) (value, error) {
		text := r.text[start:]
		if enclosed {
			text = text[1:]
		}
		return value{text, escapedN && len(text) == 1 || !enclosed && r.quote != absent && string(text) == "NULL"}, nil
	}
	for r.has(1) {
		n := 0
		for n < len(r.in) && !r.notable[r.in[n]] {
			n++
		}
		if r.take(n); len(r.text) > r.maxLine {
			return value{}, codec.Errorf(codec.ErNetPacketTooLarge,
				"Got a row bigger than %d bytes; check ENCLOSED BY and LINES TERMINATED BY, or raise server.max_packet", r.maxLine)
		}
		switch {
		case len(r.in) == 0:
		case int(r.in[0]) == r.escape && r.has(2) && (r.escape != r.quote || int(r.in[1]) == r.escape):
			r.in = r.in[1:]
			if n := r.width(); n > 1 {
				r.take(n)
				break
			}
			escapedN = escapedN || r.in[0] == 'N'
			r.text, r.in = append(r.text, unescape(r.in[0])), r.in[1:]
		case int(r.in[0]) == r.escape && !r.has(2) && r.escape != r.quote:
			r.take(1)
		case !quoted && r.endsField():
			return end(false)
		case quoted && r.acceptByte(r.quote):
			if !r.acceptByte(r.quote) && (!r.has(1) || r.endsField()) {
				return end(true)
			}
			r.text = append(r.text, byte(r.quote))
		default:
			if n = r.width(); n == 0 {
				return value{}, invalidText(r.charset, r.text[start:])
			}
			r.take(n)
		}
	}
	return end(false)
}

func (r *reader) take(n int) { r.text, r.in = append(r.text, r.in[:n]...), r.in[n:] }

func (r *reader) endsField() bool {
	r.ended = r.accept(r.lineEnd)
	return r.ended || r.accept(r.fieldEnd)
}

func unescape(b byte) byte {
	switch b {
	case '0':
		return 0
	case 'b':
		return '\b'
	case 'n':
		return '\n'
	case 'r':
		return '\r'
	case 't':
		return '\t'
	case 'Z':
		return 0x1a
	}
	return b
}

func invalidText(c charset, before []byte) error {
	return &codec.Error{Code: codec.ErInvalidCharacterString, State: "HY000", Message: "Invalid " + c.name + " character string: '" + string(bytes.ToValidUTF8(before[:min(len(before), 64)], []byte("?"))) + "'"}
}
