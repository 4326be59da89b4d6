package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// trialGrace is how much longer than -seconds a run, or the loading of its data, may take.
const trialGrace = 5 * time.Minute

// compare runs a case on each target in turn, round after round, so that a
// change in the machine's load falls on all of them alike.
func (r *rig) compare(ctx context.Context, c benchCase, progress string) ([]*result, error) {
	targets, err := r.enter(ctx, c.setup)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c, err)
	}
	var results []*result
	for _, t := range targets {
		if t.pools || !c.pooling {
			results = append(results, &result{target: t.name})
		}
	}
	var failures []error
	for round := range r.rounds {
		for i := range results {
			res := results[(i+round)%len(results)] // none is always first
			if res.failed || ctx.Err() != nil {
				continue
			}
			fmt.Fprintf(os.Stderr, "%s %s, round %d/%d, %s: ", progress, c, round+1, r.rounds, res.target)
			s, err := (&trial{rig: r, benchCase: c, target: find(targets, res.target)}).run(ctx)
			if res.failed = err != nil; res.failed {
				fmt.Fprintln(os.Stderr, "failed")
				failures = append(failures, fmt.Errorf("%s on %s: %.600s", c, res.target, err.Error()))
				continue
			}
			fmt.Fprintln(os.Stderr, s)
			res.samples = append(res.samples, s)
		}
	}
	return results, errors.Join(failures...)
}

// trial is one run of a case on a target.
type trial struct {
	*rig
	benchCase
	target *target

	first, last *reading
	meterErr    error
}

// reading is what the proxy and the servers have consumed up to some moment.
type reading struct {
	at      time.Time
	proxy   sandbox.Usage
	servers time.Duration
}

// begin starts the clock and the count of CPU time. A driver calls it again to leave its preparations out.
func (t *trial) begin() { t.first = t.read() }

// end stops the count. A driver calls it to leave its checks out.
func (t *trial) end() {
	if t.last == nil {
		t.last = t.read()
	}
}

func (t *trial) elapsed() time.Duration { return time.Since(t.first.at) }

// running reports whether the run has time left.
func (t *trial) running() bool { return t.elapsed() < t.length() }

func (t *trial) length() time.Duration { return time.Duration(t.seconds) * time.Second }

func (t *trial) read() *reading {
	usage := func(pid int) sandbox.Usage {
		u, err := sandbox.ReadUsage(pid)
		t.meterErr = cmp.Or(t.meterErr, err)
		return u
	}
	r := &reading{at: time.Now()}
	for _, server := range t.target.store.servers {
		r.servers += usage(server.Pid()).CPU
	}
	if t.target.pid != 0 {
		r.proxy = usage(t.target.pid)
	}
	return r
}

// run drives the load, and adds what the proxy and the servers consumed.
func (t *trial) run(ctx context.Context) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, t.length()+trialGrace)
	defer cancel()
	if err := t.target.store.provide(ctx, t.rig, t.data, t.spoils); err != nil {
		return nil, err
	}
	proxied := t.target.pid != 0
	if t.memory && proxied {
		if err := t.target.restart(); err != nil {
			return nil, err
		}
		if err := t.target.await(ctx); err != nil {
			return nil, err
		}
	}
	t.begin()
	s, operations, err := t.drive(ctx, t)
	t.end()
	if err = cmp.Or(err, t.meterErr); err != nil {
		return nil, err
	}
	perOperation := func(cpu time.Duration) float64 { return cpu.Seconds() * 1e6 / operations }
	if operations > 0 {
		s[serverCPU] = perOperation(t.last.servers - t.first.servers)
		if proxied {
			s[proxyCPU] = perOperation(t.last.proxy.CPU - t.first.proxy.CPU)
		}
	}
	if t.memory && proxied {
		s[peakMemory] = float64(t.last.proxy.PeakRSS) / (1 << 20)
	}
	return s, nil
}
