package verify

import (
	"context"
	"fmt"
	"strings"

	"github.com/caracal-proxy/caracal/router/carry"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/scan"
)

// nowhere is the shard of a key that has none.
const nowhere = -1

// physical returns a table's name in SQL for a shard.
func physical(t *catalog.Table, shard catalog.Shard) string {
	return scan.QuoteName(shard.Database) + "." + scan.QuoteName(t.NameOn(shard.Index))
}

// place returns how a part of a table is printed.
func place(t *catalog.Table, shard int) string {
	if shard != nowhere && t.IsSplit() {
		return database(t, shard) + "." + t.NameOn(shard)
	}
	return database(t, shard)
}

// database returns how the physical database of a part is printed.
func database(t *catalog.Table, shard int) string {
	if shard == nowhere {
		return "-"
	}
	s := t.Database.Shards[shard]
	return s.Host + "/" + s.Database
}

// fetch returns the expression that reads a column without loss. The driver
// would turn a number into a Go value, so it comes as bytes.
func fetch(c *catalog.Column) string {
	if carry.Of(c) == carry.JSON {
		return "CAST(" + scan.QuoteName(c.Name) + " AS BINARY)"
	}
	return "CAST(" + carry.Of(c).Fetch(scan.QuoteName(c.Name)) + " AS BINARY)"
}

func fetchAll(columns []*catalog.Column) string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = fetch(c)
	}
	return strings.Join(list, ",")
}

func primaryKey(t *catalog.Table) (columns []*catalog.Column) {
	if t.Primary != nil {
		for _, part := range t.Primary.Parts {
			columns = append(columns, part.Column)
		}
	}
	return columns
}

// matching returns the condition that columns have the cells that fetch gave.
func matching(columns []*catalog.Column, cells [][]byte) (string, error) {
	terms := make([]string, len(columns))
	for i, c := range columns {
		term := scan.QuoteName(c.Name) + "="
		if c.Charset != "" && carry.Of(c) == carry.Bytes {
			term += "_" + c.Charset + " " // so that the column's collation applies
		}
		sql, err := carry.Of(c).AppendLiteral([]byte(term), cells[i])
		if err != nil {
			return "", err
		}
		terms[i] = string(sql)
	}
	return strings.Join(terms, " AND "), nil
}

// describe names a row by some of its cells.
func describe(columns []*catalog.Column, cells [][]byte) string {
	terms := make([]string, len(columns))
	for i, c := range columns {
		switch form := carry.Of(c); {
		case cells[i] == nil:
			terms[i] = c.Name + "=NULL"
		case form == carry.Bytes, form == carry.JSON, form == carry.Text:
			terms[i] = fmt.Sprintf("%s=%.100q", c.Name, cells[i])
		default:
			terms[i] = fmt.Sprintf("%s=%s", c.Name, cells[i])
		}
	}
	return strings.Join(terms, ", ")
}

// holder returns the first shard on which a row of a table meets a condition.
func (h *hosts) holder(ctx context.Context, t *catalog.Table, where string) (int, error) {
	for _, shard := range t.Shards() {
		rows, err := h.all(ctx, shard, "SELECT 1 FROM "+physical(t, shard)+" WHERE "+where+" LIMIT 1")
		if err != nil || len(rows) > 0 {
			return shard.Index, err
		}
	}
	return nowhere, nil
}
