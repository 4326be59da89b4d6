package schema

import (
	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router/scan"
)

// OwnTable is one of the tables that Caracal keeps in a shard's database.
type OwnTable struct {
	// Name starts with _caracal_, which hides the table from clients.
	Name string
	// Columns is what stands between the brackets of its CREATE TABLE.
	Columns string
}

// In returns the table's name in a physical database, for SQL.
func (o OwnTable) In(database string) string {
	return scan.QuoteName(database) + "." + o.Name
}

// Create makes the table unless it exists. It runs on a reserved connection,
// so that it commits no transaction.
func (o OwnTable) Create(t *reactor.Task, pool *backend.Pool, database string) error {
	_, err := pool.Reserve().Exec(t, "CREATE TABLE IF NOT EXISTS "+o.In(database)+" ("+o.Columns+
		") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin")
	return err
}

// Exec runs a statement on the table on a reserved connection, outside any
// transaction. If the table is missing it is made first.
func (o OwnTable) Exec(t *reactor.Task, pool *backend.Pool, database, sql string) (*backend.Result, error) {
	result, err := pool.Reserve().Exec(t, sql)
	if codec.ErrorCode(err) != codec.ErNoSuchTable {
		return result, err
	}
	if err := o.Create(t, pool, database); err != nil {
		return nil, err
	}
	return pool.Reserve().Exec(t, sql)
}
