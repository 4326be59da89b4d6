package scan

import "math"

// Stored returns the tokens of a text that a server keeps, such as a routine's
// body, and whether it could be read: a hidden one is empty. Every executable
// comment counts.
func Stored(text []byte, sqlMode string) (st *Statement, readable bool) {
	mode := Mode{Version: math.MaxInt, MariaDB: true}.WithSQLMode(sqlMode)
	st, lexer := &Statement{Text: text, Mode: mode}, NewLexer(text, mode)
	for t := lexer.Next(); t.Kind != End; t = lexer.Next() {
		st.Tokens = append(st.Tokens, t)
	}
	return st, len(text) > 0 && lexer.Err() == nil
}
