// Package merge_test drives reads that span shards through the built binary.
package merge_test

import (
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
