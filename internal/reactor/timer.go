package reactor

import (
	"container/heap"
	"time"
)

// Instant is a reading of the monotonic clock.
type Instant int64

// Never is the deadline that does not come.
const Never Instant = 0

var epoch = time.Now().Add(-time.Nanosecond)

// Now reads the clock. It is safe from any goroutine.
func Now() Instant { return Instant(time.Since(epoch)) }

// After is the instant d from now, or Never if d is zero.
func After(d time.Duration) Instant {
	if d == 0 {
		return Never
	}
	return Now().Add(d)
}

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Timer calls Fire on the loop when its time comes. It is meant to be
// embedded: setting and stopping it do not allocate.
type Timer struct {
	Fire func()
	at   Instant
	slot int // position in the heap, plus one; zero when not set
}

// Pending reports whether the timer is set.
func (t *Timer) Pending() bool { return t.slot != 0 }

// SetTimer sets or moves t. Never stops it.
func (l *Loop) SetTimer(t *Timer, at Instant) {
	t.at = at
	switch {
	case at == Never:
		if t.slot != 0 {
			heap.Remove(&l.timers, t.slot-1)
		}
		return
	case t.slot != 0:
		heap.Fix(&l.timers, t.slot-1)
	default:
		heap.Push(&l.timers, t)
	}
	l.setAlarm(at)
}

// setAlarm only ever moves the alarm forward in the queue. Most timers are
// stopped long before they are due, and an early alarm costs one idle turn.
func (l *Loop) setAlarm(at Instant) {
	if l.alarmAt == Never || at < l.alarmAt {
		l.alarmAt = at
		l.alarm.Reset(at.Sub(Now()))
	}
}

func (l *Loop) fireTimers() {
	now := Now()
	if l.alarmAt == Never || now < l.alarmAt {
		return
	}
	for len(l.timers) > 0 && l.timers[0].at <= now {
		l.guard(heap.Pop(&l.timers).(*Timer).Fire)
	}
	l.alarmAt = Never
	if len(l.timers) > 0 {
		l.setAlarm(l.timers[0].at)
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].at < h[j].at }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*Timer)
	*h = append(*h, t)
	t.slot = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	t.slot = 0
	return t
}
