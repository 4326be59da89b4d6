//go:build soak

package soak

import (
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
)

// closed stands for a lost connection among the error codes.
const closed = 2013

// outage is what clients may be told while a server or an instance is out of reach.
var outage = []uint16{
	closed, codec.ErNetRead, codec.ErLockDeadlock, codec.ErLockWaitTimeout, codec.ErOptionPreventsStatement,
	codec.ErConCount, codec.ErAutoincReadFailed, unreachable,
}

const unreachable = 1429

// codeOf returns an error's code, or 0 for what no fault explains: a wrong
// answer, a breach of the protocol or a hang.
func codeOf(err error) uint16 {
	for _, end := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.ECONNREFUSED, syscall.EPIPE} {
		if errors.Is(err, end) {
			return closed
		}
	}
	if strings.Contains(err.Error(), `sequence id 0, want 1, on "\xff`) { // a parting error, sent unasked
		return closed
	}
	return codec.ErrorCode(err)
}

// excuse is a time in which some errors are expected.
type excuse struct {
	fault   string
	codes   []uint16
	clients map[*client]bool // those whom it covers; nil is all
	until   time.Time        // zero while it lasts
}

// The sections of the report.
const (
	rounds    = "rounds of work"
	totals    = "totals"
	survived  = "faults survived"
	explained = "errors explained"
	violated  = "violations"
)

// record judges errors, and counts all that happens. It is safe for concurrent use.
type record struct {
	t        *testing.T
	examples *log.Logger // of the errors that were explained

	mu      sync.Mutex
	excuses []*excuse
	counts  map[string]map[string]int // by section and name
	awake   time.Time                 // when the watch for stalls last ran
}

// stall is how long this process must go without a CPU before the servers'
// and the instances' own time-outs may have run out.
const stall = time.Second

func newRecord(t *testing.T) *record {
	file, err := os.Create(filepath.Join(t.ArtifactDir(), "explained.log"))
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, file.Close()) })
	r := &record{t: t, examples: log.New(file, "", log.Ltime|log.Lmicroseconds), counts: map[string]map[string]int{}, awake: time.Now()}
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(stall / 10) {
			r.mu.Lock()
			r.noteStall()
			r.mu.Unlock()
		}
	}()
	return r
}

// noteStall takes a machine that stood still for one more fault.
func (r *record) noteStall() {
	const name = "a stall of the machine (not staged)"
	now := time.Now()
	if now.Sub(r.awake) > stall {
		r.excuses = append(r.excuses, &excuse{fault: name, codes: outage, until: now.Add(2 * stall)})
		r.add(totals, name, 1)
	}
	r.awake = now
}

func (r *record) open(fault string, codes []uint16) *excuse {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.excuses = append(r.excuses, &excuse{fault: fault, codes: codes})
	return r.excuses[len(r.excuses)-1]
}

// narrow has an excuse cover only the clients that this and further calls name.
func (r *record) narrow(e *excuse, clients ...*client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.clients == nil {
		e.clients = map[*client]bool{}
	}
	for _, c := range clients {
		e.clients[c] = true
	}
}

func (r *record) close(e *excuse) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.until = time.Now()
}

// cause names the fault that explains a code in a client's current round, if any does.
func (r *record) cause(c *client, code uint16) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteStall()
	for _, e := range r.excuses {
		if (e.until.IsZero() || e.until.After(c.began)) && (e.clients == nil || e.clients[c]) && slices.Contains(e.codes, code) {
			return e.fault
		}
	}
	return ""
}

// judge fails the test unless something explains the error that ended a round.
func (r *record) judge(c *client, err error) {
	code := codeOf(err)
	cause := r.cause(c, code)
	if cause == "" && c.lostToRival(err) {
		cause = "clients that compete for rows"
	}
	if cause != "" {
		if r.count(explained, fmt.Sprintf("%s: %d", cause, code)) <= 20 {
			r.examples.Printf("%s: %s: %v", cause, c.name, err)
		}
		return
	}
	kind := fmt.Sprintf("%s: error %d", c.name, code)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		kind = c.name + ": a hang"
	} else if code == 0 {
		kind = c.name + ": a wrong answer"
	}
	if r.count(violated, kind) <= 3 {
		r.t.Errorf("%s %s, for client %d of %s, in a round from %s: %v", time.Now().Format(time.StampMilli), kind,
			c.number, c.instance.name, c.began.Format(time.StampMilli), err)
	}
}

func (r *record) count(section, name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.add(section, name, 1)
}

func (r *record) add(section, name string, n int) int {
	if r.counts[section] == nil {
		r.counts[section] = map[string]int{}
	}
	r.counts[section][name] += n
	return r.counts[section][name]
}

func (r *record) increase(total string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(totals, total, n)
}

func (r *record) total(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[totals][name]
}

func (r *record) violations() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sum(violated)
}

func (r *record) sum(section string) (n int) {
	for _, count := range r.counts[section] {
		n += count
	}
	return n
}

func (r *record) print() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var text strings.Builder
	for _, section := range []string{totals, rounds, survived, explained, violated} {
		if section != totals {
			fmt.Fprintf(&text, "%d %s\n", r.sum(section), section)
		}
		for _, name := range slices.Sorted(maps.Keys(r.counts[section])) {
			fmt.Fprintf(&text, "%10d  %s\n", r.counts[section][name], name)
		}
	}
	r.t.Log("\n" + text.String())
}
