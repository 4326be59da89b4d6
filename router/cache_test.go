package router

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog/catalogtest"
	"github.com/caracal-proxy/caracal/router/scan"
)

func mustBuild(t testing.TB, ctx *Context, b *Binding) *Plan {
	t.Helper()
	p, err := Build(ctx, b.Statement)
	if err != nil {
		t.Fatalf("%s: %v", b.Statement.Text, err)
	}
	return p
}

// sameAsFresh checks that the cache's plan for sql, if it has one, does what a new one does.
func sameAsFresh(t *testing.T, cache *Cache, ctx *Context, sql string) (hit bool) {
	t.Helper()
	b := newBinding(t, sql, scan.Mode{})
	fresh, cached := mustBuild(t, ctx, b), cache.Get(ctx, b.Statement)
	if cached == nil {
		cache.Put(ctx, b.Statement, fresh)
		return false
	}
	if got, want := cached.Explain(b).String(), fresh.Explain(b).String(); got != want {
		t.Errorf("%s\ncached: %s\nfresh:  %s", sql, got, want)
	}
	return true
}

func TestCachedPlanEqualsFresh(t *testing.T) {
	ctx, cache := shopContext(), NewCache(100, 16<<20)
	// The shop's tables stand in for the generator's.
	names := strings.NewReplacer(" a t", " customers t", " b t", " orders t", " c t", " order_items t", " g t", " products t",
		" h t", " samples t", " u t", " settings t", "(a t", "(customers t", "(b t", "(orders t", ".k", ".id", " k,", " id,", " id,", " n,")
	for shape := range uint64(200) {
		for values := range uint64(3) {
			if hit := sameAsFresh(t, cache, ctx, names.Replace(newGenerator(shape, values).query())); values > 0 && !hit {
				t.Fatalf("shape %d missed the cache", shape)
			}
		}
	}
	for _, c := range []struct {
		sql string
		hit bool
	}{
		{"SELECT * FROM (SELECT customer_id, status FROM orders GROUP BY 1) t", false},
		{"SELECT * FROM (SELECT customer_id, status FROM orders GROUP BY 2) t", false},
		{"SELECT * FROM (SELECT customer_id, status FROM orders GROUP BY 1) t", true},
		{"SELECT * FROM (SELECT customer_id 'a', id 'b' FROM orders) t WHERE a = 1", false},
		{"SELECT * FROM (SELECT customer_id 'b', id 'a' FROM orders) t WHERE a = 1", false},
		{"SELECT CONCAT('a', DATABASE()) FROM customers WHERE id = 1 LIMIT 1", false},
		{"SELECT CONCAT( 'bcd', DATABASE())  FROM customers WHERE id=2 LIMIT 20", true},
		{"INSERT INTO orders (id, customer_id) VALUES (1, 1), (2, ROW_COUNT() + 1)", false},
		{"INSERT INTO orders (id, customer_id) VALUES (1, 3), (5, '6'), (2, ROW_COUNT() + 2), (3, ROW_COUNT()  +  44)", true},
		{"UPDATE customers SET id = 1 WHERE id = 1", false},
		{"UPDATE customers SET id = 2 WHERE id = 1", true},
	} {
		if hit := sameAsFresh(t, cache, ctx, c.sql); hit != c.hit {
			t.Errorf("%s: hit is %v", c.sql, hit)
		}
	}
}

func TestCacheKeepsContextsApart(t *testing.T) {
	ctx, cache := shopContext(), NewCache(10, 1<<20)
	b := newBinding(t, "SELECT * FROM shop.samples", scan.Mode{})
	cache.Put(ctx, b.Statement, mustBuild(t, ctx, b))
	for name, change := range map[string]func(*Context){
		"user":      func(c *Context) { c.User = shopContext().User },
		"database":  func(c *Context) { c.Database = "" },
		"catalog":   func(c *Context) { c.Catalog = catalogtest.ShopWith("") },
		"temporary": func(c *Context) { c.Temporary = map[config.TableName]bool{{Database: "shop", Table: "samples"}: true} },
	} {
		changed := *ctx
		if change(&changed); cache.Get(&changed, b.Statement) != nil {
			t.Errorf("a plan served another %s", name)
		}
		if name == "temporary" {
			cache.Put(&changed, b.Statement, mustBuild(t, &changed, b))
		}
	}
	if p := cache.Get(ctx, b.Statement); p == nil || p.Temporary {
		t.Errorf("got %+v", p)
	}
	if cache.Get(ctx, newBinding(t, "SELECT * FROM shop.samples", scan.Mode{PipesAsConcat: true}).Statement) != nil {
		t.Error("a plan served another mode")
	}
}

func TestCacheIsBounded(t *testing.T) {
	ctx := shopContext()
	for _, cache := range []*Cache{NewCache(10, 1<<30), NewCache(1000, 64<<10)} {
		for i := range 200 {
			b := newBinding(t, fmt.Sprintf("SELECT c%d ORDER BY %d", i/10, i), scan.Mode{})
			if cache.Put(ctx, b.Statement, mustBuild(t, ctx, b)); cache.Get(ctx, b.Statement) == nil {
				t.Fatal("the newest plan is not kept")
			}
		}
		if cache.Len() > 10 || cache.bytes > cache.maxBytes {
			t.Errorf("%d shapes in %d bytes", cache.Len(), cache.bytes)
		}
	}
}

func TestExecutionDoesNotAllocate(t *testing.T) {
	ctx, cache := shopContext(), NewCache(100, 1<<20)
	for sql, want := range map[string]Way{
		"SELECT name FROM customers WHERE id = 5":                                                  Relay,
		"SELECT SUM(balance) FROM customers WHERE id = ? ORDER BY 1":                               Relay,
		"SELECT DATABASE(), @@autocommit FROM customers WHERE id = @seven":                         Relay,
		"SELECT * FROM accounts WHERE login IN ('o\\'brien', 'bob', _binary 0x41) OR login = 'é'":  Scatter,
		"SELECT * FROM events WHERE created_at BETWEEN '2024-03-15' AND '2024-05-01 10:00:00'":     Scatter,
		"UPDATE customers SET id = 9, name = 'x' WHERE id = 9":                                     Relay,
		"INSERT INTO tickets (id, subject) VALUES (?, 'a')":                                        Relay,
		"INSERT INTO tickets (subject, customer_id) VALUES ('a', ROW_COUNT()), ('b', ROW_COUNT())": Split,
	} {
		b, text := newBinding(t, sql, scan.Mode{}, intParam(3)), []byte(sql)
		cache.Put(ctx, b.Statement, mustBuild(t, ctx, b))
		var out []byte
		allocations := testing.AllocsPerRun(20, func() {
			_, _ = b.Statement.Scan(text, scan.Mode{})
			p := cache.Get(ctx, b.Statement)
			switch route := p.Route(b); {
			case route.Way != want:
				t.Fatalf("%s: %v", sql, route.Way)
			case want == Split:
				p.Insert.Row(b, 1)
				out = p.Insert.AppendSQL(out[:0], b, 1, []Placed{{Index: 1, ID: 5}})
			default:
				out = p.AppendSQL(out[:0], b, route.Shards.First())
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", sql, allocations)
		}
	}
}

func TestParametersOfAShard(t *testing.T) {
	text := func(s string) codec.Param { return codec.Param{Type: codec.TypeVarString, Value: []byte(s)} }
	b := newBinding(t, "INSERT INTO tickets (id, subject) VALUES (?, ?), (?, 'x'), (?, CONCAT(?)) ON DUPLICATE KEY UPDATE priority = ?",
		scan.Mode{}, intParam(1), text("it's"), intParam(2), codec.Param{Null: true}, text("c"), intParam(-7))
	in := mustBuild(t, shopContext(), b).Insert
	if row := in.Row(b, 2); row.IDFrom != Generate || row.KeyFrom != Generate || row.Shard != -1 {
		t.Errorf("got %+v", row)
	}
	rows := []Placed{{Index: 0}, {Index: 2, ID: 5}}
	const head = "INSERT INTO `shop_1`.tickets (id, subject) VALUES "
	got := string(in.AppendSQL(nil, b, 1, rows))
	if got != head+"(?, ?),(5,CONCAT(?)) ON DUPLICATE KEY UPDATE priority = ?" || !slices.Equal(b.Used, []uint16{0, 1, 4, 5}) {
		t.Errorf("%s uses %v", got, b.Used)
	}
	b.Inline = true
	got = string(in.AppendSQL(nil, b, 1, rows))
	if got != head+"( 1 ,  'it''s' ),(5,CONCAT( 'c' )) ON DUPLICATE KEY UPDATE priority =  -7 " || len(b.Used) > 0 {
		t.Errorf("%s uses %v", got, b.Used)
	}
}
