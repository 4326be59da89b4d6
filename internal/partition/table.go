package partition

import (
	"math"
	"slices"
	"sort"
)

const slotCount = 1024

// readSlots returns the owner of each slot, given how many each shard has in turn.
func readSlots(p *params) (owners []uint16) {
	sizes := p.ints("slots", 0, slotCount)
	p.needs("slots", len(sizes))
	for shard, size := range sizes[:min(len(sizes), maxShards)] {
		owners = append(owners, slices.Repeat([]uint16{uint16(shard)}, int(size))...)
	}
	if len(owners) != slotCount {
		p.fail("slots", "they add up to %d; give each shard its share of %d, as in [512, 256, 256]", len(owners), slotCount)
	}
	return owners
}

// rangeTable divides all integers into segments, in rising order.
type rangeTable struct{ segments []segment }

// segment gives the keys from first, up to the next segment's, to size shards by their remainder.
type segment struct {
	first       int64
	shard, size int
}

func (t *rangeTable) find(n int64) int {
	return sort.Search(len(t.segments), func(i int) bool { return t.segments[i].first > n }) - 1
}

func (t *rangeTable) shard(n int64) int {
	s := t.segments[t.find(n)]
	return s.shard + int(n%int64(s.size))
}

// readRanges reads lines of [first, last, shard], of which the first that
// matches counts. With groups, a line has the number of its own shards instead.
func readRanges(p *params, fallback int, groups bool) *rangeTable {
	const want = "a list of ranges of three numbers each, such as [[0, 999, 0], [1000, 1999, 1]]"
	type line struct {
		segment
		last int64
	}
	var lines []line
	starts, base := []int64{math.MinInt64}, 0
	for _, item := range required[[]any](p, "ranges", want) {
		cells, _ := item.([]any)
		if len(cells) != 3 {
			p.fail("ranges", "must be %s", want)
			break
		}
		l := line{last: p.within("ranges", cells[1], 0, math.MaxInt64)}
		l.first = p.within("ranges", cells[0], 0, math.MaxInt64)
		if groups {
			l.shard, l.size = base, int(p.within("ranges", cells[2], 1, maxShards))
			base += l.size
		} else {
			l.shard, l.size = int(p.within("ranges", cells[2], 0, maxShards-1)), 1
		}
		lines, starts = append(lines, l), append(starts, l.first, l.last+1) // may wrap to the first start
	}
	slices.Sort(starts)
	t := &rangeTable{}
	for _, first := range slices.Compact(starts) {
		t.segments = append(t.segments, segment{first, fallback, 1})
	}
	for _, l := range slices.Backward(lines) {
		for i := t.find(l.first); i < len(t.segments) && t.segments[i].first <= l.last; i++ {
			t.segments[i].shard, t.segments[i].size = l.shard, l.size
		}
	}
	return t
}
