package merge_test

import (
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestCorpus(t *testing.T) {
	_, pair := harness.NewCorpus(t, harness.Options{TwoHosts: true})
	pair.Test(t, conformance.Cases(t, "routing", "merge", "types"))
}
