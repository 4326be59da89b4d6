package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// headline is the suite that runs by default, and that the chart shows.
const headline = "headline"

// suite is a named list of workloads, which makes one table.
type suite struct{ name, workloads string }

var suites = []suite{
	{headline, "point_select read_only read_write stream_one_shard stream stream_ordered"},
	{"scripts", "update_index update_non_index write_only random_points random_ranges delete insert generated_ids bulk_insert"},
	{"clients", "go_select connect_each prepare_each autocommit_off orm_text in_lists many_shapes"},
	{"neighbours", "beside_merge beside_gather beside_large beside_idle"},
	{"setups", "point_select@client_tls connect_each@client_tls point_select@server_tls point_select@all_loops read_write@all_loops " +
		"point_select@two_hosts read_write@two_hosts write_only@two_hosts point_select@256_shards read_write@256_shards " +
		"point_select@replica read_write@replica"},
	{"scale", "scale_merge scale_gather scale_in_list scale_statement scale_insert scale_clients"},
	{"loads", "load_insert load_data"},
	{"reports", "top_n grouped_report count_distinct deep_offset selective_join correlated_subquery"},
	{"memory", "pause_one_shard pause_all_shards idle"},
}

// wide names the suites that vary the statements, the clients and the deployment.
const wide, wideSuites = "wide", "scripts,clients,neighbours,setups"

// vocabulary lists what -workloads takes.
func vocabulary() string {
	var b strings.Builder
	for _, s := range suites {
		fmt.Fprintf(&b, "%s: %s\n", s.name, s.workloads)
	}
	fmt.Fprintf(&b, "%s: the suites %s\nThe setups are", wide, wideSuites)
	for _, s := range setups {
		b.WriteString(" " + s.name)
	}
	return b.String()
}

// benchCase is a workload with its settings. A setting that does not apply is zero.
type benchCase struct {
	*workload
	setup         *setup
	mode          string
	threads, size int
}

// String names the case in Markdown, with the settings that tell it from its workload's others.
func (c benchCase) String() string {
	name := c.title
	if c.size > 0 {
		name += ": " + commas(c.size)
	}
	if len(c.modes) > 1 || c.mode == prepared {
		name += ", " + c.mode
	}
	switch {
	case c.threads == 1:
		name += ", 1 client"
	case c.threads > 1 && !slices.Equal(c.clients, []int{c.threads}):
		name += ", " + commas(c.threads) + " clients"
	}
	if c.setup != standard {
		name = c.setup.title + ": " + name
	}
	return name
}

// group is the cases of one table.
type group struct {
	name  string
	cases []benchCase
}

// selection is the flags that change which cases a workload has.
type selection struct {
	modes      []string
	clients    []int
	streamRows int
}

// expand reads the value of -workloads. Each suite is a group, and single workloads make a last one.
func (s selection) expand(list string) (groups []group, err error) {
	var singles []string
	add := func(name string, specs []string) {
		g := group{name: name}
		for _, spec := range specs {
			cases, specErr := s.cases(spec)
			g.cases, err = append(g.cases, cases...), cmp.Or(err, specErr)
		}
		groups = append(groups, g)
	}
	for item := range strings.SplitSeq(strings.ReplaceAll(list, wide, wideSuites), ",") {
		if i := slices.IndexFunc(suites, func(s suite) bool { return s.name == item }); i >= 0 {
			add(item, strings.Fields(suites[i].workloads))
		} else {
			singles = append(singles, item)
		}
	}
	if singles != nil {
		add("workloads", singles)
	}
	return groups, err
}

// cases lists those of NAME or NAME@SETUP. A setup gets only the first mode and the middle number of clients.
func (s selection) cases(spec string) (cases []benchCase, err error) {
	name, setupName, varied := strings.Cut(spec, "@")
	i := slices.IndexFunc(workloads, func(w *workload) bool { return w.name == name })
	j := slices.IndexFunc(setups, func(s *setup) bool { return s.name == cmp.Or(setupName, standard.name) })
	if i < 0 || j < 0 {
		return nil, fmt.Errorf("-workloads: %q is unknown; choose from these suites and their workloads:\n%s", spec, vocabulary())
	}
	w := workloads[i]
	modes, clients := w.modes, w.clients
	if varied && len(modes) > 1 {
		modes, clients = modes[:1], clients[len(clients)/2:][:1]
	}
	for _, mode := range setting(modes, s.modes) {
		for _, threads := range setting(clients, s.clients) {
			for _, size := range setting(w.sizes, nil) {
				if w.share {
					size = s.streamRows * size / 100
				}
				cases = append(cases, benchCase{w, setups[j], mode, threads, size})
			}
		}
	}
	return cases, nil
}

// setting returns the values to run with: a single zero if a workload has none of its own.
func setting[T any](own, chosen []T) []T {
	switch {
	case own == nil:
		return make([]T, 1)
	case chosen != nil:
		return chosen
	}
	return own
}
