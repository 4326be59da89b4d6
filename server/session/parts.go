package session

import (
	"bytes"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
)

// wholesOf maps the physical names of split tables, also as a server that folds
// them reports them, to the tables' own.
func wholesOf(cfg *config.Config) map[config.TableName]string {
	wholes := map[config.TableName]string{}
	for _, db := range cfg.Databases {
		for _, t := range db.Tables {
			for _, part := range t.Split {
				wholes[config.TableName{Database: db.Name, Table: strings.ToLower(part)}] = strings.ToLower(t.Name)
				wholes[config.TableName{Database: db.Name, Table: part}] = t.Name
			}
		}
	}
	return wholes
}

// unmaskColumn gives a column of a split table's part, in a logical database,
// the name of the whole. It reports whether it was one.
func (c *Cluster) unmaskColumn(column *codec.Column) bool {
	whole, ok := c.wholes[config.TableName{Database: string(column.Schema), Table: string(column.OrgTable)}]
	if !ok {
		return false
	}
	if bytes.Equal(column.Table, column.OrgTable) {
		column.Table = []byte(whole)
	}
	column.OrgTable = []byte(whole)
	return true
}

// unmaskParts is Unmask for the names of tables, and of constraints that are named after them.
func (c *Cluster) unmaskParts(host string, code uint16, message string) string {
	value := ""
	if key := strings.LastIndex(message, " for key '"); code == codec.ErDupEntry && key >= 0 {
		value, message = message[:key], message[key:]
	}
	onHost := func(s config.Shard) bool { return s.Host == host }
	for part, whole := range c.wholes {
		if !strings.Contains(message, part.Table) || !slices.ContainsFunc(c.Config.Databases[part.Database].Shards, onHost) {
			continue
		}
		var pairs []string
		for _, around := range [][2]string{
			{"`", "`"}, {".", "'"}, {".", "."}, {"'", "."}, {"able '", "'"}, {"'.'", "'"}, {"able ", " "},
			{"`", "_ibfk_"}, {"'", "_ibfk_"}, {"`", "_chk_"}, {"'", "_chk_"},
		} {
			pairs = append(pairs, around[0]+part.Table+around[1], around[0]+whole+around[1])
		}
		message = strings.NewReplacer(pairs...).Replace(message)
	}
	return value + message
}
