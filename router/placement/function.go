package placement

import (
	"bytes"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/partition"
)

// functionRule is one of Mycat's functions. It gets the plainest text of the
// value that the column stores, whatever the client's spelling.
type functionRule struct {
	*partition.Function
	params map[string]any
	form   keyForm
	// apart says that keys which the column calls equal may lie on different shards.
	apart bool
	// pads says that the column keeps trailing spaces, but compares without them.
	pads bool
}

// keyForm is what decides the text of a column's keys.
type keyForm struct {
	class    class
	timeless bool
	padding  string // what the column drops from the end of a string, or adds to it
}

func newFunctionRule(r Rule, c Column, t *keyType, shards int) (rule, *codec.Error) {
	function, fault := partition.New(partition.Spec{Type: r.Type, Params: r.Params}, shards, time.Now)
	if fault != nil {
		return nil, refuse("the rule "+r.Type, fault.Error())
	}
	padding := map[string]string{"char": " ", "binary": "\x00"}[c.DataType]
	f := &functionRule{Function: function, params: r.Params, form: keyForm{t.class, t.timeless, padding}}
	f.pads = t.class == classText && padding == "" && !strings.Contains(c.Collation, "_0900_") && !strings.Contains(c.Collation, "_nopad")
	spelled := t.class == classText && (t.fold != foldExact || f.pads)
	f.apart = f.Drifts || spelled && f.Input == partition.Texts && !r.OneSpelling
	switch {
	case t.class == classDate && f.Input == partition.Dates:
		if !f.TakesDates() {
			return nil, refuse("a date key under a format that skips a field", "begin the rule's format with yyyy, MM and dd; mm is the minute")
		}
	case t.class == classDate && f.Input == partition.Numbers:
		return nil, refuse("rule "+r.Type+" on a key of type "+t.name, "use an integer or a string as the key")
	case t.scale > 0:
		return nil, refuse("rule "+r.Type+" on a key with decimals, which has no one spelling", "use a key without decimals")
	}
	return f, nil
}

func (f *functionRule) same(g *functionRule) bool {
	return f.form == g.form && reflect.DeepEqual(f.params, g.params)
}

// shard returns partition.None or partition.Unreadable for a key without one.
func (f *functionRule) shard(k key) int {
	var buf [24]byte
	text := buf[:0]
	switch class := f.form.class; {
	case class == classText || class == classBinary:
		text = bytes.TrimRight(k.text, f.form.padding)
	case class == classDate && f.Input == partition.Dates:
		// Java moves a day that does not exist to another, where no range would look for it.
		if d := dateAt(k.mag); k.mag == 0 || d.year > 0 && dateOfTime(d.time()) == d {
			return f.Date(d.fields())
		}
		return partition.None
	case class == classDate:
		text = dateAt(k.mag).append(text, f.form.timeless)
	case k.wide != nil:
		text = append(text, k.wide.String()...)
	case k.neg:
		text = strconv.AppendUint(append(text, '-'), k.mag, 10)
	default:
		text = strconv.AppendUint(text, k.mag, 10)
	}
	return f.Shard(partition.KeyOf(text))
}

// equal returns the shards of the rows whose key equals k, or false for all.
func (f *functionRule) equal(k key) (Set, bool) {
	if f.apart {
		return Set{}, false
	}
	shard := f.shard(k)
	if f.pads && bytes.HasSuffix(k.text, []byte(" ")) {
		bare, ok := f.equal(key{text: bytes.TrimRight(k.text, " ")})
		return bare.Union(only(shard)), ok
	}
	// Text that the function cannot read may still equal some that it can.
	return only(shard), shard != partition.Unreadable || f.form.class != classText
}

func (f *functionRule) between(lo, hi key) (shards Set, ok bool) {
	add := func(first, last int) { shards = shards.Union(span(first, last)) }
	switch {
	case f.form.class != classDate:
		ok = f.Integers(lo.saturated(), hi.saturated(), add)
	case f.Input == partition.Dates:
		ok = f.Dates(dateAt(lo.mag).fields(), dateAt(hi.mag).fields(), add)
	}
	return shards, ok
}

// only returns the set of a rule's answer, which is empty if that is no shard.
func only(shard int) Set {
	if shard < 0 {
		return Set{}
	}
	return Of(shard)
}

// saturated returns the 64-bit integer that is nearest to a whole number.
func (k key) saturated() int64 {
	switch large := k.wide != nil || k.mag > math.MaxInt64; {
	case large && k.compare(key{}) < 0:
		return math.MinInt64
	case large:
		return math.MaxInt64
	case k.neg:
		return -int64(k.mag)
	}
	return int64(k.mag)
}

func (d date) fields() partition.Date {
	return partition.Date{int64(d.year), int64(d.month), int64(d.day), int64(d.hour), int64(d.minute), int64(d.second)}
}

// append writes d as a server prints it.
func (d date) append(dst []byte, timeless bool) []byte {
	for i, n := range [...]int{d.year / 100, d.year % 100, d.month, d.day, d.hour, d.minute, d.second} {
		if i == 4 && timeless {
			break
		}
		if i >= 2 {
			dst = append(dst, "-- ::"[i-2])
		}
		dst = append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	return dst
}
