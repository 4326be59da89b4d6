package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/catalog/catalogtest"
	"github.com/caracal-proxy/caracal/router/placement"
)

func TestShop(t *testing.T) {
	c := catalogtest.Shop()
	db := c.Database("shop")
	if c.Database("SHOP") != nil || db.Table("Orders") != nil || db.Shards[2] != (catalog.Shard{Index: 2, Base: 2, Host: "b", Database: "shop_2"}) {
		t.Error("wrong names or shards")
	}
	var got []string
	for _, table := range db.Tables() {
		got = append(got, fmt.Sprint(table.Name, " ", table.Kind, " ", table.Key != nil, table.Placer != nil, table.Err == nil))
	}
	want := []string{
		"accounts sharded true true true", "customers sharded true true true", "events sharded true true true",
		"order_items child true false true", "orders sharded true true true", "products global false false true",
		"samples sharded true true true", "settings plain false false true", "tickets sharded true true true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if shard, _ := db.Table("events").Placer.Write(placement.Int(20240701)); shard != 2 {
		t.Errorf("the third quarter is on shard %d", shard)
	}
	if orders := db.Table("orders"); len(orders.Children) != 1 || orders.Children[0].ParentColumn != orders.Column("ID") {
		t.Error("order_items does not hang on orders.id")
	}
	next := c.With(catalog.Build(catalogtest.Config(""), nil))
	if len(next.Database("shop").Tables()) != 0 || c.Database("shop") != db {
		t.Error("With must replace the database in a copy")
	}
}

func TestColocated(t *testing.T) {
	db := catalogtest.ShopWith(`
		customers = { key = "id", rule = "mod" }
		orders = { key = "customer_id", parent = "customers.id" }
		order_items = { key = "order_id", parent = "orders.id" }
		events = { key = "amount", parent = "orders.id" }
		products = { key = "id", parent = "order_items.order_id" }
		samples = { key = "id", rule = "mod" }
		tickets = { key = "id" }
		accounts = { key = "login" }`).Database("shop")
	for join, want := range map[string]bool{
		"customers id orders customer_id":           true,
		"samples id orders customer_id":             true,
		"orders id order_items order_id":            true,
		"events amount order_items order_id":        true,
		"order_items order_id order_items order_id": true,
		"products id orders id":                     true,
		"customers id tickets id":                   false,
		"accounts login tickets id":                 false,
		"customers id orders id":                    false,
		"customers id order_items order_id":         false,
		"orders customer_id order_items order_id":   false,
		"orders status orders status":               false,
		"settings name accounts login":              false,
	} {
		f := strings.Fields(join)
		a, b := db.Table(f[0]), db.Table(f[2])
		if catalog.Colocated(a, a.Column(f[1]), b, b.Column(f[3])) != want || catalog.Colocated(b, b.Column(f[3]), a, a.Column(f[1])) != want {
			t.Errorf("%s: want %t", join, want)
		}
	}
}

func TestTablesThatCannotBePlaced(t *testing.T) {
	const parent = "\ncustomers = { key = 'id' }"
	for layout, want := range map[string]string{
		`orders = { key = "nope" }`:                                       "no column `nope`",
		`orders = { key = "status", rule = "mod" }`:                       "rule mod on a key of type varchar",
		`orders = { key = "id", parent = "customers.nope" }` + parent:     "`customers` has no column `nope`",
		`orders = { key = "status", parent = "customers.id" }` + parent:   "does not compare like",
		"orders = { key = 'id', parent = 'samples.id' }\nsamples.key='x'": "`samples`: it has no column `x`",
	} {
		table := catalogtest.ShopWith(layout).Database("shop").Table("orders")
		if table.Err == nil || !strings.Contains(table.Err.Message, want) || table.Key != nil || table.Placer != nil {
			t.Errorf("%s: got %v, want %q", layout, table.Err, want)
		}
	}
}

func TestCheckKeyBeforeCreate(t *testing.T) {
	db := catalogtest.ShopWith("a = { key = 'id', rule = 'mod' }\nb = { key = 'a_id', parent = 'a.id' }").Database("shop")
	for _, table := range []*catalog.Table{db.Table("a"), db.Table("b")} {
		if table.Exists || table.Err != nil {
			t.Errorf("%s: exists %t, error %v", table.Name, table.Exists, table.Err)
		}
		if err := table.CheckKey(&catalog.Column{DataType: "int"}); err != nil {
			t.Error(err)
		}
		for _, key := range []*catalog.Column{nil, {DataType: "date"}, {DataType: "int", Generated: true}} {
			if table.CheckKey(key) == nil {
				t.Errorf("%s accepts the key %+v", table.Name, key)
			}
		}
	}
}
