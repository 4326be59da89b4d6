// Package relay_test drives the relay, the pools and batching through the built binary.
package relay_test

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

func value(t testing.TB, conn *wire.Conn, sql string) string {
	t.Helper()
	v, err := conn.Value(sql)
	if err != nil {
		t.Fatalf("%.100s: %v", sql, err)
	}
	return v
}

// awaitValue polls until a query that goes straight to a server gives one value.
func awaitValue(t testing.TB, db *sql.DB, sql, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := harness.Query(t, db, sql)[0][0]; got != want {
			return fmt.Errorf("%s gives %s, want %s", sql, got, want)
		}
		return nil
	})
}

// running counts the statements on a server that hold some text.
func running(text string) string {
	return "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID <> CONNECTION_ID() AND INFO LIKE '%" + text + "%'"
}
