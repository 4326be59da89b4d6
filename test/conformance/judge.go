package conformance

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/wire"
)

// Verdict says how a proxy's answer compares with the reference's.
type Verdict int

// The verdicts, from best to worst.
const (
	Same    Verdict = iota
	Refused         // error 1235 where the reference succeeds
	Error           // another error, a hang or a dropped connection
	Columns         // the same rows under another column name or type, which is wrong too
	Wrong           // another answer, or a refusal that changed data
)

func (v Verdict) String() string {
	return [...]string{"same", "refused", "error", "wrong columns", "wrong"}[v]
}

// Outcome is a verdict, with the statement that earned it and what differed.
type Outcome struct {
	Verdict Verdict
	SQL     string
	Detail  string
}

func (o Outcome) String() string {
	return strings.TrimSpace(fmt.Sprintf("%v: %.1000s\n%s", o.Verdict, strings.Join(strings.Fields(o.SQL), " "), o.Detail))
}

const (
	tolerance = 1e-9 // relative, for floating-point sums, whose order of addition is free
	shownRows = 8
)

var inexact = regexp.MustCompile(`(?i)\b(SUM|AVG|STD\w*|VAR_\w+|VARIANCE)\(`)

// Judge compares the results of a statement that succeeded on both sides.
func Judge(step Step, got, want []wire.Result) Outcome {
	if len(got) != len(want) {
		return Outcome{Wrong, step.SQL, fmt.Sprintf("%d results, want %d", len(got), len(want))}
	}
	worst := Outcome{SQL: step.SQL}
	for i := range got {
		if verdict, detail := judgeResult(step, got[i], want[i]); verdict > worst.Verdict {
			worst.Verdict, worst.Detail = verdict, detail
		}
	}
	return worst
}

func judgeResult(step Step, got, want wire.Result) (Verdict, string) {
	if len(got.Columns) != len(want.Columns) {
		return Wrong, fmt.Sprintf("columns %q, want %q", got.Names(), want.Names())
	}
	if want.Columns == nil && got.AffectedRows != want.AffectedRows {
		return Wrong, fmt.Sprintf("%d affected rows, want %d", got.AffectedRows, want.AffectedRows)
	}
	if step.AnyWidth {
		widen(&got, &want)
	}
	loose := make(looseColumns, len(want.Columns))
	sums := !step.Prepared && inexact.MatchString(step.SQL)
	for i := range loose {
		loose[i] = sums && want.Columns[i].Type.IsFloat()
	}
	if detail := loose.diff(got, want, step.Ordered); detail != "" {
		return Wrong, detail
	}
	for i, have := range got.Columns {
		if need := want.Columns[i]; !bytes.Equal(have.Name, need.Name) || have.Type != need.Type {
			return Columns, fmt.Sprintf("same rows, but column %d is %q of type %d, want %q of type %d",
				i+1, have.Name, have.Type, need.Name, need.Type)
		}
	}
	return Same, ""
}

// widen gives one type to each computed integer or BLOB whose width differs.
func widen(got, want *wire.Result) {
	for i, need := range want.Columns {
		have := got.Columns[i]
		if have.Type == need.Type || len(have.OrgTable) > 0 && len(need.OrgTable) > 0 {
			continue
		}
		if min(have.Type, need.Type) >= codec.TypeTinyBlob && max(have.Type, need.Type) <= codec.TypeBlob {
			got.Columns[i].Type = need.Type
		}
		if !have.Type.IsInteger() || !need.Type.IsInteger() {
			continue
		}
		for _, r := range []*wire.Result{got, want} {
			for _, row := range r.Rows {
				if n, ok := r.Columns[i].Param(row[i]).Int(); ok && r.Binary {
					row[i] = binary.LittleEndian.AppendUint64(nil, uint64(n))
				}
			}
			r.Columns[i].Type = codec.TypeLongLong
		}
	}
}

// looseColumns marks the columns that are compared within the tolerance.
type looseColumns []bool

// diff describes how the rows differ, or returns "".
func (l looseColumns) diff(got, want wire.Result, ordered bool) string {
	if slices.EqualFunc(got.Rows, want.Rows, l.equal) {
		return ""
	}
	extra, missing := l.unmatched(got.Rows, want.Rows)
	if len(extra)+len(missing) > 0 {
		return fmt.Sprintf("%d rows, want %d, of %q\n", len(got.Rows), len(want.Rows), want.Names()) +
			show("only from the proxy", got, extra) + show("only from the reference", want, missing)
	}
	if !ordered {
		return ""
	}
	at := 0
	for l.equal(got.Rows[at], want.Rows[at]) {
		at++
	}
	return fmt.Sprintf("the same rows in another order, from row %d on, of %q\n", at+1, want.Names()) +
		show("proxy", got, got.Rows[at:]) + show("reference", want, want.Rows[at:])
}

// unmatched returns the rows that are left when the two sides cancel out.
func (l looseColumns) unmatched(got, want [][][]byte) (extra, missing [][][]byte) {
	got, want = slices.SortedFunc(slices.Values(got), l.compare), slices.SortedFunc(slices.Values(want), l.compare)
	for len(got) > 0 && len(want) > 0 {
		switch {
		case l.equal(got[0], want[0]):
			got, want = got[1:], want[1:]
		case l.compare(got[0], want[0]) < 0:
			extra, got = append(extra, got[0]), got[1:]
		default:
			missing, want = append(missing, want[0]), want[1:]
		}
	}
	return append(extra, got...), append(missing, want...)
}

// compare orders rows by their exact cells, and then by the loose ones' values.
func (l looseColumns) compare(a, b [][]byte) int {
	byLoose := 0
	for i, loose := range l {
		if loose {
			byLoose = cmp.Or(byLoose, cmp.Compare(number(a[i]), number(b[i])))
		} else if order := compareCells(a[i], b[i]); order != 0 {
			return order
		}
	}
	return byLoose
}

func (l looseColumns) equal(a, b [][]byte) bool {
	for i, loose := range l {
		if compareCells(a[i], b[i]) != 0 && (!loose || !near(number(a[i]), number(b[i]))) {
			return false
		}
	}
	return true
}

func near(x, y float64) bool { return math.Abs(x-y) <= tolerance*max(math.Abs(x), math.Abs(y)) }

// number returns a cell's value, or NaN, which is near nothing.
func number(cell []byte) float64 {
	v, err := strconv.ParseFloat(string(cell), 64)
	if err != nil {
		return math.NaN()
	}
	return v
}

// compareCells is bytes.Compare with NULL before the empty string.
func compareCells(a, b []byte) int {
	switch {
	case a == nil && b != nil:
		return -1
	case a != nil && b == nil:
		return 1
	default:
		return bytes.Compare(a, b)
	}
}

// show prints the first of some rows of r.
func show(title string, r wire.Result, rows [][][]byte) string {
	if len(rows) == 0 {
		return ""
	}
	lines := []string{fmt.Sprintf("%s (%d):", title, len(rows))}
	r.Rows = rows[:min(len(rows), shownRows)]
	for i, cells := range r.Strings() {
		for j, cell := range cells {
			if r.Rows[i][j] != nil {
				cells[j] = fmt.Sprintf("%.80q", cell)
			}
		}
		lines = append(lines, "  "+strings.Join(cells, ", "))
	}
	return strings.Join(lines, "\n") + "\n"
}
