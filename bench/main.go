// Bench measures Caracal against a direct connection, HAProxy and any other
// proxy. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// options holds the command line.
type options struct {
	groups                  []group
	targets                 []string
	peers                   []peer
	seconds, rounds         int
	rows, streamRows, crowd int
	binary, chart           string
	config                  []string
}

func main() {
	opts, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func parseFlags() (o *options, err error) {
	o = &options{targets: []string{direct, haproxy, caracal}}
	var choice selection
	list := flag.String("workloads", headline, "a `list` of suites, and of workloads as NAME or NAME@SETUP\n"+vocabulary())
	chooseFlag(&o.targets, "targets", o.targets, "all")
	chooseFlag(&choice.modes, "ps-mode", []string{text, prepared}, "each workload's own")
	flag.Func("clients", "client `counts`, with commas (default each workload's own)", func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(item)
			if err != nil || n < 1 || n > maxClients {
				return fmt.Errorf("use numbers from 1 to %d", maxClients)
			}
			choice.clients = append(choice.clients, n)
		}
		return nil
	})
	flag.IntVar(&o.seconds, "seconds", 3, "length of one run")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each workload on each target")
	flag.IntVar(&o.rows, "rows", 100_000, "rows in a table")
	flag.IntVar(&o.streamRows, "stream-rows", 1_000_000, "rows in the table that is streamed")
	flag.IntVar(&o.crowd, "idle-clients", 10_000, "connections of the idle and beside_idle workloads")
	flag.StringVar(&o.binary, "binary", "bin/caracal", "the Caracal to run")
	flag.StringVar(&o.chart, "chart", "bin/bench.svg", "the `file` for a chart of the headline suite, if that is run")
	flag.Func("config", "`TOML` to merge into Caracal's configuration, such as server.batching=false (repeatable)", func(toml string) error {
		o.config = append(o.config, toml)
		return nil
	})
	flag.Func("peer", "add a proxy in front of the unsharded tables: `name=command` (repeatable)", o.addPeer(false))
	flag.Func("sharding-peer", "add a proxy in front of the four shards: `name=command` (repeatable)", o.addPeer(true))
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; -h lists the flags", flag.Arg(0))
	case o.seconds < 1 || o.rounds < 1 || o.crowd < 1 || o.rows < 1000 || o.streamRows < 1000:
		return nil, errors.New("-seconds, -rounds and -idle-clients must be at least 1, and -rows and -stream-rows at least 1000")
	}
	choice.streamRows = o.streamRows
	o.groups, err = choice.expand(*list)
	return o, err
}

// chooseFlag defines a flag whose value is some of the choices.
func chooseFlag(chosen *[]string, name string, choices []string, fallback string) {
	all := strings.Join(choices, ",")
	flag.Func(name, fmt.Sprintf("a `list` out of %s (default %s)", all, fallback), func(list string) error {
		*chosen = strings.Split(list, ",")
		if slices.ContainsFunc(*chosen, func(item string) bool { return !slices.Contains(choices, item) }) {
			return fmt.Errorf("choose from %s", all)
		}
		return nil
	})
}

func (o *options) addPeer(shards bool) func(string) error {
	return func(spec string) error {
		name, command, _ := strings.Cut(spec, "=")
		if name == "" || command == "" {
			return errors.New("write it like other=./start-other.sh")
		}
		if slices.Contains([]string{direct, haproxy, caracal}, name) || slices.ContainsFunc(o.peers, func(p peer) bool { return p.name == name }) {
			return fmt.Errorf("there is a target named %s already; choose another name", name)
		}
		o.peers = append(o.peers, peer{name, command, shards})
		return nil
	}
}

// run prints a table for each group. A case that fails on one target costs only that line.
func run(ctx context.Context, o *options) error {
	r := newRig(o)
	defer r.stop()
	version, err := r.start(ctx)
	if err != nil {
		return err
	}
	method := fmt.Sprintf("Server %s, %d CPUs, %s rows; medians of %d × %d s", version, runtime.NumCPU(), commas(o.rows), o.rounds, o.seconds)
	fmt.Println(method + ".")
	var failures []error
	for _, g := range o.groups {
		var done []comparison
		for i, c := range g.cases {
			results, err := r.compare(ctx, c, fmt.Sprintf("[%s %d/%d]", g.name, i+1, len(g.cases)))
			if ctx.Err() != nil {
				fmt.Print(table(g.name, done))
				return errors.Join(append(failures, errors.New("interrupted"))...)
			}
			done, failures = append(done, comparison{c, results}), append(failures, err)
		}
		fmt.Print(table(g.name, done))
		if g.name == headline {
			failures = append(failures, os.WriteFile(o.chart, []byte(chart(done, method)), 0o644))
			fmt.Fprintln(os.Stderr, "The chart is in", o.chart)
		}
	}
	return errors.Join(failures...)
}
