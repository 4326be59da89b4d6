package fanout

import (
	"slices"

	"github.com/caracal-proxy/caracal/server/session"
)

// erDivisionByZero reads the same for every row that causes it.
const erDivisionByZero = 1365

// end notes that a read's reply is over, and fetches its warnings if they are still there.
func (f *Fan) end(l *lane, r *read) error {
	if r.state = ended; l.conn.Outcome().Warnings == 0 || r.group == Silent {
		return nil
	}
	if f.warned, r.cleared = true, l.conn.Pending() > 0 || l.sealed; r.cleared {
		return nil
	}
	return f.collect(r)
}

func (f *Fan) collect(r *read) error {
	all := f.j.Warnings
	defer func() { f.j.Warnings = all }()
	f.j.Warnings = &r.warnings
	return f.j.Collect(r.step.Conn)
}

// again runs a read once more, for the warnings that the next one cleared.
func (f *Fan) again(r *read) error {
	if err := f.j.Send(&r.step); err != nil {
		return err
	}
	if err := r.step.Conn.Skip(f.j.Task); err != nil {
		return f.j.Unmask(r.step.Shard.Host, err)
	}
	return f.collect(r)
}

// report gives the job the warnings of the reads that have ended.
func (f *Fan) report() error {
	if !f.warned {
		return nil
	}
	groups := map[int][]*session.Diagnostics{}
	var order []int
	for i := range f.reads {
		r := &f.reads[i]
		if r.cleared {
			if err := f.again(r); err != nil {
				return err
			}
		}
		if !slices.Contains(order, r.group) {
			order = append(order, r.group)
		}
		if r.state == ended {
			groups[r.group] = append(groups[r.group], &r.warnings)
		}
	}
	for _, group := range order {
		combine(f.j.Warnings, groups[group])
	}
	return nil
}

// combine adds up one statement's warnings from several shards. One that every
// shard gives equally often is about the statement and not about its rows, so
// one server would give it as often as one shard does.
func combine(total *session.Diagnostics, shards []*session.Diagnostics) {
	var common map[session.Warning]int
	for i, d := range shards {
		counts := map[session.Warning]int{}
		for _, w := range d.List {
			counts[w]++
		}
		if i == 0 {
			common = counts
		}
		for w, n := range common {
			if counts[w] != n || w.Code == erDivisionByZero {
				delete(common, w)
			}
		}
	}
	for i, d := range shards {
		for _, w := range d.List {
			if i == 0 || common[w] == 0 {
				total.Add(w)
			}
		}
		total.Count += d.Count - len(d.List)
	}
}
