package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// script returns the driver for one of sysbench's scripts.
func script(file string, flags ...string) driver {
	return func(ctx context.Context, t *trial) (sample, float64, error) {
		sum, err := t.runScript(ctx, file, flags...)
		s := sample{rate: sum.queries / sum.seconds, p99: sum.p99}
		if sum.retries > 0 {
			s[retries] = sum.retries
		}
		return s, sum.queries, err
	}
}

// bulkInsert has one client. Its operations are sysbench's events, which are rows.
func bulkInsert(ctx context.Context, t *trial) (sample, float64, error) {
	sum, err := t.runScript(ctx, "bulk_insert")
	return sample{rate: sum.events / sum.seconds}, sum.events, err
}

func (t *trial) runScript(ctx context.Context, file string, flags ...string) (summary, error) {
	mode := "disable"
	if t.mode == prepared {
		mode = "auto"
	}
	out := &transcript{onStart: t.begin}
	err := t.sysbench(ctx, t.target, out, file, "run", slices.Concat(flags, []string{
		"--db-ps-mode=" + mode, fmt.Sprint("--threads=", max(1, t.threads)), fmt.Sprint("--time=", t.seconds), "--percentile=99",
	})...)
	if err != nil {
		return summary{}, err
	}
	return parseSummary(out.text.String())
}

// transcript collects what sysbench prints.
type transcript struct {
	text    strings.Builder
	onStart func() // if not nil, is called once all clients have logged in
}

func (o *transcript) Write(p []byte) (int, error) {
	o.text.Write(p)
	if o.onStart != nil && strings.Contains(o.text.String(), "Threads started!") {
		o.onStart()
		o.onStart = nil
	}
	return len(p), nil
}

// sysbench runs a command of a script. The flags override the benchmark's own.
func (r *rig) sysbench(ctx context.Context, t *target, out *transcript, file, command string, flags ...string) error {
	args := append(t.sysbenchFlags(), "--rand-type=uniform")
	if file != "bulk_insert" { // the one script that does not know these
		args = append(args, "--auto_inc=off", fmt.Sprint("--table-size=", r.rows))
	}
	cmd := exec.CommandContext(ctx, r.sysbenchPath, slices.Concat(args, flags, []string{file, command})...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, out, out
	process, err := sandbox.Spawn(cmd)
	if err != nil {
		return err
	}
	if err := process.Wait(); err != nil {
		cause := out.text.String()
		cause = cause[max(0, strings.Index(cause, "FATAL: ")):]
		cause, _, _ = strings.Cut(cause, "\nFATAL: `") // every thread repeats it
		return fmt.Errorf("sysbench through %s: %w: %.500s", t.name, err, cause)
	}
	return nil
}

// summary is what sysbench prints after a run.
type summary struct{ queries, retries, seconds, events, p99 float64 }

var summaryForm = regexp.MustCompile(
	`(?s)queries: +(\d+) .*ignored errors: +(\d+).*total time: +([\d.]+)s.*number of events: +(\d+).*99th percentile: +([\d.]+)`)

func parseSummary(out string) (summary, error) {
	match := summaryForm.FindStringSubmatch(out)
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(match[i], 64) // the pattern admits only numbers
		return n
	}
	if match == nil || number(1) == 0 {
		return summary{}, fmt.Errorf("sysbench reported no queries:\n%s", out)
	}
	return summary{number(1), number(2), number(3), number(4), number(5)}, nil
}
