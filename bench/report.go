package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// metric is a column of the report. Rate and CPU time are per query, or per row when streaming.
type metric struct {
	title    string
	decimals int
}

var (
	rate         = metric{"per second", 0}
	p99          = metric{"p99 ms", 2}
	mean         = metric{"mean ms", 2}
	proxyCPU     = metric{"proxy CPU µs", 2}
	serverCPU    = metric{"server CPU µs", 2}
	peakMemory   = metric{"peak MiB", 1}
	clientMemory = metric{"KiB per client", 2}
	retries      = metric{"retries", 0}

	metrics = []metric{rate, p99, mean, proxyCPU, serverCPU, peakMemory, clientMemory, retries}
)

// sample is what one run measured.
type sample map[metric]float64

func (s sample) String() string {
	var parts []string
	for _, m := range metrics {
		if value, ok := s[m]; ok {
			parts = append(parts, fmt.Sprintf("%.*f %s", m.decimals, value, m.title))
		}
	}
	return strings.Join(parts, ", ")
}

// result is all the runs of one case on one target.
type result struct {
	target  *target
	samples []sample
	failed  bool
}

// median counts a run that lacks the metric as 0, unless all do.
func (r *result) median(m metric) (value float64, ok bool) {
	var values []float64
	for _, s := range r.samples {
		v, has := s[m]
		values, ok = append(values, v), ok || has
	}
	if !ok || r.failed {
		return 0, false
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2, true
}

// report prints a table with a line for each target.
func report(w io.Writer, title string, results []*result) {
	base := &result{}
	if i := slices.IndexFunc(results, func(r *result) bool { return r.target.name == haproxy }); i >= 0 {
		base = results[i]
	}
	columns := slices.DeleteFunc(slices.Clone(metrics), func(m metric) bool {
		return !slices.ContainsFunc(results, func(r *result) bool { _, ok := r.median(m); return ok })
	})
	var table strings.Builder
	table.WriteString("\t")
	for _, m := range columns {
		table.WriteString(m.title + "\t")
	}
	for _, r := range results {
		table.WriteString("\n" + r.target.name + "\t")
		for _, m := range columns {
			table.WriteString(cell(r, base, m) + "\t")
		}
		if r.failed {
			table.WriteString("  failed")
		}
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 3, ' ', tabwriter.AlignRight)
	_, _ = fmt.Fprintf(aligned, "\n%s\n%s\n", title, &table)
	_ = aligned.Flush()
}

func cell(r, base *result, m metric) string {
	value, ok := r.median(m)
	if !ok {
		return "-"
	}
	if reference, _ := base.median(m); reference > 0 {
		return fmt.Sprintf("%.*f (%.2fx)", m.decimals, value, value/reference)
	}
	return fmt.Sprintf("%.*f", m.decimals, value)
}
