package partition

import (
	"slices"
	"strings"
	"unicode/utf16"
)

// Date is a year, month, day, hour, minute and second. A field may overflow into the one before it.
type Date [6]int64

// fieldLetters are the letters of Java's SimpleDateFormat for the fields of a Date.
const fieldLetters = "yMdHms"

var unixEpoch = Date{1970, 1, 1}

// format is a SimpleDateFormat pattern.
type format []formatPart

type formatPart struct {
	literal uint16
	field   int // in a Date
	letters int // 0 for a literal
}

func readFormat(p *params) (f format) {
	pattern := "yyyy-MM-dd"
	if p.has("format") {
		pattern = required[string](p, "format", `a pattern such as "yyyy-MM-dd HH:mm:ss"`)
	}
	quoted := false
	for text := utf16.Encode([]rune(pattern)); len(text) > 0; {
		u, n := text[0], 1
		switch {
		case u == '\'' && len(text) > 1 && text[1] == '\'':
			f, n = append(f, formatPart{literal: u}), 2
		case u == '\'':
			quoted = !quoted
		case quoted || u|0x20-'a' >= 26:
			f = append(f, formatPart{literal: u})
		default:
			for n < len(text) && text[n] == u {
				n++
			}
			field := strings.IndexRune(fieldLetters, rune(u))
			if field < 0 || u == 'y' && n < 3 || u == 'M' && n > 2 {
				p.fail("format", "%q is not supported in a date pattern; use yyyy, MM, dd, HH, mm and ss", strings.Repeat(string(rune(u)), n))
				return nil
			}
			f = append(f, formatPart{field: field, letters: n})
		}
		text = text[n:]
	}
	if quoted || !slices.ContainsFunc(f, func(part formatPart) bool { return part.letters > 0 }) {
		p.fail("format", `%q is no date pattern; write it like "yyyy-MM-dd"`, pattern)
	}
	return f
}

// maxField keeps a date's milliseconds within 64 bits.
const maxField = 99_999_999

// parse reads the start of text as leniently as Java does.
func (f format) parse(text []uint16) (d Date, ok bool) {
	d = unixEpoch
	for i, part := range f {
		if part.letters == 0 {
			if len(text) == 0 || text[0] != part.literal {
				return d, false
			}
			text = text[1:]
			continue
		}
		end := len(text)
		if i+1 < len(f) && f[i+1].letters > 0 {
			if end = part.letters; end > len(text) {
				return d, false
			}
		}
		start := 0
		for start < end && (text[start] == ' ' || text[start] == '\t') {
			start++
		}
		stop := start
		for stop < end && (digit(text[stop]) >= 0 || stop == start && text[stop] == '-') {
			stop++
		}
		n, ok := integer(text[start:stop])
		if !ok || n > maxField || n < -maxField {
			return d, false
		}
		d[part.field], text = n, text[stop:]
	}
	return d, true
}

// precision returns how many fields of a Date the format has, from the year
// on. It returns 0 if one is left out between them.
func (f format) precision() int {
	var has [len(fieldLetters)]bool
	for _, part := range f {
		has[part.field] = has[part.field] || part.letters > 0
	}
	n := slices.Index(has[:], false)
	switch {
	case n < 0:
		return len(has)
	case slices.Contains(has[n:], true):
		return 0
	}
	return n
}
