package harness

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/caracal-proxy/caracal/internal/direct"
)

// Querier is a *sql.DB, *sql.Conn or *sql.Tx.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Open returns a pool of connections, which is closed when the test ends.
func Open(t testing.TB, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Conn takes one connection out of a pool until the test ends.
func Conn(t testing.TB, db *sql.DB) *sql.Conn {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := db.Conn(ctx)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Exec runs statements in order. Each must succeed.
func Exec(t testing.TB, q Querier, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		_, err := q.ExecContext(ctx, statement)
		cancel()
		if err != nil {
			t.Fatalf("%.200s: %v", statement, err)
		}
	}
}

// Query returns a statement's rows as text, with "NULL" for NULL. With
// arguments, the driver prepares the statement.
func Query(t testing.TB, q Querier, query string, args ...any) [][]string {
	t.Helper()
	rows, err := TryQuery(q, query, args...)
	if err != nil {
		t.Fatalf("%.200s: %v", query, err)
	}
	return rows
}

// TryQuery is like Query, but returns the error.
func TryQuery(q Querier, query string, args ...any) ([][]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	rows, err := direct.Query(ctx, q, query, args...)
	var table [][]string
	for _, cells := range rows {
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = string(cell); cell == nil {
				row[i] = "NULL"
			}
		}
		table = append(table, row)
	}
	return table, err
}

// Code returns the MySQL error number in err, or 0 if it has none.
func Code(err error) int {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return int(e.Number)
	}
	return 0
}
