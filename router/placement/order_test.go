package placement

import "testing"

// TestOrder checks that every answer of every kind of rule follows a table's own list of shards.
func TestOrder(t *testing.T) {
	order := []int{70, 2, 5}
	for _, rule := range []Rule{{Type: "mod"}, {Type: "hash"}, {Type: "range", Bounds: []Value{Int(50), Int(100)}}, gappedRule} {
		p := mustPlace(t, rule, bigint, len(order))
		q := p.On(order)
		if p.Same(q) || !q.Same(p.On(order)) || p.KeepsOrder() != q.KeepsOrder() || q.All().String() != "2,5,70" {
			t.Errorf("%s: the order is not followed, or changes the rule", rule.Type)
		}
		for n := int64(-5); n < 300; n++ {
			v := Int(n)
			want, _ := p.Write(v)
			if want != NoShard {
				want = order[want]
			}
			written, _ := q.Write(v)
			if stored, _ := q.Stored(v); written != want || stored != want {
				t.Fatalf("%s: %d is written to %d and stored on %d, want %d", rule.Type, n, written, stored, want)
			}
			for _, read := range []Set{q.Equal(v), q.In([]Value{v, Int(7)}), q.Range(Closed(v), Closed(Int(n+2))), q.Range(End{}, Closed(v))} {
				if want != NoShard && !read.Has(want) || !q.All().Covers(read) {
					t.Fatalf("%s: %d is on shard %d, and read from %v", rule.Type, n, want, read)
				}
			}
		}
	}
}
