// Package session_test checks, through the built binary, that a session's state
// follows its client and reaches no other.
package session_test

import (
	"os"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func cases(t *testing.T, group string) []conformance.Case {
	text, err := os.ReadFile("testdata/" + group + ".sql")
	harness.Must(t, err)
	return conformance.MustParse(t, group, string(text))
}
