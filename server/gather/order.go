package gather

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/router/gatherplan"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/server/session"
)

const (
	// fewRows are loaded in about the time that it takes to fetch fewer.
	fewRows = 200
	// rowsPerKey is a guess, for choosing among copies that keys already limit.
	rowsPerKey = 4
)

// pending is a copy on its way to the home server.
type pending struct {
	*gatherplan.Copy
	estimate float64 // of its rows
	links    []*gatherplan.Link
	filters  []*gatherplan.Filter
	shards   placement.Set
	load
}

// fetchAll fills the copies, the small ones first, so that their values can limit the others.
func (r *run) fetchAll() error {
	var waiting []*pending
	for _, c := range r.plan.Copies {
		waiting = append(waiting, &pending{Copy: c, links: slices.Clone(c.Links), shards: c.Shards})
	}
	if err := r.estimate(waiting); err != nil {
		return err
	}
	loaded := map[*gatherplan.Copy]int{} // rows
	all, budget, waves := slices.Clone(waiting), r.limit(), 0
	for ; len(waiting) > 0; waves++ {
		if err := r.probe(waiting, loaded); err != nil {
			return err
		}
		var wave []*pending
		wave, waiting = nextWave(waiting)
		if err := r.fetch(wave, &budget); err != nil {
			return err
		}
		for _, p := range wave {
			loaded[p.Copy] = p.rows
		}
	}
	if r.oneMoment && waves > 1 {
		return r.fetchAgain(all)
	}
	return nil
}

// limit is how many bytes the copies may hold.
func (r *run) limit() int { return r.j.Cluster.Config.Databases[r.j.Plan.Database.Name].GatherLimit }

// nextWave takes the copies that have nothing to gain from waiting, or else the smallest.
func nextWave(waiting []*pending) (wave, rest []*pending) {
	smallest := 0
	for i, p := range waiting {
		if len(p.links) == 0 || p.estimate <= fewRows {
			wave = append(wave, p)
		} else {
			rest = append(rest, p)
		}
		if p.estimate < waiting[smallest].estimate {
			smallest = i
		}
	}
	if wave == nil {
		return []*pending{waiting[smallest]}, slices.Delete(rest, smallest, smallest+1)
	}
	return wave, rest
}

// estimate asks one shard how many rows each copy with links would get.
func (r *run) estimate(all []*pending) error {
	var asked []*pending
	var conns []*backend.Conn
	for _, p := range all {
		if len(p.links) == 0 || p.shards.Count() == 0 {
			continue
		}
		shard := p.shards.First()
		step := session.Step{Shard: p.Database.Shards[shard], SQL: p.AppendExplain(nil, shard)}
		if err := r.j.Send(&step); err != nil {
			return err
		}
		asked, conns = append(asked, p), append(conns, step.Conn)
	}
	for i, p := range asked {
		result, err := conns[i].Read(r.j.Task)
		if err != nil {
			return r.j.Unmask(conns[i].Pool().Host(), err)
		}
		p.estimate = estimateOf(result) * float64(p.shards.Count())
	}
	return nil
}

// estimateOf multiplies the rows that the tables of an EXPLAIN's first query yield.
func estimateOf(explained *backend.Result) float64 {
	estimate := 1.0
	for _, row := range explained.Rows {
		if !bytes.Equal(row[0], explained.Rows[0][0]) {
			continue
		}
		rows, share, scans, tests := 1.0, 100.0, false, false
		for i, column := range explained.Columns {
			value, err := strconv.ParseFloat(string(row[i]), 64)
			switch name := string(column.Name); {
			case name == "rows" && err == nil:
				rows = value
			case name == "filtered" && err == nil:
				share = value
			case name == "type":
				scans = string(row[i]) == "ALL" || string(row[i]) == "index"
			case name == "Extra":
				tests = bytes.Contains(row[i], []byte("Using where"))
			}
		}
		if scans && tests && share == 100 { // MariaDB makes no guess without a histogram
			share = 25
		}
		estimate *= math.Max(1, rows*share/100)
	}
	return estimate
}

// probe follows every link whose copies are loaded, if it may gain something.
func (r *run) probe(waiting []*pending, loaded map[*gatherplan.Copy]int) error {
	type question struct {
		*pending
		link *gatherplan.Link
	}
	var questions []question
	for _, p := range waiting {
		p.links = slices.DeleteFunc(p.links, func(l *gatherplan.Link) bool {
			ready := !slices.ContainsFunc(l.Needs, func(c *gatherplan.Copy) bool { _, ok := loaded[c]; return !ok })
			if ready && p.estimate > fewRows {
				questions = append(questions, question{p, l})
			}
			return ready
		})
	}
	answers := map[string]*backend.Result{}
	for _, q := range questions {
		result, known := answers[q.link.Probe]
		if !known {
			var err error
			if result, err = r.ask(q.link.Probe); err != nil {
				return err
			}
			answers[q.link.Probe] = result
		}
		if result == nil {
			continue
		}
		if f := r.filter(q.link, result, q.shards); f != nil {
			r.premises = append(r.premises, premise{q.link, q.shards, f})
			if q.filters, q.shards = append(q.filters, f), f.Shards; f.Keys >= 0 {
				q.estimate = min(q.estimate, float64(f.Keys)*rowsPerKey)
			}
		}
		r.j.Task.Yield()
	}
	return nil
}

// filter makes a link's filter from its probe's result: off the loop, if that has many keys.
func (r *run) filter(link *gatherplan.Link, result *backend.Result, shards placement.Set) (f *gatherplan.Filter) {
	const manyKeys = 1000
	if len(result.Rows) < manyKeys {
		return link.Filter(result.Columns[0], result.Rows, shards)
	}
	r.j.OffLoop(func() { f = link.Filter(result.Columns[0], result.Rows, shards) })
	return f
}
