package fanout

import (
	"bytes"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/server/session"
)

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
		f.combine(groups[group])
	}
	return nil
}

// combine adds up one statement's warnings from several shards. One that every
// shard gives equally often is about the statement, unless it shows itself to be
// about rows, so one server would give it as often as one shard does.
func (f *Fan) combine(shards []*session.Diagnostics) {
	total := f.j.Warnings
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
			if counts[w] != n || i == 0 && f.aboutRows(w) {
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

// aboutRows reports whether a warning comes from rows, as one does that quotes a
// value which the statement does not have.
func (f *Fan) aboutRows(w session.Warning) bool {
	_, rest, quotes := strings.Cut(w.Message, " value: '")
	end := strings.LastIndexByte(rest, '\'')
	if !quotes || end < 0 || w.Code != codec.ErTruncatedWrongValue && w.Code != codec.ErWrongValueForType || f.j.Plan.ReadsVariables != nil {
		return w.Code == codec.ErDivisionByZero // it reads the same for every row that causes it
	}
	value, text := rest[:end], string(f.j.Statement.Original)
	return !strings.Contains(text, "'"+value) && !strings.Contains(text, `"`+value) &&
		!slices.ContainsFunc(f.j.Binding.Params, func(p codec.Param) bool { return bytes.HasPrefix(p.Value, []byte(value)) })
}
