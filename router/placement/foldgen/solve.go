package main

import (
	"log"
	"slices"
	"unicode"
)

// A symbol is a character, or above those, one weight of one collation.
type symbol = rune

const firstWeight = unicode.MaxRune + 1

// solver finds a mapping from characters to strings under which each measured
// text and its weights become the same. Texts with equal weights in any of the
// collations then map to the same string. It works by eliminating symbols, and
// where it has to lose a distinction it only ever makes more strings equal.
type solver struct {
	ids     map[weight]symbol
	defined map[symbol][]symbol // eliminated symbols, and what each stands for
	pending []equation          // those with several symbols on both sides
}

type weight struct {
	collation int
	bytes     string
}

type equation struct{ left, right []symbol }

func newSolver() *solver {
	return &solver{ids: map[weight]symbol{}, defined: map[symbol][]symbol{' ': nil}}
}

// weights splits a weight string into symbols.
func (s *solver) weights(collation int, b []byte, uca bool) []symbol {
	var symbols []symbol
	for len(b) > 0 {
		n := len(b)
		if uca && b[0] == 0xFB {
			n = min(n, 4) // a computed weight has two units
		} else if uca {
			n = 2
		}
		w := weight{collation, string(b[:n])}
		if _, ok := s.ids[w]; !ok {
			s.ids[w] = firstWeight + symbol(len(s.ids))
		}
		symbols, b = append(symbols, s.ids[w]), b[n:]
	}
	return symbols
}

func (s *solver) expand(dst, symbols []symbol) []symbol {
	for _, x := range symbols {
		if parts, ok := s.defined[x]; ok {
			dst = s.expand(dst, parts)
		} else {
			dst = append(dst, x)
		}
	}
	return dst
}

// simplify expands both sides and removes what they start or end with alike.
func (s *solver) simplify(e equation) (left, right []symbol) {
	left, right = s.expand(nil, e.left), s.expand(nil, e.right)
	for len(left) > 0 && len(right) > 0 && left[0] == right[0] {
		left, right = left[1:], right[1:]
	}
	for len(left) > 0 && len(right) > 0 && left[len(left)-1] == right[len(right)-1] {
		left, right = left[:len(left)-1], right[:len(right)-1]
	}
	return left, right
}

func (s *solver) add(left, right []symbol) {
	left, right = s.simplify(equation{left, right})
	if len(left) > len(right) {
		left, right = right, left
	}
	switch {
	case len(left) == 0:
		for _, x := range right {
			s.defined[x] = nil
		}
	case len(right) == 1: // the lower symbol names both
		s.defined[max(left[0], right[0])] = []symbol{min(left[0], right[0])}
	case len(left) == 1 && !slices.Contains(right, left[0]):
		s.defined[left[0]] = right
	default:
		s.pending = append(s.pending, equation{left, right})
	}
}

// force settles pending equations that no definition solves. Those are about
// order: Thai and its kin write some vowels before the consonant that they sort
// after. Dropping the symbol that most equations have loses the least.
func (s *solver) force() {
	count := map[symbol]int{}
	worst := s.pending[0].right[0]
	for _, e := range s.pending {
		for _, x := range slices.Concat(e.left, e.right) {
			if count[x]++; count[x] > count[worst] {
				worst = x
			}
		}
	}
	log.Printf("dropping %#U", worst)
	s.defined[worst] = nil
}

// solve returns what each character folds to.
func (s *solver) solve() []string {
	for len(s.pending) > 0 {
		before, pending := len(s.defined), s.pending
		s.pending = nil
		for _, e := range pending {
			s.add(e.left, e.right)
		}
		if len(s.defined) == before && len(s.pending) > 0 {
			s.force()
		}
	}
	folded := make([]string, firstWeight)
	for r := range symbol(firstWeight) {
		// A weight that no character has alone has no name, and is left out.
		folded[r] = string(slices.DeleteFunc(s.expand(nil, []symbol{r}), func(x symbol) bool { return x >= firstWeight }))
	}
	return folded
}
