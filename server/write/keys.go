package write

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/carry"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/ids"
	"github.com/caracal-proxy/caracal/server/session"
)

// unknown is the shard of a row that has not been placed, or that has no parent.
const unknown = -1

// placeKeys returns the shard of each of some constants, once stored in a
// table's key column. For a child without a parent row it may be unknown.
// Constants that the column would change are replaced by what it stores.
func placeKeys(j *session.Job, table *catalog.Table, keys [][]byte) ([]int, error) {
	shards := slices.Repeat([]int{unknown}, len(keys))
	var st scan.Statement
	b := router.Binding{Statement: &st, Session: &j.Values}
	var doubtful []int
	for i, key := range keys {
		pace(j, i)
		if _, err := st.Scan(key, j.Mode); err != nil {
			return nil, err
		}
		b.Forget()
		v, sure := b.Value(st.Tokens), false
		switch {
		case table.Placer != nil:
			shards[i], sure = table.Placer.Write(v)
		case v.IsNull() && (table.Key.Nullable || !lenient(j)):
			shards[i], sure = table.Parts().First(), true // it refers to nothing, or is an error
		case resolve.IsInteger(table.Key):
			n, _, ok := b.Integer(st.Tokens)
			sure = ok && st.Tokens[0].Kind != scan.String && n <= ids.Limit(table.Key)
		default:
			sure = table.Key.DataType == "varchar" && len(st.Tokens) == 1 && st.Tokens[0].Kind == scan.String && int64(len(key)-2) <= table.Key.Length
		}
		if !sure {
			doubtful = append(doubtful, i)
		}
	}
	cells, err := convert(j, table, table.Key, pick(keys, doubtful))
	for n := 0; n < len(cells) && err == nil; n++ {
		i := doubtful[n]
		if keys[i], err = carry.Of(table.Key).AppendLiteral(nil, cells[n]); table.Placer != nil {
			if shards[i] = StoredShard(table, cells[n]); shards[i] == unknown {
				err = errUnplaceable(table)
			}
		}
	}
	if err != nil || table.Placer != nil {
		return shards, err
	}
	if err = findParents(j, table, keys, shards, inSnapshot); !checksForeignKeys(j) {
		for i := range shards {
			shards[i] = max(shards[i], table.Parts().First()) // to wait there: see adopts
		}
	}
	return shards, err
}

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for n, i := range indexes {
		picked[n] = all[i]
	}
	return picked
}

func errUnplaceable(table *catalog.Table) error {
	return codec.Refuse("a value of %s.%s has no shard; give a key that the table's rule covers, as valid text of the column's character set", table.Name, table.Key.Name)
}

// StoredShard returns the shard of a key as package carry fetches it, if its rule tells.
func StoredShard(table *catalog.Table, cell []byte) int {
	if table.Placer == nil {
		return unknown
	}
	v := placement.Null()
	switch {
	case cell == nil:
	case table.Key.Charset != "":
		v = placement.String(cell, placement.CharsetOf(table.Key.Charset))
	case carry.Of(table.Key) == carry.Bytes:
		v = placement.String(cell, placement.Binary)
	default:
		v = placement.String(cell, placement.ASCII)
	}
	if shard, ok := table.Placer.Stored(v); ok {
		return shard
	}
	return unknown
}

// convertTimeout bounds a conversion, which waits for no lock.
const convertTimeout = 10 * time.Second

// convert returns what a column would store for each of some constants, as
// package carry fetches it. A server stores them in a temporary table, on a
// connection of its own: an XA branch could not make one. Whatever it has to say
// about them, it says again when the rows themselves arrive.
func convert(j *session.Job, table *catalog.Table, c *catalog.Column, constants [][]byte) (cells [][]byte, err error) {
	if len(constants) == 0 {
		return nil, nil
	}
	first := j.AnyOf(table.Database.Shards)
	conn, err := j.Pool(first.Host).Reserve().Borrow(j.Task, backend.Need{State: j.ConnState()})
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	conn.Taint()
	conn.Deadline = reactor.After(convertTimeout)
	name, kind := j.Mode.QuoteName(first.Database)+"._caracal_convert", c.ColumnType
	if c.Collation != "" {
		kind += " COLLATE " + c.Collation
	}
	if !c.Nullable && !c.AutoIncrement {
		kind += " NOT NULL"
	}
	if _, err := conn.Exec(j.Task, "CREATE TEMPORARY TABLE "+name+" (n INT PRIMARY KEY, v "+kind+") ENGINE=InnoDB"); err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(constants, keysPerRead) {
		sql := []byte("INSERT IGNORE INTO " + name + " VALUES ")
		for i, constant := range batch {
			sql = fmt.Appendf(sql, "(%d,%s),", len(cells)+i, constant)
		}
		if _, err := conn.Exec(j.Task, string(sql[:len(sql)-1])); err != nil {
			return nil, err
		}
		result, err := conn.Exec(j.Task, "SELECT CAST("+carry.Of(c).Fetch("v")+" AS BINARY) FROM "+name+
			" WHERE n >= "+strconv.Itoa(len(cells))+" ORDER BY n"+allRows)
		if err != nil {
			return nil, err
		}
		if len(result.Rows) != len(batch) {
			return nil, errUnplaceable(table)
		}
		for _, row := range result.Rows {
			cells = append(cells, row[0])
		}
	}
	return cells, nil
}

// newKey returns, as a constant, the key that an upsert has left on a shard's connection.
func newKey(j *session.Job, table *catalog.Table, shard int) ([]byte, error) {
	step := read(table.Database, shard, "SELECT CAST(%s AS BINARY) LIMIT 1", router.NewKeyVariable)
	result, err := j.Exec(&step)
	if err != nil {
		return nil, err
	}
	var key []byte
	if result.Rows[0][0] != nil && table.Key.Charset != "" {
		key = []byte("_" + table.Key.Charset + " ")
	}
	return carry.Of(table.Key).AppendLiteral(key, result.Rows[0][0])
}
