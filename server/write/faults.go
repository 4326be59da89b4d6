package write

import (
	"bytes"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/router/syntax"
	"github.com/caracal-proxy/caracal/server/session"
)

// searchedRows is how far ahead the row of a duplicate is looked for.
const searchedRows = 256

func indexIn(rows []router.Placed) func(int) int {
	return func(n int) int { return rows[min(n, len(rows)-1)].Index }
}

// numberWarnings gives a shard's warnings the client's row numbers. That of a
// duplicate has none, so its place among the others is taken from the next row
// that has the value it quotes.
func (in *insertion) numberWarnings(r *reply, rows []router.Placed) []numbered {
	list, at := renumberAll(r, indexIn(rows)), 0
	for i, w := range list {
		for at < len(rows)-1 && rows[at].Index < w.row {
			at++
		}
		if quoted := strings.SplitN(w.Message, "'", 3); w.Code == codec.ErDupEntry && len(quoted) == 3 && len(in.rows) > 1 {
			value, _, _ := strings.Cut(quoted[1], "-")
			at += max(0, slices.IndexFunc(rows[at:min(at+searchedRows, len(rows))], func(p router.Placed) bool {
				text := in.Statement.Rows[p.Index]
				return hasWord(in.Statement.Text[text.Start:text.End], []byte(value))
			}))
			list[i].row, at = rows[at].Index, min(at+1, len(rows)-1)
		}
	}
	return list
}

// hasWord reports whether word stands in a row's text, and not as part of a longer one.
func hasWord(row, word []byte) bool {
	apart := func(c byte) bool { return strings.IndexByte("(),'\" \t\n-", c) >= 0 }
	for at := 1; len(word) > 0; at++ {
		i := bytes.Index(row[min(at, len(row)-1):len(row)-1], word)
		if i < 0 {
			break
		}
		if at += i; apart(row[at-1]) && apart(row[at+len(word)]) {
			return true
		}
	}
	return false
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
			failure = renumberError(failed[0].err, indexIn(parts[failed[0].shard]))
			later = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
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

// retryLoneRow inserts a row that failed only because its shard got no other.
// Outside strict mode, NULL in a NOT NULL column is an error in a statement of
// one row, and a warning in one of several, as it is under IGNORE. What else
// IGNORE would let pass is an error again.
func (in *insertion) retryLoneRow(r *reply, row []router.Placed) error {
	st := &in.Statement
	if in.tree.Verb != syntax.Insert || st.Token(1).Kind == scan.Hint || st.IsAny(1, "low_priority", "high_priority", "delayed") {
		return nil
	}
	step := in.step(r.shard, row)
	step.SQL = slices.Insert(step.SQL, int(st.Tokens[0].End), []byte(" IGNORE")...)
	*r = reply{shard: r.shard}
	if err := r.exec(in.Job, &step); err != nil {
		return err
	}
	for _, w := range r.warnings.List {
		if slices.Contains([]uint16{codec.ErDupEntry, codec.ErRowIsReferenced, codec.ErNoReferencedRow, erCheckViolated, erConstraintFailed}, w.Code) {
			r.err = codec.Errorf(w.Code, "%s", w.Message)
		}
	}
	return nil
}

// followKey moves the row to which an upsert has just given a new shard key.
func (in *insertion) followKey(r *reply) error {
	table := in.plan.Table
	r.conn.Taint() // it has a variable of ours
	if i := slices.IndexFunc(r.warnings.List, func(w session.Warning) bool {
		return w.Code == erDeprecated && strings.Contains(w.Message, "user variables")
	}); i >= 0 {
		r.warnings.List, r.warnings.Count = slices.Delete(r.warnings.List, i, i+1), r.warnings.Count-1
	}
	if r.AffectedRows != 2 { // which is the count of a row that changed
		return nil
	}
	key, err := newKey(in.Job, table, r.shard)
	if err != nil {
		return err
	}
	shards, err := placeKeys(in.Job, table, [][]byte{key})
	switch {
	case err != nil || shards[0] == r.shard:
		return err
	case shards[0] == unknown:
		return errOrphan(in.Job, table)
	case checksForeignKeys(in.Job) && len(table.ForeignKeys)+len(table.ReferencedBy) > 0:
		return codec.Refuse("ON DUPLICATE KEY UPDATE moves a row of %s, which has foreign keys; change the shard key with UPDATE", table.Name)
	}
	err = move(in.Job, table, slices.Concat([]byte(in.Mode.QuoteName(table.Key.Name)+" <=> "), key), r.shard, shards[0])
	if in.tree.Ignore && codec.ErrorCode(err) == codec.ErDupEntry {
		return codec.Refuse("IGNORE cannot skip a row of %s whose new shard key is taken; change the key with UPDATE IGNORE", table.Name)
	}
	return err
}
