package txn

import (
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/server/txn/deadlock"
)

// watch looks now and then at a session that holds several hosts, and tells the
// deadlock detector if it is stalled. Statements pay nothing for it.
type watch struct {
	loop   *reactor.Loop
	timer  reactor.Timer
	armed  bool
	serial uint64 // counts statements

	pool  string // the host whose pool the session waits for, if any
	since reactor.Instant
}

func (w *watch) start(x *Transaction, loop *reactor.Loop) {
	if w.armed {
		return
	}
	if w.loop == nil {
		w.loop, w.timer.Fire = loop, x.look
	}
	w.armed = true
	loop.SetTimer(&w.timer, reactor.After(deadlock.Round))
}

func (x *Transaction) look() {
	w := &x.watch
	w.armed = false
	if len(x.branches) < 2 && w.pool == "" {
		return
	}
	w.start(x, w.loop)
	var stall deadlock.Stall
	stalledAfter := x.coordinator.detector.Threshold()
	for i := range x.branches {
		b := &x.branches[i]
		if waited := b.conn.Waiting(); waited >= stalledAfter {
			stall.Waited = max(stall.Waited, waited)
			stall.Waits = append(stall.Waits, deadlock.Wait{Host: b.host, Connection: b.conn.ID(), ForRows: b.locked})
		}
	}
	stall.ForPool = w.pool != "" && reactor.Now().Sub(w.since) >= stalledAfter
	if x.shields > 0 || x.deadlock || stall.Waits == nil && !stall.ForPool {
		return
	}
	for i := range x.branches {
		b := &x.branches[i]
		stall.Holds = append(stall.Holds, deadlock.Hold{Host: b.host, Rows: b.locked, Connection: b.conn.ID()})
	}
	serial := w.serial
	stall.End = func() { w.loop.Post(func() { x.endDeadlock(serial) }) }
	x.coordinator.detector.Report(w.loop, x, stall)
}

// endDeadlock interrupts a statement, if it is still stalled. Finish then rolls
// back, and answers as a server would.
func (x *Transaction) endDeadlock(serial uint64) {
	if serial != x.watch.serial || x.shields > 0 {
		return
	}
	for i := range x.branches {
		if x.branches[i].conn.Waiting() >= deadlock.Round {
			x.deadlock = true
			x.Interrupt()
			return
		}
	}
}
