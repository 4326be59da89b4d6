package harness

import (
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/wire"
)

// Equal checks a value.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Contains checks that text has each of the parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%.6000s", part, text)
		}
	}
}

// Value returns the first cell of a query's result.
func Value(t testing.TB, q Querier, query string, args ...any) string {
	t.Helper()
	rows := Query(t, q, query, args...)
	if len(rows) == 0 {
		t.Fatalf("%.200s: no rows", query)
	}
	return rows[0][0]
}

// Fails ends the test unless a statement gives the error code. It returns the message.
func Fails(t testing.TB, q Querier, code int, statement string) string {
	t.Helper()
	_, err := TryQuery(q, statement)
	if Code(err) != code || err == nil {
		t.Fatalf("%.200s: got %v, want error %d", statement, err, code)
	}
	return err.Error()
}

// Run is Exec for a wire connection.
func Run(t testing.TB, conn *wire.Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := conn.Query(sql); err != nil {
			t.Fatalf("%.200s: %v", sql, err)
		}
	}
}

// Gives checks the one value that a query gives on a wire connection.
func Gives(t testing.TB, conn *wire.Conn, sql, want string) {
	t.Helper()
	if got, err := conn.Value(sql); err != nil || got != want {
		t.Errorf("%.200s: got %q and error %v, want %q", sql, got, err, want)
	}
}

// Refuses checks that each statement gives the error code on a wire connection.
func Refuses(t testing.TB, conn *wire.Conn, code uint16, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := conn.Query(sql); codec.ErrorCode(err) != code {
			t.Errorf("%.200s: got %v, want error %d", sql, err, code)
		}
	}
}
