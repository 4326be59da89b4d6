package deadlock

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const overdue = time.Second

// parse reads waiters such as "a>b", which holds host a and waits on host b. A
// capital is a host that was only read, and "pool" is a wait for a connection.
func parse(text string) (waiters []*waiter) {
	for i, field := range strings.Fields(text) {
		holds, waits, _ := strings.Cut(field, ">")
		w := &waiter{ID: fmt.Sprint(i), Since: int64(i), ForPool: waits == "pool"}
		for _, host := range strings.Split(holds, "") {
			w.Holds = append(w.Holds, Hold{Host: strings.ToLower(host), Rows: host == strings.ToLower(host)})
		}
		for _, host := range strings.Split(strings.TrimPrefix(waits, "pool"), "") {
			w.Holds, w.Waits = append(w.Holds, Hold{Host: host, Rows: true}), append(w.Waits, Wait{Host: host})
		}
		waiters = append(waiters, w)
	}
	return waiters
}

func TestVictims(t *testing.T) {
	for waiters, want := range map[string]string{
		"a>b":             "",
		">ab":             "",
		"a>b a>b a>b":     "",
		"a>b b>c":         "",
		"a>b B>a":         "",
		"a>pool b>pool":   "",
		"a>b b>a":         "1",
		">ab >ab":         "1",
		"a>b b>c c>a":     "2",
		"b>a a>pool":      "0",
		"a>b b>a b>a a>b": "1",
	} {
		got := ""
		for _, w := range victims(parse(waiters), overdue) {
			got += w.ID
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", waiters, got, want)
		}
	}
}

// Whoever really waits for whom, no cycle across hosts outlives being overdue, and
// instances agree on the victims in whatever order they hear of the waiters.
func TestNoDeadlockSurvives(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		n := 2 + random.IntN(7)
		waiters, blocker := make([]*waiter, n), map[*waiter]*waiter{}
		for i := range waiters {
			wait := Wait{Host: fmt.Sprint(random.IntN(4))}
			waiters[i] = &waiter{ID: fmt.Sprint(i), Since: random.Int64N(4), Waits: []Wait{wait}, waited: overdue}
		}
		for i, w := range waiters {
			holder := waiters[(i+1+random.IntN(n-1))%n]
			blocker[w], holder.Holds = holder, append(holder.Holds, Hold{Host: w.Waits[0].Host, Rows: true})
		}
		chosen := victims(slices.Clone(waiters), overdue)
		random.Shuffle(n, func(i, j int) { waiters[i], waiters[j] = waiters[j], waiters[i] })
		if !slices.Equal(chosen, victims(slices.Clone(waiters), overdue)) {
			t.Errorf("seed %d: the order decides", seed)
		}
		for _, w := range waiters {
			across := false
			for at, steps := w, 0; steps < n && !slices.Contains(chosen, at); steps++ {
				across = across || at.Waits[0].Host != w.Waits[0].Host
				if at = blocker[at]; at == w && across {
					t.Fatalf("seed %d: waiter %s is still deadlocked", seed, w.ID)
				}
			}
		}
	}
}
