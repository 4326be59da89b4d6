package deadlock

import (
	"cmp"
	"slices"
	"time"
)

// waiter is a stalled session as instances tell each other of it, in JSON.
type waiter struct {
	ID       string `json:"id"`
	Instance string `json:"instance"`
	// Since, in Unix milliseconds, only ranks the waiters: clocks need not agree.
	Since   int64  `json:"since"`
	Holds   []Hold `json:"holds"`
	Waits   []Wait `json:"waits"` // those that the server shows to be for a lock
	ForPool bool   `json:"pool"`

	waited time.Duration // these two are set on this instance's own
	end    func()
}

// mayWaitFor reports whether w could be waiting for other, directly or through
// sessions on one host, in a way that no single server could see to be circular.
func (w *waiter) mayWaitFor(other *waiter) bool {
	if w == other {
		return false
	}
	if w.ForPool && w.Instance == other.Instance {
		return true
	}
	return slices.ContainsFunc(w.Waits, func(wait Wait) bool {
		held := slices.ContainsFunc(other.Holds, func(h Hold) bool {
			return h.Host == wait.Host && (h.Rows || wait.ForTables) && (len(wait.Behind) == 0 || slices.Contains(wait.Behind, h.Connection))
		})
		elsewhere := slices.ContainsFunc(other.Waits, func(o Wait) bool { return o.Host != wait.Host })
		return held && (elsewhere || other.ForPool)
	})
}

// rank orders waiters alike on every instance. Those that wait for a pool come
// first, which makes them no cycle's victim: only a lock can close a deadlock.
func rank(a, b *waiter) int {
	return cmp.Or(cmp.Compare(min(len(a.Waits), 1), min(len(b.Waits), 1)), cmp.Compare(a.Since, b.Since), cmp.Compare(a.ID, b.ID))
}

// victims returns the waiters to end in this round.
//
// Unless the servers tell who holds a lock, a cycle is only possible, never certain.
// Each cycle's suspect is the waiter that closed it. The earliest suspect is most
// likely the real one, with the others queued behind it, so it goes first, and
// the others only if they are still there when their wait is overdue.
func victims(waiters []*waiter, overdue time.Duration) (chosen []*waiter) {
	slices.SortFunc(waiters, rank)
	var spared []*waiter
	first := true
	for _, w := range waiters {
		if len(w.Waits) == 0 || !closesCycle(w, spared) {
			spared = append(spared, w)
			continue
		}
		if first || w.waited >= overdue {
			chosen = append(chosen, w)
		}
		first = false
	}
	return chosen
}

// closesCycle reports whether w may be waiting for itself, by way of the others.
func closesCycle(w *waiter, others []*waiter) bool {
	unvisited, reached := slices.Clone(others), []*waiter{w}
	for i := 0; i < len(reached); i++ {
		from := reached[i]
		if from.mayWaitFor(w) {
			return true
		}
		unvisited = slices.DeleteFunc(unvisited, func(to *waiter) bool {
			if from.mayWaitFor(to) {
				reached = append(reached, to)
				return true
			}
			return false
		})
	}
	return false
}
