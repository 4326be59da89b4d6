package scan

import (
	"bytes"
	"slices"
)

// Directive returns the letters after the first mention of prefix in a comment,
// or nil. Comments are no part of Shape, so no plan may depend on the answer.
// It is not for statements that have Rows.
func (st *Statement) Directive(prefix string) []byte {
	for at := 0; ; {
		i := bytes.Index(st.Text[at:], []byte(prefix))
		if i < 0 {
			return nil
		}
		at += i + len(prefix)
		next, _ := slices.BinarySearchFunc(st.Tokens, at-len(prefix), func(t Token, start int) int { return int(t.End) - 1 - start })
		if next == len(st.Tokens) || int(st.Tokens[next].Start) >= at {
			rest := st.Text[at:]
			return rest[:len(rest)-len(bytes.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz"))]
		}
	}
}
