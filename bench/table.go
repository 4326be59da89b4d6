package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// metric is a column of a table. Rate and CPU time are per query, or per row, key or kB where a workload counts those.
type metric string

const (
	rate         metric = "Per second"
	p99          metric = "p99, ms"
	mean         metric = "Mean, ms"
	proxyCPU     metric = "Proxy CPU, µs"
	serverCPU    metric = "Server CPU, µs"
	peakMemory   metric = "Peak MiB"
	clientMemory metric = "KiB per client"
	retries      metric = "Retries"
)

var metrics = []metric{rate, p99, mean, proxyCPU, serverCPU, peakMemory, clientMemory, retries}

// sample is what one run measured.
type sample map[metric]float64

func (s sample) String() string {
	var parts []string
	for _, m := range metrics {
		if value, ok := s[m]; ok {
			parts = append(parts, fmt.Sprintf("%s: %s", m, figure(value)))
		}
	}
	return strings.Join(parts, "; ")
}

// result is all the runs of one case on one target.
type result struct {
	target  string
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

// comparison is a case's results on all targets.
type comparison struct {
	benchCase
	results []*result
}

// on returns a target's result, which is empty if it did not run.
func (c comparison) on(target string) *result {
	if i := slices.IndexFunc(c.results, func(r *result) bool { return r.target == target }); i >= 0 {
		return c.results[i]
	}
	return &result{}
}

// cell returns a figure, with its ratio to that of the base target.
func (c comparison) cell(r *result, m metric, base string) string {
	value, ok := r.median(m)
	if !ok {
		return ""
	}
	if reference, _ := c.on(base).median(m); reference > 0 && r.target != base && m != retries {
		return fmt.Sprintf("%s (%.2f)", figure(value), value/reference)
	}
	return figure(value)
}

// growthCell says how the CPU time per unit of work, the proxy's and the servers', changed from the size before.
func (c comparison) growthCell(r *result, before comparison) string {
	var ratios []string
	for _, m := range []metric{proxyCPU, serverCPU} {
		now, ok := r.median(m)
		if then, _ := before.on(r.target).median(m); ok && then > 0 && before.workload == c.workload {
			ratios = append(ratios, fmt.Sprintf("%.2f", now/then))
		}
	}
	return strings.Join(ratios, "; ")
}

// targetsOf lists the targets that ran, and the one that ratios refer to, if any.
func targetsOf(all []comparison) (targets []string, base string) {
	for _, c := range all {
		for _, r := range c.results {
			if !slices.Contains(targets, r.target) {
				targets = append(targets, r.target)
			}
		}
	}
	for _, name := range []string{direct, haproxy} {
		if len(targets) > 1 && slices.Contains(targets, name) {
			base = name
		}
	}
	return targets, base
}

// table returns a group's results in Markdown. With one target beside the
// base it has a line for each case, and otherwise one for each target too.
func table(name string, all []comparison) string {
	targets, base := targetsOf(all)
	heading := "\n## " + name + "\n\n"
	if len(targets) == 2 && base != "" {
		targets = slices.DeleteFunc(targets, func(t string) bool { return t == base })
	}
	if len(targets) == 1 {
		heading += "The figures are " + display(targets[0]) + "'s. "
	}
	if base != "" {
		heading += "Brackets hold the ratio to " + display(base) + "."
	}
	rows := [][]string{{"Workload", "Target"}}
	for _, m := range metrics {
		rows[0] = append(rows[0], string(m))
	}
	rows[0] = append(rows[0], "Growth: proxy; server", "Outcome")
	var before comparison
	for _, c := range all {
		title := c.String()
		for _, r := range c.results {
			if !slices.Contains(targets, r.target) && !r.failed {
				continue
			}
			row := []string{title, "", "", ""}
			if len(targets) > 1 || r.target == base {
				row[1] = display(r.target)
			}
			if c.growth {
				row[2] = c.growthCell(r, before)
			}
			if r.failed {
				row[3] = "failed"
			}
			for i, m := range metrics {
				row = slices.Insert(row, 2+i, c.cell(r, m, base))
			}
			rows, title = append(rows, row), ""
		}
		before = c
	}
	return strings.TrimRight(heading, " \n") + "\n\n" + markdown(rows)
}

// markdown leaves out the columns that have only a title.
func markdown(rows [][]string) string {
	lines := slices.Repeat([]string{"|"}, len(rows))
	rule := "|"
	for column := range rows[0] {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			rule += "---|"
			for i, row := range rows {
				lines[i] += strings.TrimRight(" "+row[column], " ") + " |"
			}
		}
	}
	return strings.Join(slices.Insert(lines, 1, rule), "\n") + "\n"
}

func display(target string) string {
	return cmp.Or(map[string]string{direct: "No proxy", haproxy: "HAProxy", caracal: "Caracal"}[target], target)
}

// figure rounds to three digits, which is more than runs agree on.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	if rounded <= 0 || rounded >= 100 {
		return commas(int(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', 2-int(math.Floor(math.Log10(rounded))), 64)
}

func commas(n int) string { return message.NewPrinter(language.English).Sprint(n) }
