package router_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/catalog/catalogtest"
	"github.com/caracal-proxy/caracal/router/gatherplan"
	"github.com/caracal-proxy/caracal/router/merging"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/router/writeplan"
)

// FuzzPlanners gives a statement to every planner, and then the same with
// another literal: a cached plan must do for it just what a fresh one does.
func FuzzPlanners(f *testing.F) {
	files, _ := filepath.Glob("*/testdata/plans.txt")
	for _, file := range append(files, "testdata/joins.txt", "testdata/prune.txt", "testdata/writes.txt") {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for i, paragraph := range strings.Split(string(text), "\n\n") {
			sql, _, _ := strings.Cut(paragraph, "\n")
			f.Add(sql, uint8(i), "7")
		}
	}
	ctx := &router.Context{Catalog: catalogtest.Shop(), Database: "shop", User: &config.User{Name: "app", Databases: []string{"shop"}}}
	f.Fuzz(func(t *testing.T, sql string, which uint8, value string) {
		first, ok := scanned(sql)
		if !ok {
			return
		}
		plan, err := router.Build(ctx, first)
		if err != nil {
			return
		}
		everyWay(plan, first)
		cache := router.NewCache(1, 1<<30)
		cache.Put(ctx, first, plan)
		second, ok := scanned(withLiteral(first, int(which), value))
		if !ok || cache.Get(ctx, second) == nil {
			return
		}
		fresh, err := router.Build(ctx, second)
		if err != nil {
			t.Fatalf("%s has a cached plan, but no fresh one: %v", second.Text, err)
		}
		if got, want := everyWay(cache.Get(ctx, second), second), everyWay(fresh, second); got != want {
			t.Errorf("%s\ncached: %s\nfresh:  %s", second.Text, got, want)
		}
	})
}

func scanned(sql string) (*scan.Statement, bool) {
	st := &scan.Statement{}
	_, err := st.Scan([]byte(sql), scan.Mode{Version: 80402})
	return st, err == nil && st.Params == 0
}

// withLiteral returns the statement with another value in one of its literals.
func withLiteral(st *scan.Statement, which int, value string) string {
	var literals []scan.Token
	for _, token := range st.Tokens {
		if token.Kind.IsLiteral() {
			literals = append(literals, token)
		}
	}
	if literals == nil {
		return string(st.Text)
	}
	token := literals[which%len(literals)]
	if token.Kind == scan.String {
		value = string(scan.AppendQuotedString(nil, value, st.Mode))
	}
	return string(st.Text[:token.Start]) + value + string(st.Text[token.End:])
}

// everyWay prints what each planner that could be asked makes of a statement.
func everyWay(plan *router.Plan, st *scan.Statement) string {
	b := &router.Binding{Statement: st, Session: &router.Session{Database: "shop", Charset: placement.UTF8MB4}}
	out := &strings.Builder{}
	fmt.Fprintln(out, plan.Explain(b))
	switch way := plan.Route(b).Way; {
	case plan.Writes && (way == router.Other || way == router.Split):
		steps, err := writeplan.Describe(plan, b, writeplan.Options{})
		fmt.Fprintln(out, steps, err)
	case !plan.Writes && (way == router.Other || way == router.Scatter):
		if merged, err := merging.Build(plan, way, st, merging.Settings{MaxSortLength: 1024}); err == nil && merged.Rows != nil {
			fmt.Fprintf(out, "%v %s\n", merged, merged.Rows.Append(nil, b, 1))
		}
		if unshared, err := gatherplan.Unshare(plan, b, gatherplan.Options{}); unshared != nil || err != nil {
			break
		}
		if gathered, err := gatherplan.Build(plan, b, gatherplan.Options{}); err == nil {
			gathered.Describe(b, func(shard catalog.Shard, sql, note string) { fmt.Fprintln(out, shard.Index, sql, note) })
		}
	}
	return out.String()
}
