package writeplan

import (
	"flag"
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

func describe(ctx *router.Context, sql string) ([]string, error) {
	b := &router.Binding{Statement: &scan.Statement{}, Session: &router.Session{Database: "shop", Charset: placement.UTF8MB4}}
	if _, err := b.Statement.Scan([]byte(sql), scan.Mode{Version: 80402}); err != nil {
		return nil, err
	}
	p, err := router.Build(ctx, b.Statement)
	if err != nil {
		return nil, err
	}
	if route := p.Route(b); route.Way != router.Other && route.Way != router.Split {
		return []string{"not needed: " + route.Way.String()}, nil
	}
	steps, err := Describe(p, b, Options{ShareLocks: true})
	var lines []string
	for _, s := range steps {
		lines = append(lines, s.Kind+": "+strings.Join(strings.Fields(s.Text), " "))
	}
	return lines, err
}

// The golden file has cases with blank lines between them. A case's plan is its lines that start with "> ".
func TestGoldenPlans(t *testing.T) {
	const path = "testdata/plans.txt"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx := &router.Context{Catalog: catalogtest.Shop(), Database: "shop", User: &config.User{Name: "app", Databases: []string{"shop"}}}
	var cases []string
	for want := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		sql, _, _ := strings.Cut(want, "\n> ")
		lines, err := describe(ctx, sql)
		if err != nil {
			lines = []string{err.Error()}
		}
		got := sql + "\n> " + strings.Join(lines, "\n> ")
		if cases = append(cases, got); got != want && !*update {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
