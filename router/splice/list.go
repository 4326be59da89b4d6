package splice

import (
	"github.com/caracal-proxy/caracal/router/bind"
	"github.com/caracal-proxy/caracal/router/scan"
)

// divided is copy for a range that may hold divided lists.
func (w *writer) divided(dst []byte, from, to edge) []byte {
	for _, items := range w.b.Lists {
		start, end := edge(2*items[0].From), edge(2*items[len(items)-1].To-1)
		if from <= start && end <= to {
			dst, from = w.items(w.copy(dst, from, start), items), end
		}
	}
	return w.copy(dst, from, to)
}

// items appends the shard's items of a list, or its first if the shard has none.
// A list of markers keeps its length, so that the server can use the statement
// that it has prepared: the shard's items are repeated in the others' places.
func (w *writer) items(dst []byte, items []bind.Item) []byte {
	start, last, n := len(dst), items[0], 0
	add := func(item bind.Item) {
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst, last, n = w.copy(dst, edge(2*item.From), edge(2*item.To-1)), item, n+1
	}
	for _, item := range items {
		if item.Shard == int32(w.shard) || item.Shard == bind.Everywhere {
			add(item)
		}
	}
	// A server reads a list of one as "=", which has rules of its own: for converting
	// the value, for ONLY_FULL_GROUP_BY, and for the types of the result.
	least := min(2, len(items))
	if !w.b.Inline && w.tokens[last.From].Kind == scan.Param {
		least = len(items)
	}
	for n < least {
		add(last)
	}
	return dst
}
