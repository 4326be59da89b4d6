package main

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestParseSysbench(t *testing.T) {
	const out = `
    queries performed:
        total:                           2000
    transactions:                        100    (25.00 per sec.)
    queries:                             2000   (499.50 per sec.)
    ignored errors:                      3      (0.75 per sec.)
Latency (ms):
         max:                                   12.00
         99th percentile:                        4.65
`
	s, queries, err := parseSysbench(out)
	if err != nil || queries != 2000 || !maps.Equal(s, sample{rate: 499.5, p99: 4.65, retries: 3}) {
		t.Errorf("got %v, %v, %v", s, queries, err)
	}
	if _, _, err := parseSysbench("Threads started!"); err == nil {
		t.Error("output without a summary was accepted")
	}
}

func TestReport(t *testing.T) {
	var out strings.Builder
	report(&out, "title", []*result{
		{target: &target{name: direct}, samples: []sample{{rate: 900}, {rate: 100}, {rate: 400}}},
		{target: &target{name: haproxy}, samples: []sample{{rate: 100, proxyCPU: 20}, {rate: 300, proxyCPU: 20}}},
		{target: &target{name: caracal}, samples: []sample{{rate: 999}}, failed: true},
	})
	const want = "title per second proxy CPU µs direct 400 (2.00x) - haproxy 200 (1.00x) 20.00 (1.00x) caracal - - failed"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got:\n%s", &out)
	}
}

func TestParseTarget(t *testing.T) {
	for spec, want := range map[string]string{
		"p,12,127.0.0.1:6033":      "p 12 127.0.0.1:6033 app app sbtest",
		"p,12,u:a,b@[::1]:6033/db": "p 12 [::1]:6033 u a,b db",
		"p,127.0.0.1:6033":         "refused",
		"p,12,127.0.0.1":           "refused",
	} {
		got := "refused"
		if p, err := parseTarget(spec); err == nil {
			got = fmt.Sprintf("%s %d %s %s %s %s", p.name, p.pid, p.addr, p.user, p.password, p.database)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
