package placement

import (
	"iter"
	"math/bits"
	"strconv"
)

// MaxShards is the most shards that a table can have.
const MaxShards = 1024

const setWords = MaxShards / 64

// Set is an immutable set of shard indexes; the zero Set is empty. Nothing is
// allocated while its members lie in one aligned run of 64, which covers every
// single shard and every set of a table with up to 64 shards.
type Set struct {
	word uint64 // the members from 64*base up, unless wide is set
	base int
	wide *[setWords]uint64
}

// Of returns the set that holds one shard.
func Of(shard int) Set { return Set{word: 1 << (shard & 63), base: shard >> 6} }

// All returns the shards 0 to n-1.
func All(n int) Set { return span(0, n-1) }

// span returns the shards first to last, both included.
func span(first, last int) Set {
	var s Set
	for base := first >> 6; base <= last>>6; base++ {
		lo, hi := max(first-base*64, 0), min(last-base*64, 63)
		s = s.Union(Set{word: (^uint64(0) << lo) & (^uint64(0) >> (63 - hi)), base: base})
	}
	return s
}

func (s Set) at(base int) uint64 {
	switch {
	case s.wide != nil:
		return s.wide[base]
	case base == s.base:
		return s.word
	}
	return 0
}

// Empty reports whether the set has no member.
func (s Set) Empty() bool { return s.word == 0 && s.wide == nil }

// Has reports whether shard is a member.
func (s Set) Has(shard int) bool { return s.at(shard>>6)&(1<<(shard&63)) != 0 }

// Count returns the number of members.
func (s Set) Count() int {
	n := bits.OnesCount64(s.word)
	if s.wide != nil {
		for _, w := range s.wide {
			n += bits.OnesCount64(w)
		}
	}
	return n
}

// Union returns the shards that are in s or in t.
func (s Set) Union(t Set) Set {
	switch {
	case s.Empty():
		return t
	case s.wide == nil && t.wide == nil && s.base == t.base:
		s.word |= t.word
		return s
	case t.wide == nil && t.word&^s.at(t.base) == 0:
		return s
	}
	wide := new([setWords]uint64)
	for i := range wide {
		wide[i] = s.at(i) | t.at(i)
	}
	return Set{wide: wide}
}

// Intersect returns the shards that are in both s and t.
func (s Set) Intersect(t Set) Set {
	switch {
	case s.wide == nil:
		return Set{word: s.word & t.at(s.base), base: s.base}
	case t.wide == nil:
		return Set{word: t.word & s.at(t.base), base: t.base}
	}
	var both Set
	for i := range setWords {
		both = both.Union(Set{word: s.wide[i] & t.wide[i], base: i})
	}
	return both
}

// First returns the lowest member, or -1 if the set is empty.
func (s Set) First() int { return s.Next(-1) }

// Next returns the lowest member above shard, or -1 if there is none.
func (s Set) Next(shard int) int {
	for from := shard + 1; from < MaxShards; from = (from | 63) + 1 {
		if w := s.at(from>>6) >> (from & 63); w != 0 {
			return from + bits.TrailingZeros64(w)
		}
	}
	return -1
}

// Shards iterates over the members in rising order.
func (s Set) Shards() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := s.First(); i >= 0 && yield(i); {
			i = s.Next(i)
		}
	}
}

// String lists the members, as in "0,2,3".
func (s Set) String() string {
	var b []byte
	for i := range s.Shards() {
		if len(b) > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(i), 10)
	}
	return string(b)
}

// Covers reports whether every member of t is one of s.
func (s Set) Covers(t Set) bool { return s.Intersect(t).Count() == t.Count() }
