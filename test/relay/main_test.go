// Package relay_test drives the relay, the pools and batching through the built binary.
package relay_test

import (
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
