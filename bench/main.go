// Bench measures Caracal against a direct connection, HAProxy and any other
// running proxy. See README.md.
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
	workloads, modes, targets []string
	clients                   []int
	seconds, rounds, rows     int
	idleClients               int
	hosts, port               int
	binary                    string
	config                    []string
	others                    []*target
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

func parseFlags() (*options, error) {
	o := &options{targets: []string{direct, haproxy, caracal}}
	for _, w := range workloads {
		o.workloads = append(o.workloads, w.name)
	}
	chooseFlag(&o.workloads, "workloads", o.workloads, "all")
	chooseFlag(&o.targets, "targets", o.targets, "all")
	chooseFlag(&o.modes, "ps-mode", []string{text, prepared}, "each workload's own")
	flag.Func("clients", "sysbench's client `counts`, with commas (default each workload's own)", func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			n, err := strconv.Atoi(item)
			if err != nil || n < 1 || n > maxClients {
				return fmt.Errorf("use numbers from 1 to %d", maxClients)
			}
			o.clients = append(o.clients, n)
		}
		return nil
	})
	flag.IntVar(&o.seconds, "seconds", 4, "length of one run")
	flag.IntVar(&o.rounds, "rounds", 3, "runs of each workload on each target")
	flag.IntVar(&o.rows, "rows", 100_000, "rows in the table")
	flag.IntVar(&o.idleClients, "idle-clients", 10_000, "connections of the idle workload")
	flag.IntVar(&o.hosts, "hosts", 1, "servers that hold Caracal's four shards: 1 or 2")
	flag.IntVar(&o.port, "port", 0, "port of the first server; the second gets the next (default free ones)")
	flag.StringVar(&o.binary, "binary", "bin/caracal", "the Caracal to run")
	flag.Func("config", "`TOML` to merge into Caracal's configuration, such as server.batching=false (repeatable)", func(toml string) error {
		o.config = append(o.config, toml)
		return nil
	})
	flag.Func("proxy", "add a running proxy: `name,pid,[user:password@]host:port[/database]` (repeatable)", func(spec string) error {
		other, err := parseTarget(spec)
		o.others = append(o.others, other)
		return err
	})
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; -h lists the flags", flag.Arg(0))
	case o.hosts != 1 && o.hosts != 2:
		return nil, errors.New("-hosts must be 1 or 2")
	case o.seconds < 1 || o.rounds < 1 || o.idleClients < 1 || o.rows < 1000:
		return nil, errors.New("-seconds, -rounds and -idle-clients must be at least 1, and -rows at least 1000")
	}
	return o, nil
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

func run(ctx context.Context, o *options) error {
	r := &rig{options: o}
	defer r.stop()
	if err := r.start(ctx); err != nil {
		return err
	}
	fmt.Printf("%s on %d host(s), %d CPUs, %d rows; medians of %d runs of %d s; ratios are to HAProxy\n",
		r.version, o.hosts, runtime.NumCPU(), o.rows, o.rounds, o.seconds)
	cases := expand(o)
	var failures []error
	for i, c := range cases {
		results, err := r.compare(ctx, c, fmt.Sprintf("[%d/%d]", i+1, len(cases)))
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		failures = append(failures, err)
		report(os.Stdout, c.String(), results)
	}
	return errors.Join(failures...)
}

// compare runs a case on each target in turn, round after round, so that a
// change in the machine's load falls on all of them alike.
func (r *rig) compare(ctx context.Context, c benchCase, progress string) ([]*result, error) {
	var results []*result
	for _, t := range r.all {
		if c.suits(t) {
			results = append(results, &result{target: t})
		}
	}
	var failures []error
	for round := range r.rounds {
		for i := range results {
			res := results[(i+round)%len(results)] // none is always first
			if res.failed || ctx.Err() != nil {
				continue
			}
			fmt.Fprintf(os.Stderr, "%s %s, round %d/%d, %s: ", progress, c, round+1, r.rounds, res.target.name)
			s, err := r.trial(ctx, c, res.target)
			if res.failed = err != nil; res.failed {
				fmt.Fprintln(os.Stderr, "failed")
				failures = append(failures, fmt.Errorf("%s on %s: %w", c, res.target.name, err))
				continue
			}
			fmt.Fprintln(os.Stderr, s)
			res.samples = append(res.samples, s)
		}
	}
	return results, errors.Join(failures...)
}
