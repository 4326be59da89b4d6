package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxParts is the most parts that a database's tables can be in, all places counted.
const maxParts = 1024

// Part is one physical table.
type Part struct {
	Shard int // an index in Database.Shards
	Table string
}

// Parts returns the physical tables of a listed table: those of its first
// shard, then those of the next. A rule's answer is an index in this list.
func (d *Database) Parts(t *Table) []Part {
	shards, names := t.Shards, t.Split
	if shards == nil {
		for i := range d.Shards {
			shards = append(shards, i)
		}
	}
	if names == nil {
		names = []string{t.Name}
	}
	var parts []Part
	for _, shard := range shards {
		for _, name := range names {
			parts = append(parts, Part{Shard: shard, Table: name})
		}
	}
	return parts
}

func readTableShards(s *section, d *Database) (indexes []int) {
	if !s.has("shards") {
		return nil
	}
	known := make([]string, len(d.Shards))
	for i, shard := range d.Shards {
		known[i] = shard.Host + "/" + shard.Database
	}
	for _, text := range s.requiredList("shards", `["a/shop_1", "a/shop_0"]`) {
		switch i := slices.Index(known, text); {
		case i < 0:
			s.fail("shards", "%q is not one of the database's shards; %s", text, suggest(text, known))
		case slices.Contains(indexes, i):
			s.fail("shards", "%q is there twice; to keep several tables in one shard, use split", text)
		default:
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// readSplit reads a list of names, or their number.
func readSplit(s *section, table string) (names []string) {
	switch value, _ := s.get("split"); value.(type) {
	case nil:
		return nil
	case int64:
		return numbered(table, s.int("split", 1, 1, maxParts))
	}
	return s.requiredList("split", fmt.Sprintf("[%q, %q], or a number", table+"_a", table+"_b"))
}

func numbered(table string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s_%d", table, i)
	}
	return names
}

// inheritParts gives each child table a part beside each of its parent's.
func inheritParts(d *Database, sections map[string]*section) {
	for _, name := range slices.Sorted(maps.Keys(d.Tables)) {
		t := d.Tables[name]
		root := t
		for steps := 0; root != nil && root.Parent != "" && steps <= len(d.Tables); steps++ {
			root = d.Tables[root.Parent]
		}
		if root == t || root == nil {
			continue
		}
		if t.Shards = root.Shards; t.Split == nil && len(root.Split) > 1 {
			t.Split = numbered(name, len(root.Split))
		}
		if n := max(len(root.Split), 1); max(len(t.Split), 1) != n {
			sections[name].fail("split", "a child table has a part beside each of its parent's, and %q has %d in a shard; give as many, or remove split", root.Name, n)
		}
	}
}

// checkPartNames makes sure that a physical name stands for one table. Case is
// ignored, as a server may.
func checkPartNames(d *Database, sections map[string]*section) {
	owners, depth := map[string]string{}, make([]int, len(d.Shards))
	for name := range sections {
		owners[strings.ToLower(name)] = name
	}
	for _, name := range slices.Sorted(maps.Keys(d.Tables)) {
		t, s := d.Tables[name], sections[name]
		for _, part := range t.Split {
			if fault := nameFault(part); fault != "" {
				s.fail("split", "%s", fault)
			} else if owner, taken := owners[strings.ToLower(part)]; taken {
				s.fail("split", "the name %q is taken by table %q; give each part a name of its own", part, owner)
			}
			owners[strings.ToLower(part)] = name
		}
		for _, part := range d.Parts(t) {
			depth[part.Shard] = max(depth[part.Shard], len(t.Split))
		}
		total := 0
		for _, n := range depth {
			total += max(n, 1)
		}
		if t.Split != nil && total > maxParts {
			s.fail("split", "the database would have %d shards and further parts, and the limit is %d; split into fewer", total, maxParts)
		}
	}
}
