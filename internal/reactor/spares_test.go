package reactor

import (
	"slices"
	"testing"
	"time"
)

func TestSparesInUseStay(t *testing.T) {
	l := startLoop(t)
	var dropped []int
	check(t, l.Do(func(*Task) error {
		s := Spares[int]{Drop: func(n int) { dropped = append(dropped, n) }}
		for n := range 4 {
			s.Put(l, n)
		}
		for range 3 {
			s.timer.Fire()
			n, _ := s.Get()
			s.Put(l, n)
		}
		l.SetTimer(&s.timer, Never)
		return nil
	}))
	if !slices.Equal(dropped, []int{0, 1, 2}) {
		t.Errorf("dropped %v, want all but the one in use", dropped)
	}
}

func TestBurstLeavesNoCoroutines(t *testing.T) {
	t.Parallel()
	l := startLoop(t)
	check(t, l.Do(func(task *Task) error {
		for range 100 {
			l.Go(Func(func(*Task) {}))
		}
		if task.Yield(); l.resting.Len() != 100 {
			t.Errorf("%d coroutines rest after the burst", l.resting.Len())
		}
		for deadline := After(patience); l.resting.Len() > 0; _ = task.Sleep(50 * time.Millisecond) {
			if Now() > deadline {
				return ErrDeadline
			}
		}
		return nil
	}))
}

func TestSmallUsesDoNotKeepALargeBuffer(t *testing.T) {
	l := startLoop(t)
	check(t, l.Do(func(*Task) error {
		p := &l.buffers
		if p.put(make([]byte, maxKeptBuffer)); p.kept != maxKeptBuffer {
			t.Errorf("%d bytes are kept after a large use", p.kept)
		}
		p.filled = p.filled.Add(-2 * sparePeriod)
		if p.put(append(p.get(), "ping"...)); p.kept != 0 {
			t.Errorf("%d bytes are kept when only small uses have followed", p.kept)
		}
		return nil
	}))
}
