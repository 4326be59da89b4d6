package merging

import (
	"bytes"
	"strings"
	"unicode"
)

// Ranks gives each plain character its place in a collation, from 1, and every
// other byte 0. Plain are those that print in ASCII, but for the question mark,
// which also stands for what the client's charset lacks. In the collations that
// have Ranks, texts of plain characters compare as their ranks do.
type Ranks [256]byte

const digitsAndLetters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"

var (
	byUpperCase = newRanks(` !"#$%&'()*+,-./0123456789:;<=>@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\]^_` + "`{|}~")
	byCode      = newRanks(` !"#$%&'()*+,-./0123456789:;<=>@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\]^_` + "`abcdefghijklmnopqrstuvwxyz{|}~")
	byOldUCA    = newRanks(" `" + `^_-,;:!.'"()[]{}@*/\&#%+<=>|~$` + digitsAndLetters)
	byUCA       = newRanks(` _-,;:!.'"()[]{}@*/\&#%` + "`^+<=>|~$" + digitsAndLetters)
)

// newRanks takes the characters in order. A small letter that is missing ranks as its capital.
func newRanks(order string) *Ranks {
	var r Ranks
	for i, c := range order {
		r[c], r[unicode.ToLower(c)] = byte(i+1), byte(i+1)
	}
	return &r
}

// RanksOf returns those of a collation, or nil.
func RanksOf(collation string) *Ranks {
	if _, known := LookupCollation(collation); !known {
		return nil
	}
	_, variant, _ := strings.Cut(collation, "_")
	switch variant {
	case "bin", "0900_bin":
		return byCode
	case "general_ci", "swedish_ci":
		if collation != "latin1_general_ci" {
			return byUpperCase
		}
	case "unicode_ci", "unicode_520_ci":
		return byOldUCA
	case "0900_ai_ci", "uca1400_ai_ci":
		return byUCA
	}
	return nil
}

// Append appends the ranks of a text, and reports whether it is plain.
func (r *Ranks) Append(dst, text []byte) ([]byte, bool) {
	start := len(dst)
	dst = append(dst, text...)
	ranks := dst[start:]
	for i, c := range ranks {
		ranks[i] = r[c]
	}
	return dst, bytes.IndexByte(ranks, 0) < 0
}
