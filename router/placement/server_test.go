package placement

import (
	"database/sql"
	"log"
	"os"
	"sync"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

var (
	server      *sandbox.Server
	startServer = sync.OnceFunc(func() {
		var err error
		if server, err = sandbox.Start(sandbox.Options{}); err == nil {
			err = server.Exec("CREATE DATABASE placement")
		}
		if err != nil {
			log.Fatal(err)
		}
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if server != nil {
		server.Stop()
	}
	os.Exit(code)
}

// session is one connection to the shared server.
type session struct {
	*sql.Conn
	t *testing.T
}

func connect(t *testing.T) session {
	startServer()
	conn, err := server.DB().Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	s := session{conn, t}
	s.exec("USE placement; SET NAMES utf8mb4; SET sql_mode = ''")
	return s
}

func (s session) exec(query string) {
	s.t.Helper()
	if _, err := s.ExecContext(s.t.Context(), query); err != nil {
		s.t.Fatalf("%.200s: %v", query, err)
	}
}

// pairs runs a query for two columns.
func (s session) pairs(query string, args ...any) ([][2][]byte, error) {
	rows, err := s.QueryContext(s.t.Context(), query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var all [][2][]byte
	for rows.Next() {
		var row [2][]byte
		if err := rows.Scan(&row[0], &row[1]); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func (s session) mustPairs(query string) [][2][]byte {
	s.t.Helper()
	rows, err := s.pairs(query)
	if err != nil {
		s.t.Fatalf("%.200s: %v", query, err)
	}
	return rows
}

func mustPlace(tb testing.TB, r Rule, c Column, shards int) *Placer {
	tb.Helper()
	p, err := New(r, c, shards)
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

func str(s string) Value { return String([]byte(s), UTF8MB4) }
func num(s string) Value { return Number([]byte(s)) }

func varchar(collation string) Column {
	return Column{DataType: "varchar", Length: 255, Collation: collation}
}

var (
	hash     = Rule{Type: "hash"}
	mod      = Rule{Type: "mod"}
	bigint   = Column{DataType: "bigint"}
	datetime = Column{DataType: "datetime"}
)
