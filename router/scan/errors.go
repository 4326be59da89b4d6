package scan

import (
	"bytes"
	"math"

	"github.com/caracal-proxy/caracal/codec"
)

// Limits of one statement.
const (
	MaxDepth  = 10_000         // open brackets
	MaxTokens = 1 << 22        // tokens, and also rows; a folded row has no tokens
	MaxParams = math.MaxUint16 // the protocol's own limit
	maxName   = 64 << 10       // bytes of a token that is no literal
	maxBytes  = 1 << 30        // the largest max_allowed_packet
)

const quotedInError = 80 // bytes of the statement that a syntax error shows

// syntaxError words error 1064 as MySQL does.
func syntaxError(text []byte, at int) *codec.Error {
	near := text[at:]
	if len(near) > quotedInError {
		n := quotedInError
		for n > quotedInError-3 && near[n]&0xc0 == 0x80 { // not inside a UTF-8 character
			n--
		}
		near = near[:n]
	}
	return codec.Errorf(codec.ErParse, "You have an error in your SQL syntax; check the manual that corresponds "+
		"to your MySQL server version for the right syntax to use near '%s' at line %d",
		near, 1+bytes.Count(text[:at], []byte{'\n'}))
}

// SyntaxError returns error 1064 for token i, or for the statement's end if there is no such token.
func (st *Statement) SyntaxError(i int) *codec.Error {
	if i >= len(st.Tokens) {
		return syntaxError(st.Text, len(st.Text))
	}
	return syntaxError(st.Text, int(st.Tokens[i].Start))
}

func tooLarge(limit int, what string) *codec.Error {
	return codec.Refuse("the statement has more than %d %s; split it into smaller statements", limit, what)
}
