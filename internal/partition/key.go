package partition

import (
	"math"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Key is the text of a key as Java holds it, in UTF-16 code units. Short text
// lies in the value itself, so that making and passing one allocates nothing.
type Key struct {
	short [128]uint16
	n     int
	long  []uint16
}

// KeyOf returns the key with the given UTF-8 text.
func KeyOf(text []byte) (k Key) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if k.n+2 > len(k.short) {
			return Key{long: append(append([]uint16(nil), k.short[:k.n]...), utf16.Encode([]rune(string(text)))...)}
		}
		k.n, text = len(utf16.AppendRune(k.short[:k.n], r)), text[size:]
	}
	return k
}

func (k *Key) units() []uint16 {
	if k.long != nil {
		return k.long
	}
	return k.short[:k.n]
}

func appendUTF8(dst []byte, units []uint16) []byte {
	for i := 0; i < len(units); i++ {
		r := rune(units[i])
		if utf16.IsSurrogate(r) { // KeyOf makes only whole pairs
			i++
			r = utf16.DecodeRune(r, rune(units[i]))
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// digit returns the value of a decimal digit of any script, or -1.
func digit(u uint16) int {
	if u-'0' <= 9 {
		return int(u - '0')
	}
	for _, run := range unicode.Nd.R16 {
		if u < run.Lo {
			break
		} else if u <= run.Hi {
			return int(u-run.Lo) % 10
		}
	}
	return -1
}

// digits returns integer text without its sign.
func digits(text []uint16) (rest []uint16, neg, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text, neg = text[1:], text[0] == '-'
	}
	for _, u := range text {
		if digit(u) < 0 {
			return nil, false, false
		}
	}
	return text, neg, len(text) > 0
}

// integer reads text as Java's Long.parseLong does.
func integer(text []uint16) (n int64, ok bool) {
	text, neg, ok := digits(text)
	for _, u := range text { // counts downward, where there is room for one more
		d := int64(digit(u))
		if n < (math.MinInt64+d)/10 {
			return 0, false
		}
		n = n*10 - d
	}
	if neg {
		return n, ok
	}
	return -n, ok && n != math.MinInt64
}

// integer32 reads text as Java's Integer.parseInt does.
func integer32(text []uint16) (int64, bool) {
	n, ok := integer(text)
	return n, ok && n == int64(int32(n))
}

// ParseInt32 reads text as Mycat reads the keys and indexes of a map file.
func ParseInt32(text string) (int64, bool) { return integer32(utf16.Encode([]rune(text))) }
