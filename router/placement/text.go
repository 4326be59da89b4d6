package placement

import (
	"strconv"
	"unicode/utf8"

	"github.com/caracal-proxy/caracal/codec"
)

// text returns a string constant as a key's text. It fails for a character that
// the column cannot hold, which a server rejects or turns into a question mark.
func (t *keyType) text(v Value) ([]byte, bool) {
	switch {
	case !v.isString() || v.charset == Unknown:
		return nil, false
	case codec.IsASCII(v.text):
		return v.text, true
	case t.class == classBinary:
		return v.text, v.charset != recoded
	}
	from := v.charset
	if from == Binary {
		from = t.charset
	}
	text, ok := from.decode(v.text)
	return text, ok && (from == t.charset || t.charset.holds(text))
}

// assignedText cuts a string or an integer to the column's length, as a server
// does outside strict mode.
func (t *keyType) assignedText(v Value) ([]byte, bool) {
	if v.kind == kindInteger {
		var digits []byte
		if v.neg {
			digits = append(digits, '-')
		}
		v = String(strconv.AppendUint(digits, v.bits, 10), ASCII)
	}
	text, ok := t.text(v)
	switch {
	case !ok || int64(len(text)) <= t.length:
		return text, ok
	case t.class == classBinary:
		return text[:t.length], true
	case t.inBytes:
		return nil, false
	}
	end := 0
	for n := int64(0); n < t.length && end < len(text); n++ {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end], true
}
