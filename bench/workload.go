package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// The ways of sending a statement.
const (
	text     = "text"
	prepared = "prepared"
)

// workload is a kind of load. To add one, add a line to workloads.
type workload struct {
	name    string
	drive   driver
	modes   []string // each is run with each number of clients; nil if neither applies
	clients []int
	memory  bool // it measures a proxy's memory, so it starts on a new process where it can
	pooling bool // it has more clients than a server takes
	reports bool // it reads the tables of reports.go
}

// A driver puts load on a target. It returns what it measured itself, and the
// number of operations among which CPU time is divided, or 0.
type driver func(ctx context.Context, r *rig, c benchCase, t *target) (s sample, operations float64, err error)

var workloads = []workload{
	{name: "point_select", drive: script("oltp_point_select"), modes: []string{text, prepared}, clients: []int{1, 64, 512}},
	{name: "update_non_index", drive: script("oltp_update_non_index"), modes: []string{text}, clients: []int{32}},
	{name: "read_only", drive: script("oltp_read_only"), modes: []string{text}, clients: []int{32}},
	{name: "read_write", drive: script("oltp_read_write"), modes: []string{text}, clients: []int{32}},
	{name: "write_only", drive: script("oltp_write_only"), modes: []string{text}, clients: []int{32}},
	{name: "update_index", drive: script("oltp_update_index"), modes: []string{text}, clients: []int{32}},
	{name: "random_points", drive: script("select_random_points"), modes: []string{text}, clients: []int{32}},
	{name: "random_ranges", drive: script("select_random_ranges"), modes: []string{text}, clients: []int{32}},
	{name: "connect_each", drive: connectEach.drive, modes: []string{text}, clients: []int{32}},
	{name: "prepare_each", drive: prepareEach.drive, modes: []string{prepared}, clients: []int{32}},
	{name: "autocommit_off", drive: autocommitOff.drive, modes: []string{text}, clients: []int{32}},
	{name: "orm_text", drive: ormText.drive, modes: []string{text}, clients: []int{32}},
	{name: "in_lists", drive: inLists.drive, modes: []string{text}, clients: []int{32}},
	{name: "many_shapes", drive: manyShapes.drive, modes: []string{text}, clients: []int{32}},
	{name: "beside_merge", drive: besideMerge.drive, modes: []string{text}, clients: []int{32}},
	{name: "beside_gather", drive: besideGather.drive, modes: []string{text}, clients: []int{32}},
	{name: "beside_large", drive: besideLarge.drive, modes: []string{text}, clients: []int{32}},
	{name: "stream", drive: stream},
	{name: "load_insert", drive: loadOf(byInserts)},
	{name: "load_data", drive: loadOf(byLoadData)},
	{name: "top_n", drive: reportOf(topN), reports: true},
	{name: "grouped_report", drive: reportOf(groupedReport), reports: true},
	{name: "count_distinct", drive: reportOf(countDistinct), reports: true},
	{name: "deep_offset", drive: reportOf(deepOffset), reports: true},
	{name: "selective_join", drive: reportOf(selectiveJoin), reports: true},
	{name: "correlated_subquery", drive: reportOf(correlated), reports: true},
	{name: "pause_one_shard", drive: pause(shardCount), memory: true},
	{name: "pause_all_shards", drive: pause(1), memory: true},
	{name: "idle", drive: idle, memory: true, pooling: true},
}

// benchCase is a workload with its settings.
type benchCase struct {
	workload
	mode    string
	threads int
}

func (c benchCase) String() string {
	if c.mode == "" {
		return c.name
	}
	return fmt.Sprintf("%s, %s, %d client(s)", c.name, c.mode, c.threads)
}

func (c benchCase) suits(t *target) bool {
	return (!c.memory || t.pid != 0) && (!c.pooling || t.pools)
}

// expand lists the cases that the command line asks for.
func expand(o *options) []benchCase {
	var cases []benchCase
	for _, w := range workloads {
		switch {
		case !slices.Contains(o.workloads, w.name):
		case w.modes == nil:
			cases = append(cases, benchCase{workload: w})
		default:
			for _, mode := range orElse(o.modes, w.modes) {
				for _, threads := range orElse(o.clients, w.clients) {
					cases = append(cases, benchCase{w, mode, threads})
				}
			}
		}
	}
	return cases
}

func orElse[T any](chosen, fallback []T) []T {
	if chosen == nil {
		return fallback
	}
	return chosen
}

// trial runs a case once, and adds what the proxy and the servers consumed.
func (r *rig) trial(ctx context.Context, c benchCase, t *target) (sample, error) {
	if c.memory && t.restart != nil {
		if err := t.restart(); err != nil {
			return nil, err
		}
		if err := t.await(ctx, r.rows); err != nil {
			return nil, err
		}
	}
	if t.pid != 0 {
		_ = sandbox.ResetPeak(t.pid) // for another user's process, the peak stays that of its whole life
	}
	proxyBefore, serversBefore, err := r.usage(t)
	if err != nil {
		return nil, err
	}
	s, operations, err := c.drive(ctx, r, c, t)
	if err != nil {
		return nil, err
	}
	proxy, servers, err := r.usage(t)
	if err != nil {
		return nil, err
	}
	perOperation := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / operations }
	if operations > 0 {
		s[serverCPU] = perOperation(servers - serversBefore)
		if t.pid != 0 {
			s[proxyCPU] = perOperation(proxy.CPU - proxyBefore.CPU)
		}
	}
	if t.pid != 0 {
		s[peakMemory] = float64(proxy.PeakRSS) / (1 << 20)
	}
	return s, nil
}

func (r *rig) usage(t *target) (proxy sandbox.Usage, servers time.Duration, err error) {
	for _, server := range r.servers {
		usage, err := sandbox.ReadUsage(server.Pid())
		if err != nil {
			return proxy, 0, err
		}
		servers += usage.CPU
	}
	if t.pid != 0 {
		proxy, err = sandbox.ReadUsage(t.pid)
	}
	return proxy, servers, err
}
