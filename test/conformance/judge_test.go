package conformance

import (
	"reflect"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/wire"
)

// doubles makes a result of one DOUBLE column from "1,2,NULL".
func doubles(cells string) []wire.Result {
	r := wire.Result{Columns: []codec.Column{{Name: []byte("a"), Type: codec.TypeDouble}}}
	for cell := range strings.SplitSeq(cells, ",") {
		row := [][]byte{[]byte(cell)}
		if cell == wire.Null {
			row[0] = nil
		}
		r.Rows = append(r.Rows, row)
	}
	return []wire.Result{r}
}

func TestJudge(t *testing.T) {
	sum := Step{SQL: "SELECT SUM(a)"}
	for _, c := range []struct {
		name      string
		step      Step
		got, want string
		verdict   Verdict
	}{
		{"any order", Step{}, "1,2,NULL", "NULL,2,1", Same},
		{"fixed order", Step{Ordered: true}, "1,2,3", "1,3,2", Wrong},
		{"duplicates count", Step{}, "1,1,2", "1,2,2", Wrong},
		{"a row short", Step{Ordered: true}, "1", "1,2", Wrong},
		{"NULL is not empty", Step{}, "NULL", "", Wrong},
		{"exact without a sum", Step{}, "0.30000000000000004", "0.3", Wrong},
		{"a sum may round", sum, "0.30000000000000004,9.9999999999999,5", "5,10,0.3", Same},
		{"but not by much", sum, "0.30000001", "0.3", Wrong},
		{"a NULL sum is not zero", sum, "NULL", "0", Wrong},
	} {
		if got := Judge(c.step, doubles(c.got), doubles(c.want)); got.Verdict != c.verdict {
			t.Errorf("%s: got %v, want %v", c.name, got, c.verdict)
		}
	}
}

func TestParse(t *testing.T) {
	got := MustParse(t, "g", `-- A comment.
-- case: one
-- connection: 2
-- params: [1, 2.0, "a", null]
SELECT ?,
-- inside
';', ?;
-- ordered
-- error: 1062
-- reconnect
DO 1;
-- case: two
DO 2;`)
	want := []Case{
		{"g", "one", []Step{
			{SQL: "SELECT ?,\n-- inside\n';', ?", Connection: 1, Prepared: true, Params: []any{int64(1), 2.0, "a", nil}},
			{SQL: "DO 1", Connection: 1, Ordered: true, Error: 1062, Reconnect: true},
		}},
		{"g", "two", []Step{{SQL: "DO 2"}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v\nwant %#v", got, want)
	}
	for _, bad := range []string{"DO 1", "-- case: a\n-- case: a", "-- error: x", "-- params: [true]"} {
		if _, err := Parse("g", bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
