package reactor

import (
	"slices"
	"time"
)

// sparePeriod is how long a spare must go unused before it is dropped.
const sparePeriod = 2 * time.Second

// Spares keeps finished things for reuse on one loop, so that steady work does
// not allocate. It drops those that nobody has needed for a while, so what a
// burst took comes back. The zero value is ready for use, and must not be copied.
type Spares[T any] struct {
	Drop func(T) // optional; is told of each one that is dropped

	kept   []T
	unused int // the first of kept, which have been there since the last trim
	timer  Timer
}

// Len counts the spares.
func (s *Spares[T]) Len() int { return len(s.kept) }

// Get takes the most recent spare, if there is one.
func (s *Spares[T]) Get() (spare T, found bool) {
	last := len(s.kept) - 1
	if last < 0 {
		return spare, false
	}
	spare, s.kept[last] = s.kept[last], spare
	s.kept, s.unused = s.kept[:last], min(s.unused, last)
	return spare, true
}

// Put keeps a spare.
func (s *Spares[T]) Put(l *Loop, spare T) {
	s.kept = append(s.kept, spare)
	if !s.timer.Pending() {
		s.watch(l)
	}
}

func (s *Spares[T]) watch(l *Loop) {
	if s.timer.Fire == nil {
		s.timer.Fire = func() {
			if s.trim(s.unused); len(s.kept) > 0 {
				s.watch(l)
			}
		}
	}
	l.SetTimer(&s.timer, After(sparePeriod))
}

// trim drops the n oldest.
func (s *Spares[T]) trim(n int) {
	if s.Drop != nil {
		for _, spare := range s.kept[:n] {
			s.Drop(spare)
		}
	}
	s.kept = slices.Delete(s.kept, 0, n)
	s.unused = len(s.kept)
}
