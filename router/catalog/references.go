package catalog

import (
	"slices"
	"strings"
)

// Places reports whether a column's values decide where rows lie: the table's own, or its children's.
func (t *Table) Places(column string) bool {
	return t.IsKey(column) || slices.ContainsFunc(t.Children, func(child *Table) bool { return strings.EqualFold(child.ParentColumnName, column) })
}

// Local reports whether each child row and its parent row lie on one shard, so
// that the servers can enforce the key.
func (fk *ForeignKey) Local() bool {
	t := fk.Table
	parent := t.Database.Table(fk.RefTable)
	switch {
	case fk.RefDatabase != "":
		return t.Parts().Count() == 1
	case parent == nil || !parent.Exists:
		return true
	case parent.Kind == Global, parent.Parts().Count() == 1:
		return parent.Accompanies(t)
	}
	for i, name := range fk.Columns {
		if Colocated(t, t.Column(name), parent, parent.Column(fk.RefColumns[i])) {
			return true
		}
	}
	return false
}

// Moves reports whether one of the key's actions can give a child row a value that belongs on another shard.
func (fk *ForeignKey) Moves(action string) bool {
	parent := fk.Table.Database.Table(fk.RefTable)
	rewrites := strings.HasPrefix(action, "SET ") || action == "CASCADE" && parent != nil && parent.Kind == Global
	return rewrites && fk.Table.Parts().Count() > 1 && slices.ContainsFunc(fk.Columns, fk.Table.Places)
}
