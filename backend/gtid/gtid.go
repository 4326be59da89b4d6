// Package gtid reads the sets of transactions that MySQL and MariaDB report.
//
// A transaction is a number within a source. On MySQL the source is a server's
// UUID, with its tag if it has one. On MariaDB it is a replication domain, and
// a position there stands for every number up to its own.
package gtid

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Set holds sorted ranges that do not touch, by source. It is not changed once made.
type Set map[string][]span

type span struct{ first, last uint64 }

// Parse reads MySQL's "uuid:1-5:7,uuid:tag:1" or MariaDB's "0-1-100,1-2-5".
func Parse(text string) (Set, error) {
	set := Set{}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r <= ' ' }) {
		if !set.add(strings.ToLower(item)) {
			return nil, fmt.Errorf("%.80q is not a set of GTIDs", item)
		}
	}
	for source, spans := range set {
		set[source] = merged(spans)
	}
	return set, nil
}

func (s Set) add(item string) bool {
	uuid, rest, mysql := strings.Cut(item, ":")
	if !mysql {
		parts := strings.Split(item, "-")
		return len(parts) == 3 && s.addSpan(parts[0], "0", parts[2])
	}
	source := uuid
	for part := range strings.SplitSeq(rest, ":") {
		first, last, _ := strings.Cut(part, "-")
		if part != "" && part[0] > '9' {
			source = uuid + ":" + part
		} else if !s.addSpan(source, first, cmp.Or(last, first)) {
			return false
		}
	}
	return true
}

func (s Set) addSpan(source, first, last string) bool {
	a, errFirst := strconv.ParseUint(first, 10, 64)
	b, errLast := strconv.ParseUint(last, 10, 64)
	s[source] = append(s[source], span{a, b})
	return errFirst == nil && errLast == nil && a <= b
}

func merged(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	out := spans[:1]
	for _, next := range spans[1:] {
		if last := &out[len(out)-1]; next.first <= last.last || next.first-1 == last.last {
			last.last = max(last.last, next.last)
		} else {
			out = append(out, next)
		}
	}
	return out
}

// Contains reports whether s has every transaction of other.
func (s Set) Contains(other Set) bool {
	for source, wanted := range other {
		have := s[source]
		for _, w := range wanted {
			for len(have) > 0 && have[0].last < w.first {
				have = have[1:]
			}
			if len(have) == 0 || have[0].first > w.first || have[0].last < w.last {
				return false
			}
		}
	}
	return true
}

// Through returns the number up to which s has all of a source's transactions.
// What lies behind a gap does not count: parallel appliers leave those for a moment.
func (s Set) Through(source string) uint64 {
	if spans := s[source]; len(spans) > 0 && spans[0].first <= 1 {
		return spans[0].last
	}
	return 0
}

// Number returns the last transaction in a server's report of a commit, and
// whether the report is about the given source alone. It does not allocate.
func Number(report []byte, source string) (n uint64, ok bool) {
	if len(report) < len(source)+2 || string(report[:len(source)]) != source {
		return 0, false
	}
	for i, b := range report[len(source):] {
		switch {
		case b == ':' || b == '-':
			n = 0
		case i > 0 && '0' <= b && b <= '9':
			n = 10*n + uint64(b-'0')
		default:
			return 0, false
		}
	}
	return n, n > 0
}
