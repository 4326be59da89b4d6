package catalog

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Schema describes what must be the same in a table's copies on all shards. It
// maps each part, such as "column `id`", to its definition in words. That of a
// table which does not exist is nil.
type Schema map[string]string

// displayWidth is a part of an integer's type that only some servers show.
var displayWidth = regexp.MustCompile(`^(\w*int|year)\(\d+\)`)

// Schema returns the description of t, which may be nil. Foreign keys go by
// their columns, since servers make up names for some.
func (t *Table) Schema() Schema {
	if t == nil || !t.Exists {
		return nil
	}
	s := Schema{"engine": t.Engine}
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
		s["column `"+c.Name+"`"] = c.describe()
	}
	s[columnOrder] = strings.Join(names, ", ")
	for _, x := range t.Indexes {
		s["index `"+x.Name+"`"] = x.describe()
	}
	for _, fk := range t.ForeignKeys {
		part := fmt.Sprintf("foreign key (%s) to `%s`", strings.Join(fk.Columns, ", "), fk.RefTable)
		s[part] = fmt.Sprintf("(%s) ON UPDATE %s ON DELETE %s", strings.Join(fk.RefColumns, ", "), fk.OnUpdate, fk.OnDelete)
	}
	for _, trigger := range t.Triggers {
		s["trigger `"+trigger.Name+"`"] = fmt.Sprintf("%s %s %s", trigger.Timing, trigger.Event, trigger.Body)
	}
	return s
}

const columnOrder = "the order of columns"

func (c *Column) describe() string {
	text := c.ColumnType
	if !strings.HasSuffix(text, "zerofill") {
		text = displayWidth.ReplaceAllString(text, "$1")
	}
	defaultFormat := " DEFAULT %q"
	if c.DefaultIsExpression {
		defaultFormat = " DEFAULT (%s)"
	}
	for _, part := range []struct {
		has  bool
		text string
	}{
		{c.Collation != "", " COLLATE " + c.Collation},
		{c.Generated, " AS (" + c.Expression + ")"},
		{!c.Nullable, " NOT NULL"},
		{c.Default != nil, fmt.Sprintf(defaultFormat, c.Default)},
		{c.OnUpdate, " ON UPDATE CURRENT_TIMESTAMP"},
		{c.AutoIncrement, " AUTO_INCREMENT"},
		{c.Invisible, " INVISIBLE"},
	} {
		if part.has {
			text += part.text
		}
	}
	return text
}

func (x *Index) describe() string {
	parts := make([]string, len(x.Parts))
	for i, part := range x.Parts {
		parts[i] = "an expression"
		if part.Column != nil {
			parts[i] = part.Column.Name
		}
		if part.Prefix > 0 {
			parts[i] += fmt.Sprintf("(%d)", part.Prefix)
		}
		if part.Descending {
			parts[i] += " DESC"
		}
	}
	text := x.Type + " (" + strings.Join(parts, ", ") + ")"
	if x.Unique {
		return "UNIQUE " + text
	}
	return text
}

// Diff says how s differs from want, one phrase for each difference, such as
// "column `n` is bigint, not int". It returns nil if they are the same.
func (s Schema) Diff(want Schema) []string {
	switch {
	case s == nil && want != nil:
		return []string{"the table is missing"}
	case s != nil && want == nil:
		return []string{"the table is extra"}
	}
	parts := Schema{}
	maps.Copy(parts, s)
	maps.Copy(parts, want)
	var diffs []string
	sameColumns := true
	for _, part := range slices.Sorted(maps.Keys(parts)) { // columns sort before columnOrder
		got, has := s[part]
		wanted, needs := want[part]
		switch {
		case !has:
			diffs = append(diffs, fmt.Sprintf("%s is missing: %s", part, wanted))
		case !needs:
			diffs = append(diffs, fmt.Sprintf("%s is extra: %s", part, got))
		case got != wanted && (part != columnOrder || sameColumns):
			diffs = append(diffs, fmt.Sprintf("%s is %s, not %s", part, got, wanted))
		}
		if has != needs && strings.HasPrefix(part, "column ") {
			sameColumns = false
		}
	}
	return diffs
}
