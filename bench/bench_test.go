package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func TestParseSummary(t *testing.T) {
	const out = `
    queries performed:
        total:                           2000
    transactions:                        100    (25.00 per sec.)
    queries:                             2000   (499.50 per sec.)
    ignored errors:                      3      (0.75 per sec.)
General statistics:
    total time:                          4.0040s
    total number of events:              100
Latency (ms):
         max:                                   12.00
         99th percentile:                        4.65
`
	if s, err := parseSummary(out); err != nil || s != (summary{queries: 2000, retries: 3, seconds: 4.004, events: 100, p99: 4.65}) {
		t.Errorf("got %v, %v", s, err)
	}
	if _, err := parseSummary("Threads started!"); err == nil {
		t.Error("output without a summary was accepted")
	}
}

func casesOf(t *testing.T, list string) (cases []benchCase) {
	t.Helper()
	groups, err := selection{streamRows: 1000}.expand(list)
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range groups {
		cases = append(cases, g.cases...)
	}
	return cases
}

func TestSuitesHoldEveryWorkloadAndSetup(t *testing.T) {
	var cases []benchCase
	for _, s := range suites {
		cases = append(cases, casesOf(t, s.name)...)
	}
	for _, w := range workloads {
		if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.workload == w }) {
			t.Errorf("no suite has the workload %s", w.name)
		}
	}
	for _, s := range setups {
		if !slices.ContainsFunc(cases, func(c benchCase) bool { return c.setup == s }) {
			t.Errorf("no suite has the setup %s", s.name)
		}
	}
}

func TestExpand(t *testing.T) {
	var got []string
	for _, c := range casesOf(t, "point_select@two_hosts,read_only,scale_merge") {
		got = append(got, c.String())
	}
	want := []string{"Two hosts: Point select, text, 64 clients", "`oltp_read_only`", "Ordered merge, rows: 100", "Ordered merge, rows: 1,000"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	for _, list := range []string{"", "point", "point_select@moon"} {
		if _, err := (selection{}).expand(list); err == nil {
			t.Errorf("%q was accepted", list)
		}
	}
}

func threeTargets(t *testing.T) []comparison {
	return []comparison{{casesOf(t, "read_only")[0], []*result{
		{target: direct, samples: []sample{{rate: 90_000}, {rate: 10_000}, {rate: 40_049}}},
		{target: haproxy, samples: []sample{{rate: 10_000, proxyCPU: 0.125}, {rate: 30_000, proxyCPU: 0.125}}},
		{target: "a<b", samples: []sample{{rate: 999}}, failed: true},
	}}}
}

func TestTable(t *testing.T) {
	const want = `
## three

Brackets hold the ratio to HAProxy.

| Workload | Target | Per second | Proxy CPU, µs | Outcome |
|---|---|---|---|---|
| ` + "`oltp_read_only`" + ` | No proxy | 40,000 (2.00) | | |
| | HAProxy | 20,000 | 0.125 | |
| | a<b | | | failed |
`
	if got := table("three", threeTargets(t)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestTableOfGrowth(t *testing.T) {
	var all []comparison
	for i, c := range casesOf(t, "scale_merge") {
		all = append(all, comparison{c, []*result{
			{target: haproxy, samples: []sample{{proxyCPU: 1, serverCPU: 10}}},
			{target: caracal, samples: []sample{{proxyCPU: float64(2 + i), serverCPU: 10}}},
		}})
	}
	const want = "| Ordered merge, rows: 100 | 2.00 (2.00) | 10.0 (1.00) | |\n| Ordered merge, rows: 1,000 | 3.00 (3.00) | 10.0 (1.00) | 1.50; 1.00 |\n"
	if got := table("scale", all); !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestChart(t *testing.T) {
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(chart(threeTargets(t), "Method")), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"oltp_read_only", "40,000 (2.00)", "0.125", "a<b", "failed"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("%q is not among %q", want, svg.Texts)
		}
	}
}
