// Package ids generates the values of AUTO_INCREMENT columns and of sequences.
//
// Each counter is a row on a database's first shard, changed outside the
// client's transaction: like a server's own counter, it is never rolled back.
// docs/writes.md describes the stored format.
package ids

import (
	"math"
	"regexp"
	"strconv"
	"sync"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/scan"
)

// Source is an instance's view of all counters. It is safe from any loop.
type Source struct {
	hosts backend.Hosts

	mu       sync.RWMutex
	counters map[key]*counter // of configured tables and sequences, which bounds them
}

// key names a counter's row.
type key struct{ database, kind, name string }

const kindTable = "table"

// New returns a source that keeps its counters on the given hosts.
func New(hosts backend.Hosts) *Source {
	return &Source{hosts: hosts, counters: map[key]*counter{}}
}

// Spacing is a session's auto_increment_increment and auto_increment_offset.
// Offset is at least 1 and at most Increment.
type Spacing struct{ Increment, Offset uint64 }

// After returns the first id above n, or 0 if there is none.
func (s Spacing) After(n uint64) uint64 {
	if n < s.Offset {
		return s.Offset
	}
	last := n - (n-s.Offset)%s.Increment
	if last > math.MaxUint64-s.Increment {
		return 0
	}
	return last + s.Increment
}

// Range is ids that belong to one statement: First, and those that its Spacing
// puts after it, up to Last. First is 0 if the column has no value left.
type Range struct{ First, Last uint64 }

// Generate reserves count ids of a table, all higher than above. It gives fewer
// at the end of the column's range.
func (s *Source) Generate(t *reactor.Task, table *catalog.Table, above, count uint64, spacing Spacing) (Range, error) {
	r := &request{above: above, count: count, spacing: spacing}
	err := s.ofTable(table).serve(t, r)
	return r.got, err
}

// Pass makes sure that no id up to the given one is generated from now on. It
// costs no round trip if the counter is known to be past it.
func (s *Source) Pass(t *reactor.Task, table *catalog.Table, id uint64) error {
	c := s.ofTable(table)
	if c.covers(id) {
		return nil
	}
	return c.serve(t, &request{above: id})
}

// Limit returns the highest value of an AUTO_INCREMENT column.
func Limit(c *catalog.Column) uint64 {
	bits := 64
	switch c.DataType {
	case "tinyint":
		bits = 8
	case "smallint":
		bits = 16
	case "mediumint":
		bits = 24
	case "int":
		bits = 32
	case "float":
		return 1 << 24
	case "double":
		return 1 << 53
	}
	if !c.Unsigned {
		bits--
	}
	return math.MaxUint64 >> (64 - bits)
}

// ofTable returns a table's counter. What an instance knows of it holds only as
// long as the catalog's table does, since DDL may set the counter back.
func (s *Source) ofTable(table *catalog.Table) *counter {
	k := key{table.Database.Name, kindTable, table.Name}
	s.mu.RLock()
	c := s.counters[k]
	s.mu.RUnlock()
	if c != nil && c.table == table {
		return c
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c = s.counters[k]; c == nil || c.table != table {
		c = &counter{row: s.row(table.Database, k), table: table, limit: Limit(table.AutoIncrement())}
		c.floor = func(t *reactor.Task) (uint64, error) { return s.highest(t, table) }
		s.counters[k] = c
	}
	return c
}

var tableOption = regexp.MustCompile(`\n\) (?:/\*.*?\*/ )*ENGINE=\w+ AUTO_INCREMENT=(\d+)`)

// highest returns the highest id that a shard's own counter has passed. That
// covers its rows, committed or not, and the table option AUTO_INCREMENT = n.
// information_schema would answer from a cache.
func (s *Source) highest(t *reactor.Task, table *catalog.Table) (id uint64, _ error) {
	for _, shard := range table.Database.Shards {
		result, err := s.hosts[shard.Host].Primary(t).Reserve().Exec(t, "SHOW CREATE TABLE "+quote(shard.Database)+"."+quote(table.Name))
		if err != nil {
			return 0, err
		}
		if m := tableOption.FindSubmatch(result.Rows[0][1]); m != nil {
			next, _ := strconv.ParseUint(string(m[1]), 10, 64) // the server's own number
			id = max(id, next-1)
		}
	}
	return id, nil
}

func quote(name string) string { return string(scan.AppendQuotedName(nil, name, scan.Mode{})) }
