package write

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/session"
)

// tally adds up replies to what one server would have answered.
type tally struct {
	affected, insertID uint64
	// first and second are the numbers that lead the info text: records and
	// duplicates of an INSERT, matched and changed rows of an UPDATE.
	first, second uint64
}

// numbered is a warning, and the row of the client's statement that it belongs to.
type numbered struct {
	row int
	session.Warning
}

var digits = regexp.MustCompile(`\d+`)

// add counts a reply. It reads the info text by position, as its words depend on lc_messages.
func (t *tally) add(ok codec.OK) {
	t.affected += ok.AffectedRows
	t.insertID = cmp.Or(ok.InsertID, t.insertID)
	if n := digits.FindAll(ok.Info, 2); len(n) == 2 {
		t.first, t.second = t.first+codec.Uint(n[0]), t.second+codec.Uint(n[1])
	}
}

// warn adds the replies' warnings to the statement's, in the order of their rows.
func warn(j *session.Job, replies []reply, place func(r *reply) []numbered) {
	var all []numbered
	said := map[string]int{}
	for _, w := range j.Warnings.List {
		if saidOnce(j, w.Code) {
			said[w.Message]++
		}
	}
	for i := range replies {
		r, repeats := &replies[i], map[string]int{}
		if r.warnings.Count == 0 {
			continue
		}
		j.Warnings.Count += r.warnings.Count - len(r.warnings.List)
		for _, w := range place(r) {
			if saidOnce(j, w.Code) {
				// A prepared statement had the warnings about its text when it was prepared.
				if repeats[w.Message]++; repeats[w.Message] <= said[w.Message] || j.Binary && aboutText(w.Code) {
					continue
				}
				if said[w.Message]++; w.Code != codec.ErBadNull {
					w.row = -1
				}
			}
			all = append(all, w)
		}
	}
	slices.SortStableFunc(all, func(a, b numbered) int { return cmp.Compare(a.row, b.row) })
	for _, w := range all {
		j.Warnings.Add(w.Warning)
	}
}

// saidOnce reports whether a server gives a warning for the statement, and not for each row.
func saidOnce(j *session.Job, code uint16) bool {
	return AboutStatement(code) || code == codec.ErBadNull && !j.Mode.MariaDB && j.Plan.Analysis.Tree.Rows != nil
}

// AboutStatement reports whether a warning is never about one row.
func AboutStatement(code uint16) bool { return aboutText(code) || code == codec.ErNoDefaultForField }

// dropAboutText removes, from a given one on, the warnings about a text of our own making.
func dropAboutText(d *session.Diagnostics, from int) {
	kept := slices.DeleteFunc(d.List[from:], func(w session.Warning) bool { return aboutText(w.Code) })
	d.Count -= len(d.List) - from - len(kept)
	d.List = d.List[:from+len(kept)]
}

func aboutText(code uint16) bool { return code == codec.ErDeprecated || code == codec.ErDeprecatedAlt }

// dropRepeats leaves one of the warnings that shards give once each about a constant
// of a WHERE, which a server converts once for the statement.
func dropRepeats(j *session.Job, replies []reply) {
	if !slices.ContainsFunc(replies, func(r reply) bool { return r.warnings.Count > 0 }) {
		return
	}
	constants := map[string]bool{}
	for _, block := range j.Plan.Analysis.Blocks {
		for i := block.Query.Clauses.Where.From; i < block.Query.Clauses.Where.To; i++ {
			if t := j.Statement.Tokens[i]; t.Kind == scan.String || t.Kind == scan.Param {
				j.Binding.Forget()
				constants[string(j.Binding.Value([]scan.Token{t}).AppendText(nil))] = true
			}
		}
	}
	repeated := map[session.Warning]bool{} // on one shard, so given for each row
	for _, r := range replies {
		said := map[session.Warning]bool{}
		for _, w := range r.warnings.List {
			repeated[w], said[w] = repeated[w] || said[w], true
		}
	}
	said := map[session.Warning]bool{}
	for i := range replies {
		d := &replies[i].warnings
		kept := slices.DeleteFunc(d.List, func(w session.Warning) bool {
			m, again := quotedValue.FindStringSubmatch(w.Message), said[w]
			said[w] = true
			return again && !repeated[w] && m != nil && constants[m[1]]
		})
		d.Count, d.List = d.Count-len(d.List)+len(kept), kept
	}
}

var quotedValue = regexp.MustCompile(`(?s)^[^']*'(.*?)'(?:$| for )`)

// asTheyCome leaves a reply's warnings in the order of the shards.
func asTheyCome(r *reply) []numbered {
	list := make([]numbered, len(r.warnings.List))
	for i, w := range r.warnings.List {
		list[i].Warning = w
	}
	return list
}

const (
	insertInfo = "Records: %d  Duplicates: %d  Warnings: %d"
	updateInfo = "Rows matched: %d  Changed: %d  Warnings: %d"
)

// answer commits the statement and reports it, with an info text if format is not empty.
func (t *tally) answer(j *session.Job, format string) error {
	if err := j.Settle(); err != nil {
		return err
	}
	ok := codec.OK{AffectedRows: t.affected, InsertID: t.insertID}
	if format != "" {
		ok.Info = fmt.Appendf(nil, format, t.first, t.second, j.Warnings.Count)
	}
	j.OK(ok)
	return nil
}

// outcome is the tally of an INSERT or REPLACE.
type outcome struct {
	tally
	// generatedID is the first generated id that a row was inserted with.
	generatedID uint64
}

// addInserted counts a reply. For a single row a server sends no info text.
func (o *outcome) addInserted(ok codec.OK, ignore bool) {
	switch o.add(ok); {
	case len(ok.Info) > 0:
	case ignore:
		o.second += 1 - min(ok.AffectedRows, 1)
	default:
		o.second += max(ok.AffectedRows, 1) - 1
	}
}

// merge adds the outcome of later rows.
func (o *outcome) merge(later outcome) {
	o.affected, o.first, o.second = o.affected+later.affected, o.first+later.first, o.second+later.second
	o.insertID, o.generatedID = cmp.Or(later.insertID, o.insertID), cmp.Or(o.generatedID, later.generatedID)
}

// report is answer for an INSERT or REPLACE of one row or of many.
func (o *outcome) report(j *session.Job, many bool) error {
	o.insertID = cmp.Or(o.generatedID, o.insertID)
	format := ""
	if many {
		format = insertInfo
	}
	err := o.answer(j, format)
	if err == nil && (o.generatedID != 0 || j.Plan.SetsLastInsertID && j.Plan.Analysis.Tree.Set != nil && o.insertID != 0) {
		j.Values.LastInsertID = o.insertID
	}
	return err
}

var atRow = regexp.MustCompile(` at row (\d+)(?: is [\w .]+(?:'.'\.)?)?$`)

// Renumber puts the client's row number into a message. original maps a shard's
// rows to the client's, both from 0. It returns the client's row, or -1.
func Renumber(message string, original func(row int) int) (string, int) {
	m := atRow.FindStringSubmatchIndex(message)
	if m == nil {
		return message, -1
	}
	row := original(max(int(codec.Uint([]byte(message[m[2]:m[3]])))-1, 0))
	return message[:m[2]] + strconv.Itoa(row+1) + message[m[3]:], row
}

func renumberError(err error, original func(row int) int) error {
	e, ok := errors.AsType[*codec.Error](err)
	if !ok {
		return err
	}
	if message, row := Renumber(e.Message, original); row >= 0 {
		return &codec.Error{Code: e.Code, State: e.State, Message: message}
	}
	return err
}

// renumberAll renumbers a reply's warnings. One that names no row counts as the last one's that does.
func renumberAll(r *reply, original func(row int) int) []numbered {
	list, at := make([]numbered, len(r.warnings.List)), original(0)
	for i, w := range r.warnings.List {
		message, row := Renumber(w.Message, original)
		w.Message, at = message, max(at, row)
		list[i] = numbered{at, w}
	}
	return list
}
