package config

import (
	"maps"
	"slices"
	"strings"
)

// AnySequence is the name of the sequence that answers to every MYCATSEQ_ name that has none of its own.
const AnySequence = "*"

// MycatSequence returns the sequence that MYCATSEQ_name stands for, or nil. It
// is sought in the given database, and then in all that come from Mycat.
func (c *Config) MycatSequence(database, name string) *Sequence {
	own := c.Databases[database]
	for _, name := range [...]string{strings.ToLower(name), AnySequence} {
		if own.Sequences[name] != nil {
			return own.Sequences[name]
		}
		for _, other := range slices.Sorted(maps.Keys(c.Databases)) {
			if d := c.Databases[other]; own.DataNodes != nil && d.DataNodes != nil && d.Sequences[name] != nil {
				return d.Sequences[name]
			}
		}
	}
	return nil
}

func readDataNodes(s *section, shards int) []string {
	names := s.list("data_nodes", `["dn1", "dn2"]`)
	if s.has("data_nodes") && (len(names) != shards || len(slices.Compact(slices.Sorted(slices.Values(names)))) != shards) {
		s.fail("data_nodes", "give each of the %d shards a name of its own, in their order", shards)
	}
	return names
}

func (l *layout) readMycatTable(s *section) *Shard {
	text := s.text("mycat_table")
	if text == "" {
		return nil
	}
	host, database, _ := strings.Cut(text, "/")
	if l.hosts[host] == nil || nameFault(database) != "" {
		s.fail("mycat_table", `%q is not host/database with one of the [hosts]; write it like "a/shop_0"`, text)
	}
	if s.has("start") || s.has("ids") || s.has("id_block") {
		s.fail("mycat_table", "MYCAT_SEQUENCE holds the value and the size of a block; remove start, ids and id_block")
	}
	return &Shard{Host: host, Database: database}
}

// sequenceUse is a table's reference to a sequence, which may be in a database that is read later.
type sequenceUse struct {
	section        *section
	table          *Table
	database, name string
}

func (l *layout) readSequenceUse(s *section, d *Database, t *Table) {
	text := s.text("sequence")
	if text == "" {
		return
	}
	if t.IDs != (IDs{}) {
		s.fail("sequence", "the sequence says how its values are made; move ids and id_block there")
	}
	use := sequenceUse{s, t, d.Name, text}
	if i := strings.LastIndexByte(text, '.'); i >= 0 {
		use.database, use.name = text[:i], text[i+1:]
	}
	t.Sequence, l.uses = &Sequence{}, append(l.uses, use)
}

// linkSequences gives each table the sequence that it names.
func (l *layout) linkSequences(databases map[string]*Database) {
	for _, use := range l.uses {
		if use.table.Sequence = nil; databases[use.database] != nil {
			use.table.Sequence = databases[use.database].Sequences[strings.ToLower(use.name)]
		}
		if use.table.Sequence == nil {
			use.section.fail("sequence", "there is no %q in [databases.%s.sequences]; declare it there", use.name, use.database)
		}
	}
}
