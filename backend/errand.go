package backend

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
)

const (
	maxKeys = 32 // of one statement
	// lookupEnd overrides sql_select_limit. Were rows cut off, some key would come twice.
	lookupEnd = ") LIMIT 33"
)

// errand is one statement of a batch. It answers one request, or several
// lookups in one table: parsing and planning are most of what those cost a server.
type errand struct {
	requests  []*Request // a part of the batch's, so nil where one has left
	keys      []int64    // of the lookups, rising; nil for a statement that is sent as it came
	shape     *Shape
	prepared  bool
	statement *Statement
}

// divide sorts the requests that are left into errands.
func (b *batch) divide() {
	b.requests = slices.DeleteFunc(b.requests, func(r *Request) bool { return r == nil })
	slices.SortFunc(b.requests, func(x, y *Request) int { return cmp.Or(compareLookups(x, y), cmp.Compare(x.Key, y.Key)) })
	b.keys = b.keys[:0]
	for _, r := range b.requests {
		b.keys = append(b.keys, r.Key)
	}
	for from, to := 0, 0; from < len(b.requests); from = to {
		first := b.requests[from]
		for to++; to < min(len(b.requests), from+maxKeys) && first.Lookup != nil && compareLookups(first, b.requests[to]) == 0; {
			to++
		}
		e := errand{requests: b.requests[from:to], shape: first.Shape, prepared: first.Prepared}
		if to-from > 1 {
			e.keys = b.keys[from:to]
		}
		b.errands = append(b.errands, e)
	}
}

func compareLookups(x, y *Request) int {
	switch {
	case x.Prepared == y.Prepared:
		return bytes.Compare(x.Lookup, y.Lookup)
	case x.Prepared:
		return 1
	}
	return -1
}

// statementOf returns an errand's SQL and parameters, in the batch's buffers,
// or nil if all of its requests have left.
func (b *batch) statementOf(e *errand) ([]byte, []codec.Param) {
	r := e.first()
	if r == nil {
		return nil, nil
	}
	if b.params = b.params[:0]; e.keys == nil {
		b.sql, b.params = append(b.sql[:0], r.SQL...), append(b.params, r.Params...)
		return b.sql, b.params
	}
	b.sql = append(append(b.sql[:0], r.Lookup...), '(')
	if e.prepared {
		// The last key fills the list to one of a few lengths, so that few statements are prepared.
		for i := 0; i < max(len(e.keys), 4) || i&(i-1) != 0; i++ {
			value := b.values[i][:]
			binary.LittleEndian.PutUint64(value, uint64(e.keys[min(i, len(e.keys)-1)]))
			b.sql, b.params = append(b.sql, "?,"...), append(b.params, codec.Param{Type: codec.TypeLongLong, Value: value})
		}
	} else {
		for _, key := range e.keys {
			b.sql = append(strconv.AppendInt(b.sql, key, 10), ',')
		}
	}
	b.sql = append(b.sql[:len(b.sql)-1], lookupEnd...)
	return b.sql, b.params
}

// first returns a request that still waits, or nil.
func (e *errand) first() *Request {
	for _, r := range e.requests {
		if r != nil {
			return r
		}
	}
	return nil
}

// decide ends the wait of the errand's requests.
func (e *errand) decide(v verdict) {
	for i, r := range e.requests {
		if r != nil {
			e.requests[i], r.verdict = nil, v
			r.task.Wake()
		}
	}
}

// errUnlike says that the table is no longer as the lookups' plan has it.
var errUnlike = errors.New("the reply does not fit its keys")

// dealer takes the reply to an errand apart into those of its requests.
type dealer struct {
	columns []codec.Column // only their types and flags are set
	wanted  int            // of them, which leaves out the key
	found   [maxKeys]bool
	cells   [][]byte
	row     []byte
}

// deal gives each request of e its share of a part.
func (d *dealer) deal(e *errand, part codec.Part) error {
	if e.keys == nil {
		return give(e.requests, part)
	}
	switch part.Kind {
	case codec.PartColumnCount:
		d.columns, d.found = d.columns[:0], [maxKeys]bool{}
		part.Columns--
		d.wanted = part.Columns
	case codec.PartColumn:
		c, err := codec.ParseColumn(part.Payload)
		if d.columns = append(d.columns, codec.Column{Type: c.Type, Flags: c.Flags}); err != nil || part.LastColumn && !c.Type.IsInteger() {
			return errUnlike
		}
		if part.LastColumn {
			return nil
		}
		part.LastColumn = len(d.columns) == d.wanted
	case codec.PartRow:
		return d.dealRow(e, part.Payload)
	case codec.PartEnd: // a server may scan a small table for many keys, and never does for one
		ok, err := codec.ParseOK(part.Payload)
		if err != nil {
			return err
		}
		ok.Status &^= codec.StatusNoIndexUsed | codec.StatusNoGoodIndexUsed | codec.StatusSessionStateChanged
		d.row = codec.AppendEnd(d.row[:0], ok, codec.CapDeprecateEOF)
		part.Payload = d.row
	}
	return give(e.requests, part)
}

func (d *dealer) dealRow(e *errand, payload []byte) (err error) {
	if e.prepared {
		d.cells, err = codec.SplitBinaryRow(d.cells, payload, d.columns)
	} else {
		d.cells, err = codec.SplitTextRow(d.cells, payload, len(d.columns))
	}
	if err != nil || len(payload) > maxSmallSize {
		return errUnlike
	}
	var key int64
	var ok bool
	if cell := d.cells[d.wanted]; e.prepared {
		key, ok = d.columns[d.wanted].Param(cell).Int()
		d.row = codec.AppendBinaryRow(d.row[:0], d.cells, d.columns[:d.wanted])
	} else {
		key, err = strconv.ParseInt(string(cell), 10, 64)
		d.row, ok = codec.AppendTextRow(d.row[:0], d.cells[:d.wanted]), err == nil
	}
	from, asked := slices.BinarySearch(e.keys, key)
	if !ok || !asked || d.found[from] {
		return errUnlike
	}
	d.found[from] = true
	to := from + 1
	for to < len(e.keys) && e.keys[to] == key {
		to++
	}
	return give(e.requests[from:to], codec.Part{Kind: codec.PartRow, Payload: d.row})
}

func give(requests []*Request, part codec.Part) error {
	for _, r := range requests {
		if r != nil {
			if err := r.Sink.Take(part); err != nil {
				return err
			}
		}
	}
	return nil
}
