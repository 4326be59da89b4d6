package merging

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/catalog/catalogtest"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/scan"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

var shop = catalogtest.Shop()

func scanned(t *testing.T, sql string, mariaDB bool) *scan.Statement {
	t.Helper()
	st := &scan.Statement{}
	if _, err := st.Scan([]byte(sql), scan.Mode{Version: 80402, MariaDB: mariaDB}); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return st
}

func build(t *testing.T, st *scan.Statement) (*Plan, *router.Binding, error) {
	t.Helper()
	ctx := &router.Context{Catalog: shop, Database: "shop", User: &config.User{Name: "app", Databases: []string{"shop"}}}
	source, err := router.Build(ctx, st)
	if err != nil {
		t.Fatalf("%s: %v", st.Text, err)
	}
	b := &router.Binding{Statement: st, Session: &router.Session{Database: "shop", Charset: placement.UTF8MB4}}
	plan, err := Build(source, source.Route(b).Way, st, Settings{MaxSortLength: 1024})
	return plan, b, err
}

// describe plans a statement, for MariaDB if it starts with that word.
func describe(t *testing.T, input string) string {
	sql, mariaDB := strings.CutPrefix(input, "MariaDB: ")
	plan, b, err := build(t, scanned(t, sql, mariaDB))
	if err != nil {
		return "declined: " + err.Error()
	}
	if plan.Rows == nil {
		return plan.String()
	}
	shardSQL := plan.Lock.Continue(plan.Rows.Append(nil, b, 1), b, 1)
	return fmt.Sprintf("%v\n%s", plan, strings.Join(strings.Fields(string(shardSQL)), " "))
}

// TestPlans checks testdata/plans.txt, whose paragraphs are a statement and its plan.
func TestPlans(t *testing.T) {
	const path = "testdata/plans.txt"
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	cases := strings.Split(strings.TrimSpace(string(golden)), "\n\n")
	for i, want := range cases {
		input, _, _ := strings.Cut(want, "\n")
		if cases[i] = input + "\n" + describe(t, input); cases[i] != want && !*update {
			t.Errorf("got\n%s\nwant\n%s", cases[i], want)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPlanFitsOnlyEqualLiterals(t *testing.T) {
	const shape = "SELECT id %% %d, COUNT(*) FROM orders GROUP BY id %% %d"
	plan, _, err := build(t, scanned(t, fmt.Sprintf(shape, 2, 2), false))
	if err != nil {
		t.Fatal(err)
	}
	if !plan.Fits(scanned(t, fmt.Sprintf(shape, 5, 5), false)) || plan.Fits(scanned(t, fmt.Sprintf(shape, 5, 6), false)) {
		t.Error("the plan must fit just the statements that select what they group by")
	}
}
