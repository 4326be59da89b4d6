package merge_test

import (
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestCorpus(t *testing.T) {
	_, pair := harness.NewCorpus(t, harness.Options{})
	pair.Same(t, "SELECT * FROM samples")
	pair.Same(t, "SELECT *, s_number + 0 FROM samples WHERE id > ?", 3)
	pair.Same(t, "SELECT * FROM order_items a JOIN products p ON 1 JOIN products q ON q.id < 4")
}
