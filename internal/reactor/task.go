package reactor

import (
	"errors"
	"iter"
	"time"
)

// ErrDeadline is returned by a wait whose deadline has passed.
var ErrDeadline = errors.New("timed out")

// maxResting bounds the finished coroutines that a loop keeps for reuse.
const maxResting = 1024

// Runner is the work of a task.
type Runner interface{ Run(*Task) }

// Func makes a Runner of a function.
type Func func(*Task)

// Run calls f.
func (f Func) Run(t *Task) { f(t) }

// Task is a coroutine of a loop: sequential code that hands the loop back at
// each wait. It never runs beside other code of that loop. Tasks are reused,
// so starting one does not allocate, and a Task is not to be cancelled once
// its Runner has returned.
type Task struct {
	loop    *Loop
	runner  Runner // nil while resting
	next    func() (struct{}, bool)
	retire  func()
	suspend func(struct{}) bool
	timer   Timer
	cause   error // set by Cancel

	queued, yielding, expired bool
}

// Go starts r as a task. It first runs when the current callback or task
// has finished or waits.
func (l *Loop) Go(r Runner) *Task {
	t, found := l.resting.Get()
	if !found {
		t = &Task{loop: l}
		t.timer.Fire = func() { t.expired = true; t.Wake() }
		t.next, t.retire = iter.Pull(t.live)
	}
	t.runner, t.cause = r, nil
	t.Wake()
	return t
}

func (t *Task) live(suspend func(struct{}) bool) {
	t.suspend = suspend
	for {
		t.run()
		t.runner = nil
		if t.loop.resting.Len() >= maxResting {
			return
		}
		t.loop.resting.Put(t.loop, t)
		if !suspend(struct{}{}) {
			return
		}
	}
}

func (t *Task) run() {
	defer t.loop.survive()
	t.runner.Run(t)
}

func (t *Task) resume() {
	t.queued = false
	if t.runner != nil {
		t.next()
	}
}

// Loop returns the loop that the task runs on.
func (t *Task) Loop() *Loop { return t.loop }

// Wake ends the task's current wait, or its next one if it is running. A nil
// task is ignored.
func (t *Task) Wake() {
	if t != nil && !t.queued {
		t.queued = true
		t.loop.ready = append(t.loop.ready, t)
	}
}

// Wait suspends the task until Wake or the deadline. It can return nil for no
// reason, so callers wait in a loop on their own condition.
func (t *Task) Wait(deadline Instant) error {
	if deadline == Never {
		t.suspend(struct{}{})
		return nil
	}
	t.expired = false
	t.loop.SetTimer(&t.timer, deadline)
	t.suspend(struct{}{})
	if t.expired {
		return ErrDeadline
	}
	t.loop.SetTimer(&t.timer, Never)
	return nil
}

// Cancel asks the task to give up for the given cause, or withdraws the
// request if it is nil. Only waits that say so are cut short: a socket's are
// not, because a commit must run to its end.
func (t *Task) Cancel(cause error) {
	t.cause = cause
	if cause != nil {
		t.Wake()
	}
}

// Err returns the cause given to Cancel.
func (t *Task) Err() error { return t.cause }

// Sleep waits for d, or until the task is cancelled.
func (t *Task) Sleep(d time.Duration) error {
	for until := Now().Add(d); t.cause == nil; {
		if t.Wait(until) != nil {
			break
		}
	}
	return t.cause
}

// Yield lets the loop finish its turn and poll the sockets again. Long work
// calls it to share the loop.
func (t *Task) Yield() {
	l := t.loop
	if len(l.yielded) == 0 {
		l.ring()
	}
	l.yielded, t.yielding = append(l.yielded, t), true
	for t.yielding {
		t.suspend(struct{}{})
	}
}

// Offload runs f on a goroutine of its own and waits for it. It is for work
// that blocks or takes long; f must bound its own time and must not touch
// what the loop may change meanwhile.
func (t *Task) Offload(f func() error) error {
	err, done := errPanicked, false
	go func() {
		defer t.loop.Post(func() { done = true; t.Wake() })
		defer t.loop.survive()
		err = f()
	}()
	for !done {
		t.suspend(struct{}{})
	}
	return err
}

// Visit runs f on another loop, or on the task's own, and waits for it.
func (t *Task) Visit(other *Loop, f func()) {
	done := false
	visit := func() {
		defer t.loop.Post(func() { done = true; t.Wake() })
		f()
	}
	for posted := other.Post(visit); posted && !done; {
		t.suspend(struct{}{})
	}
}
