package placement

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/caracal-proxy/caracal/codec"
)

// Charset says how to read the bytes of a string.
type Charset uint8

// The charsets that have a name here. CharsetOf knows more.
const (
	Unknown Charset = iota // not even ASCII bytes can be trusted
	UTF8MB4
	UTF8MB3
	Latin1
	ASCII
	GBK
	Binary
	opaque    // only ASCII is understood, but the server keeps the bytes as they are
	recoded   // only ASCII is understood, and the server changes other bytes
	codePage0 // the first of codePages
)

// codePages are the further charsets in which clients' keys are understood.
var codePages = [...]struct {
	name  string
	table *charmap.Charmap
}{
	{"cp1250", charmap.Windows1250}, {"cp1251", charmap.Windows1251}, {"cp1257", charmap.Windows1257},
	{"cp850", charmap.CodePage850}, {"cp852", charmap.CodePage852}, {"koi8r", charmap.KOI8R},
	{"latin2", charmap.ISO8859_2}, {"latin5", charmap.ISO8859_9}, {"latin7", charmap.ISO8859_13},
}

// CharsetOf returns the charset that MySQL calls name, in lower case.
func CharsetOf(name string) Charset {
	switch name {
	case "utf8mb4":
		return UTF8MB4
	case "utf8mb3", "utf8":
		return UTF8MB3
	case "latin1":
		return Latin1
	case "ascii":
		return ASCII
	case "gbk":
		return GBK
	case "binary":
		return Binary
	case "armscii8", "big5", "cp1256", "cp866", "cp932", "dec8", "eucjpms", "euckr", "gb18030", "gb2312", "geostd8",
		"greek", "hebrew", "hp8", "keybcs2", "koi8u", "macce", "macroman", "tis620", "ujis", "sjis":
		return opaque
	}
	for i, page := range codePages {
		if page.name == name {
			return codePage0 + Charset(i)
		}
	}
	return Unknown
}

// ConnectionCharset returns the charset of the literals and parameters of a
// session with the given character_set_client and character_set_connection.
func ConnectionCharset(client, connection string) Charset {
	from, to := CharsetOf(client), CharsetOf(connection)
	switch {
	case client == connection || from == UTF8MB3 && to.isUTF8():
		return from
	case from == UTF8MB4 && to == UTF8MB3:
		return to
	case from == Unknown || to == Unknown:
		return Unknown
	}
	return recoded
}

func (c Charset) isUTF8() bool { return c == UTF8MB4 || c == UTF8MB3 }

// decode returns b as UTF-8, if it is all valid and understood.
func (c Charset) decode(b []byte) ([]byte, bool) {
	switch {
	case c.isUTF8():
		return b, utf8.Valid(b) && c.holds(b)
	case c == GBK:
		text, err := simplifiedchinese.GBK.NewDecoder().Bytes(b)
		return text, err == nil && isGBK(b) && !bytes.ContainsRune(text, utf8.RuneError)
	case c == Latin1:
		return decodePage(charmap.Windows1252, b)
	case c >= codePage0:
		return decodePage(codePages[c-codePage0].table, b)
	}
	return nil, false
}

func decodePage(page *charmap.Charmap, b []byte) ([]byte, bool) {
	text := make([]byte, 0, 2*len(b))
	for _, c := range b {
		r := page.DecodeByte(c)
		if r == utf8.RuneError {
			if page != charmap.Windows1252 {
				return nil, false
			}
			r = rune(c) // MySQL's latin1 fills the five gaps with control characters
		}
		text = utf8.AppendRune(text, r)
	}
	return text, true
}

// holds reports whether a column of this charset can store the valid UTF-8 text.
func (c Charset) holds(text []byte) bool {
	switch c {
	case UTF8MB4:
		return true
	case UTF8MB3:
		for _, b := range text {
			if b >= 0xF0 {
				return false
			}
		}
		return true
	case Latin1:
		for _, r := range string(text) {
			_, ok := charmap.Windows1252.EncodeRune(r)
			if !ok && (r > 0xFF || charmap.Windows1252.DecodeByte(byte(r)) != utf8.RuneError) {
				return false
			}
		}
		return true
	case GBK:
		b, err := simplifiedchinese.GBK.NewEncoder().Bytes(text)
		return err == nil && isGBK(b)
	default:
		return codec.IsASCII(text)
	}
}

// isGBK reports whether b avoids the codes that later standards added to GBK
// and that MySQL's gbk lacks.
func isGBK(b []byte) bool {
	for i := 0; i < len(b); i++ {
		if b[i] < 0x80 {
			continue
		}
		if b[i] == 0x80 || i+1 == len(b) {
			return false
		}
		code := int(b[i])<<8 | int(b[i+1])
		if code == 0xA2E3 || code == 0xA3A0 || code == 0xA8BF || code >= 0xA989 && code <= 0xA995 || code >= 0xFE50 {
			return false
		}
		i++
	}
	return true
}
