package scan

import "strings"

// Charset is a family of client character sets that split into tokens alike.
type Charset uint8

// The families.
const (
	UTF8   Charset = iota // and every set in which bytes above 127 are only letters
	Latin1                // byte 0xA0 is a space
	GBK                   // and gb18030; here and below, a character can end in \ or `
	Big5
	SJIS // and cp932
)

// CharsetByName returns the family of a value of character_set_client. It
// reports false for a set in which statements cannot be read safely.
func CharsetByName(name string) (Charset, bool) {
	switch strings.ToLower(name) {
	case "utf8mb4", "utf8mb3", "utf8", "ascii", "binary", "euckr", "gb2312", "ujis", "eucjpms":
		return UTF8, true
	case "latin1":
		return Latin1, true
	case "gbk", "gb18030":
		return GBK, true
	case "big5":
		return Big5, true
	case "sjis", "cp932":
		return SJIS, true
	}
	return UTF8, false
}

// doubleByte reports whether a character's second byte can look like punctuation.
func (c Charset) doubleByte() bool { return c >= GBK }

// pair reports whether text[i:] starts with a two-byte character of a doubleByte set.
func (c Charset) pair(text []byte, i int) bool {
	if text[i] < 0x81 || i+1 >= len(text) {
		return false
	}
	lead, trail := text[i], text[i+1]
	low := 0x40 <= trail && trail <= 0x7e
	switch c {
	case GBK:
		return lead <= 0xfe && (low || 0x80 <= trail && trail <= 0xfe)
	case Big5:
		return 0xa1 <= lead && lead <= 0xf9 && (low || 0xa1 <= trail && trail <= 0xfe)
	case SJIS:
		return (lead <= 0x9f || 0xe0 <= lead && lead <= 0xfc) && (low || 0x80 <= trail && trail <= 0xfc)
	default:
		return false
	}
}

func (c Charset) space(b byte) bool {
	return b == ' ' || '\t' <= b && b <= '\r' || b == 0xa0 && c == Latin1
}

// startsComment reports whether b after two dashes makes them a comment.
func (c Charset) startsComment(b byte) bool { return b < ' ' || b == 0x7f || c.space(b) }

// letter reports whether b can be part of an unquoted name.
func (c Charset) letter(b byte) bool {
	return asciiLetters[b] || b >= 0x80 && !c.space(b)
}

var asciiLetters = func() (table [256]bool) {
	for _, b := range "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$" {
		table[b] = true
	}
	return table
}()

func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func isHexDigit(b byte) bool { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'f' }
func isBit(b byte) bool      { return b == '0' || b == '1' }
func isQuote(b byte) bool    { return b == '\'' || b == '"' || b == '`' }
