// Package session_test checks, through the built binary, that a session's state
// follows its client and reaches no other.
package session_test

import (
	"os"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

func exec(t testing.TB, conn *wire.Conn, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := conn.Query(sql); err != nil {
			t.Fatalf("%.100s: %v", sql, err)
		}
	}
}

func expect(t testing.TB, conn *wire.Conn, sql, want string) {
	t.Helper()
	if got, err := conn.Value(sql); err != nil || got != want {
		t.Errorf("%.100s gives %q, %v; want %q", sql, got, err, want)
	}
}

func fails(t testing.TB, conn *wire.Conn, code uint16, statements ...string) {
	t.Helper()
	for _, sql := range statements {
		if _, err := conn.Query(sql); codec.ErrorCode(err) != code {
			t.Errorf("%.100s gives %v; want error %d", sql, err, code)
		}
	}
}

func cases(t *testing.T, group string) []conformance.Case {
	text, err := os.ReadFile("testdata/" + group + ".sql")
	harness.Must(t, err)
	return conformance.MustParse(t, group, string(text))
}
