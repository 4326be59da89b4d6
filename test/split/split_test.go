// Package split tests tables that are several physical tables in one database,
// or that use only some of the database's shards.
package split

import (
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// layout gives each of the corpus's tables an unusual place. Customers, orders
// and their items lie together; the products have no copy on the first shard,
// nor beside the events.
const layout = `
customers = { key = "id", rule = "mod", shards = ["$3", "$1"], split = 2 }
orders = { key = "customer_id", rule = "mod", shards = ["$3", "$1"], split = ["orders_even", "orders_odd"] }
order_items = { key = "order_id", parent = "orders.id" }
products = { global = true, shards = ["$3", "$1"] }
events = { key = "created_at", rule = "quarter", shards = ["$2", "$0", "$3", "$1"] }
accounts = { key = "login", shards = ["$2", "$1"] }
samples = { key = "id", rule = "mod", shards = ["$0"], split = 3 }
tickets = { key = "id", rule = "mod", shards = ["$2"], split = 2 }
settings = { shards = ["$2"] }
`

func newCorpus(t *testing.T) (*harness.Cluster, *conformance.Pair) {
	t.Helper()
	_, rules, _ := strings.Cut(conformance.Layout(), "[rules.")
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: layout + further, Config: "[rules." + rules})
	pair := harness.NewPair(t, c)
	harness.Must(t, pair.Load())
	return c, pair
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	c, pair := newCorpus(t)
	t.Run("cases", func(t *testing.T) { pair.Test(t, conformance.Cases(t)) })
	t.Run("queries", func(t *testing.T) { testQueries(t, pair) })
	t.Run("definitions", func(t *testing.T) { testDefinitions(t, pair) })
	t.Run("refusals", func(t *testing.T) { testRefusals(t, c) })
	t.Run("names", func(t *testing.T) { testNames(t, c) })
}
