package placement

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetAgainstList(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	random := func() (s Set, members [MaxShards]bool) {
		for range r.IntN(4) {
			first := r.IntN(pick(r, 64, 130, MaxShards))
			last := min(first+pick(r, 0, 0, 5, 200), MaxShards-1)
			s = s.Union(span(first, last)).Union(Of(first))
			for i := first; i <= last; i++ {
				members[i] = true
			}
		}
		return s, members
	}
	check := func(s Set, member func(int) bool) {
		want := []int{}
		for i := range MaxShards {
			if s.Has(i) != member(i) {
				t.Fatalf("%v: Has(%d) is wrong", s, i)
			}
			if member(i) {
				want = append(want, i)
			}
		}
		if !slices.Equal(slices.Collect(s.Shards()), want) || s.Count() != len(want) || s.Empty() != (len(want) == 0) {
			t.Fatalf("got %v with count %d, want %v", s, s.Count(), want)
		}
	}
	for range 500 {
		a, inA := random()
		b, inB := random()
		check(a.Union(b), func(i int) bool { return inA[i] || inB[i] })
		check(a.Intersect(b), func(i int) bool { return inA[i] && inB[i] })
		check(a, func(i int) bool { return inA[i] })
	}
	check(All(65), func(i int) bool { return i < 65 })
}
