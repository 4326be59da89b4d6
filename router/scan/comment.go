package scan

import "bytes"

// comment reads a comment, a hint or a marker of an executable comment at i.
// It returns i as the end if there is none.
func (l *Lexer) comment(i int) (Kind, int) {
	switch a, b := l.text[i], l.at(i+1); {
	case a == '#', a == '-' && b == '-' && l.mode.Charset.startsComment(l.at(i+2)):
		return End, l.run(i, func(b byte) bool { return b != '\n' && b != 0 })
	case a == '*' && b == '/' && l.executable:
		l.executable = false
		return l.drop(i, i+2, !l.mode.MariaDB)
	case a == '/' && b == '*':
		return l.blockComment(i)
	}
	return End, i
}

func (l *Lexer) blockComment(i int) (Kind, int) {
	forMariaDB := l.at(i+2) == 'M' && l.at(i+3) == '!'
	_, forMycat := mycatBody(l.text[i:])
	switch {
	case l.at(i+2) == '!' && !forMycat:
		return l.executableComment(i, i+3, false)
	case forMariaDB && l.mode.MariaDB:
		return l.executableComment(i, i+4, true)
	}
	n := bytes.Index(l.text[i+2:], []byte("*/"))
	end := i + n + 4
	switch {
	case n < 0:
		return l.fail(i)
	case forMariaDB, forMycat:
		return l.drop(i, end, false)
	case l.text[i+2] == '+' && l.takesHint():
		return Hint, end
	}
	return End, end
}

func (l *Lexer) takesHint() bool {
	prev := Token{Kind: l.prevKind, Start: int32(l.prevStart), End: int32(l.pos)}
	return prev.isAny(l.text, "select", "insert", "replace", "update", "delete")
}

// executableComment opens or skips the comment at start, whose version may begin at i.
func (l *Lexer) executableComment(start, i int, forMariaDB bool) (Kind, int) {
	digits := l.run(i, isDigit) - i
	switch {
	case digits < 5:
		digits = 0
	case digits > 5 && (l.mode.MariaDB || l.mode.Charset.space(l.at(i+6))):
		digits = 6
	default:
		digits = 5
	}
	version := 0
	for _, b := range l.text[i : i+digits] {
		version = version*10 + int(b-'0')
	}
	// MariaDB takes versions from MySQL 5.7 on for syntax that it lacks.
	foreign := l.mode.MariaDB && !forMariaDB && 50700 <= version && version <= 99999
	if version <= l.mode.Version && !foreign {
		l.executable = true
		return l.drop(start, i+digits, false)
	}
	// A dead comment may hold plain comments, one level deep.
	for nested := false; i < len(l.text); i++ {
		switch a, b := l.text[i], l.at(i+1); {
		case a == '/' && b == '*' && !nested, a == '*' && b == '/' && nested:
			nested = !nested
			i++
		case a == '*' && b == '/':
			return l.drop(start, i+2, false)
		}
	}
	return l.fail(start)
}

// drop skips bytes that another server might read otherwise.
func (l *Lexer) drop(start, end int, spaced bool) (Kind, int) {
	if r := l.resolved; r != nil {
		r.keep(l.text[r.from:start])
		r.from, r.spaced = end, r.spaced || spaced
	}
	return End, end
}

// resolved builds a statement's text without the markers of live executable
// comments and without dead ones. They are cut out, not blanked, because that
// is the text after which the server names a column.
type resolved struct {
	text []byte
	from int // where the next piece of the original starts; 0 until the first cut
	// spaced asks for a space before that piece, as MySQL puts one where a live comment ends.
	spaced bool
}

// keep appends a piece, apart from the one before if they would read as one.
func (r *resolved) keep(piece []byte) {
	if len(piece) == 0 {
		return
	}
	if len(r.text) > 0 {
		r.text = append(r.text, separator(r.text[len(r.text)-1], piece[0], r.spaced)...)
	}
	r.text, r.spaced = append(r.text, piece...), false
}

func separator(a, b byte, spaced bool) string {
	in := func(set string, b byte) bool { return bytes.IndexByte([]byte(set), b) >= 0 }
	const space, arithmetic = " \t\r\n", "+-*/%=<>"
	switch {
	case a == '-' && (spaced || !asciiLetters[b] && !in("(+'", b)):
		return "/**/" // a space after two dashes would start a comment
	case spaced && !in(space, a) && !in(space, b):
		return " "
	case in(space+"(),", a), in(space+"),", b), a == '-',
		in(arithmetic, a) && asciiLetters[b],
		in(arithmetic, b) && asciiLetters[a] && lower(a) != 'e':
		return ""
	}
	return " "
}

// Blank reports whether text holds only space and comments. For a client
// without multi-statements, that is all that may follow the semicolon.
func Blank(text []byte, mode Mode) bool {
	l := NewLexer(text, mode)
	return l.Next().Kind == End && l.Err() == nil
}
