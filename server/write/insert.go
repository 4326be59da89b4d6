package write

import (
	"slices"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/syntax"
	"github.com/caracal-proxy/caracal/server/session"
)

const (
	// rowsPerTurn is how many rows are looked at before the loop gets a turn.
	rowsPerTurn = 2048
	// bytesPerRound is how much of a long INSERT's text goes out at a time.
	bytesPerRound = 1 << 20
)

// insertion is an INSERT or REPLACE of values, on its way to the shards.
type insertion struct {
	*session.Job
	plan *router.Insert
	tree *syntax.Tree
	rows []row
	tally
	generated []int // the rows that were given an id
}

// row is a row of an insertion.
type row struct {
	router.Placed
	shard    int // -1 while it is not known
	explicit uint64
	generate bool
}

func runInsert(j *session.Job) error {
	in := &insertion{Job: j, plan: j.Plan.Insert, tree: j.Plan.Analysis.Tree}
	if err := in.run(); err != nil {
		return err
	}
	id, err := in.firstGenerated()
	if err != nil {
		return err
	}
	if id != 0 {
		in.insertID = id
	}
	format := insertInfo
	if in.first = uint64(len(in.rows)); len(in.rows) == 1 {
		format = ""
	}
	if err = in.answer(j, format); err == nil && (id != 0 || j.Plan.SetsLastInsertID && in.insertID != 0) {
		j.Values.LastInsertID = in.insertID
	}
	return err
}

func (in *insertion) run() error {
	table := in.plan.Table
	in.rows = make([]row, in.plan.Len(&in.Binding))
	if len(in.rows) > 1 || table.Placer == nil {
		in.Atomic(true)
		if err := in.FixClock(); err != nil {
			return err
		}
	}
	if err := in.place(); err != nil {
		return err
	}
	for rows := in.rows; len(rows) > 0; {
		n := in.round(rows)
		if err := in.send(rows[:n]); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// place gives every row its id and its shard.
func (in *insertion) place() error {
	table := in.plan.Table
	for i := range in.rows {
		in.pace(i)
		r := in.plan.Row(&in.Binding, i)
		if r.IDFrom == router.Expression || r.KeyFrom == router.Expression && r.Shard < 0 {
			return codec.Refuse("The key of table %s is an expression; give a constant", table.Name)
		}
		in.rows[i] = row{Placed: router.Placed{Index: i}, shard: r.Shard, explicit: r.ID, generate: r.IDFrom == router.Generate}
	}
	if in.plan.AutoIncrement != nil {
		if err := in.generate(); err != nil {
			return err
		}
	}
	if table.Kind == catalog.Global {
		return nil
	}
	var open []*row
	var keys [][]byte
	for i := range in.rows {
		r := &in.rows[i]
		if r.ID != 0 && table.Key == in.plan.AutoIncrement && table.Placer != nil {
			r.shard, _ = table.Placer.Write(placement.Uint(r.ID))
		}
		if r.shard < 0 {
			open, keys = append(open, r), append(keys, in.plan.AppendKey(nil, &in.Binding, i, 0))
		}
	}
	if open == nil {
		return nil
	}
	if table.Placer != nil {
		return codec.Refuse("The key of table %s needs converting; give it in the column's own form", table.Name)
	}
	shards, err := findParents(in.Job, table, keys)
	if err != nil {
		return err
	}
	for i, r := range open {
		if r.shard = shards[i]; r.shard < 0 {
			return errOrphan(table)
		}
	}
	return nil
}

func (in *insertion) pace(i int) {
	if i%rowsPerTurn == rowsPerTurn-1 {
		in.Task.Yield()
	}
}

// round returns how many of the rows to send together.
func (in *insertion) round(rows []row) int {
	if len(rows) == 1 {
		return 1
	}
	text := in.Statement.Rows[rows[0].Index:]
	n, _ := slices.BinarySearchFunc(rows, text[0].Start+bytesPerRound, func(r row, end int32) int {
		return int(in.Statement.Rows[r.Index].Start - end)
	})
	return max(1, min(n, 8*rowsPerTurn))
}

// shares are the rows that each shard gets.
type shares map[int][]router.Placed

// try sends rows to their shards.
func (in *insertion) try(rows []row) (shares, []reply, error) {
	global, parts := in.plan.Table.Kind == catalog.Global, shares{}
	var shards []int
	for _, r := range rows {
		shard := max(r.shard, 0)
		if parts[shard] == nil {
			shards = append(shards, shard)
		}
		parts[shard] = append(parts[shard], r.Placed)
	}
	if global {
		first, err := onCopies(in.Job, func(shard int) (session.Step, error) { return in.step(shard, parts[0]), nil })
		return parts, []reply{first}, err
	}
	slices.Sort(shards)
	replies, err := fanOut(in.Job, shards, func(shard int) (session.Step, error) { return in.step(shard, parts[shard]), nil })
	return parts, replies, err
}

// step returns the statement for a shard's rows. Each would have to be prepared
// anew, so parameters become literals unless they are long.
func (in *insertion) step(shard int, rows []router.Placed) session.Step {
	b := &in.Binding
	b.Inline = !in.Binary || !slices.ContainsFunc(b.Params, func(p codec.Param) bool { return len(p.Value) > 16<<10 })
	in.SQL = in.plan.AppendSQL(in.SQL[:0], b, shard, rows)
	return session.Step{
		Shard: in.Shards()[shard], SQL: in.SQL, Prepared: !b.Inline, Used: b.Used, InDatabase: in.Plan.NeedsDatabase, Writes: true,
	}
}

// send inserts rows, and counts them.
func (in *insertion) send(rows []row) error {
	parts, replies, err := in.try(rows)
	if err != nil {
		return err
	}
	if firstError(replies) != nil {
		return in.firstFailure(rows, parts, replies)
	}
	last := max(rows[len(rows)-1].shard, 0)
	id := in.insertID
	for _, r := range replies {
		if in.add(r.OK); len(r.Info) == 0 {
			in.second += in.duplicates(r.AffectedRows)
		}
		if r.InsertID != 0 && (r.shard == last || id == 0) {
			id = r.InsertID // a server reports the last row's
		}
	}
	in.insertID = id
	in.warn(in.Job, replies, func(r *reply) []numbered { return in.numberWarnings(parts[r.shard], r.warnings.List) })
	return nil
}

// duplicates is what the info text would say of one row, for which a server sends none.
func (in *insertion) duplicates(affected uint64) uint64 {
	if in.tree.Ignore {
		return 1 - min(affected, 1)
	}
	return max(affected, 1) - 1
}

// numberWarnings gives a shard's warnings the client's row numbers.
func (in *insertion) numberWarnings(rows []router.Placed, warnings []session.Warning) []numbered {
	list, at := make([]numbered, len(warnings)), 0
	for i, w := range warnings {
		var row int
		if w.Message, row = renumber(w.Message, indexIn(rows)); row >= 0 {
			at = row
		}
		list[i] = numbered{indexIn(rows)(at), w}
		if row < 0 && w.Code == codec.ErDupEntry {
			at++
		}
	}
	return list
}

func indexIn(rows []router.Placed) func(int) int {
	return func(n int) int { return rows[min(n, len(rows)-1)].Index }
}

// firstFailure returns the error that one server would have met first. Few
// errors name their row. But a shard that failed has undone its share, so the
// rows of those shards can be tried again, by halves, until only one fails.
func (in *insertion) firstFailure(rows []row, parts shares, replies []reply) error {
	var failure error
	var later []row
	for {
		failed := slices.DeleteFunc(replies, func(r reply) bool { return r.err == nil })
		if len(failed) > 0 {
			e := *session.AsError(failed[0].err)
			e.Message, _ = renumber(e.Message, indexIn(parts[failed[0].shard]))
			failure, later = &e, slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
				return !slices.ContainsFunc(failed, func(f reply) bool { return f.shard == r.shard })
			})
		}
		if len(failed) == 1 || len(later) == 0 {
			return failure
		}
		half := (len(later) + 1) / 2
		rows, later = later[:half], later[half:]
		var err error
		if parts, replies, err = in.try(rows); err != nil {
			return err
		}
	}
}
