package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// sysbenchGrace is how much longer than its run sysbench may take, loading included.
const sysbenchGrace = 10 * time.Minute

// script returns the driver for one of sysbench's scripts.
func script(name string) driver {
	return func(ctx context.Context, r *rig, c benchCase, t *target) (sample, float64, error) {
		mode := map[string]string{text: "disable", prepared: "auto"}[c.mode]
		out, err := r.sysbench(ctx, t, name, "--db-ps-mode="+mode, fmt.Sprint("--threads=", c.threads),
			fmt.Sprint("--time=", r.seconds), "--rand-type=uniform", "--percentile=99", "run")
		if err != nil {
			return nil, 0, err
		}
		return parseSysbench(out)
	}
}

func (r *rig) sysbench(ctx context.Context, t *target, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(r.seconds)*time.Second+sysbenchGrace)
	defer cancel()
	table := []string{"--db-driver=mysql", "--auto_inc=off", fmt.Sprint("--table-size=", r.rows)}
	cmd := exec.CommandContext(ctx, r.sysbenchPath, slices.Concat(t.sysbenchFlags(), table, args)...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	process, err := sandbox.Spawn(cmd)
	if err != nil {
		return "", err
	}
	if err := process.Wait(); err != nil {
		_, cause, _ := strings.Cut(out.String(), "FATAL: ") // every thread repeats it
		cause, _, _ = strings.Cut(cause, "\nFATAL: `")
		return "", fmt.Errorf("sysbench through %s: %w: %.500s", t.name, err, cause)
	}
	return out.String(), nil
}

var summary = regexp.MustCompile(`(?s)queries: +(\d+) +\(([\d.]+) per sec.*ignored errors: +(\d+).*99th percentile: +([\d.]+)`)

func parseSysbench(out string) (s sample, queries float64, err error) {
	match := summary.FindStringSubmatch(out)
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(match[i], 64) // the pattern admits only numbers
		return n
	}
	if match == nil || number(1) == 0 {
		return nil, 0, fmt.Errorf("sysbench reported no queries:\n%s", out)
	}
	s = sample{rate: number(2), p99: number(4)}
	if retried := number(3); retried > 0 {
		s[retries] = retried
	}
	return s, number(1), nil
}
