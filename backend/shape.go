package backend

import "time"

const (
	probation    = 8 // quick, small runs before a shape may be batched
	maxProbation = 4096
	costWindow   = 64 // samples
)

// Shape is what one loop has seen of the statements that share a plan. Only a
// shape that has proved quick and small is batched, because the statements of
// a batch wait for each other. The zero value has proved nothing.
type Shape struct {
	runs    int // quick and small, in a row
	penalty int // further runs that it owes for having stalled a batch

	// cost is the least time seen lately. The least, because a busy machine adds
	// waiting to every sample, and that is when batching is needed most.
	cost, least time.Duration
	samples     int

	size int // of the smallest reply, without some of its headers
}

// Trust spares a new shape its probation. It is for one that is quick and small by its nature.
func (s *Shape) Trust() { s.runs = probation }

func (s *Shape) admitted() bool { return s.runs >= probation+s.penalty && s.cost <= batchBudget/2 }

func (s *Shape) ranAlone(took time.Duration, size int) {
	if size == 0 || size > maxSmallSize || took > stallAfter {
		s.runs = 0
		return
	}
	s.runs = min(s.runs+1, probation+maxProbation)
	s.sample(took)
	s.saw(size)
}

func (s *Shape) saw(size int) {
	if s.size == 0 || size < s.size {
		s.size = size
	}
}

func (s *Shape) sample(took time.Duration) {
	if s.samples == 0 || took < s.least {
		s.least = took
	}
	if s.cost == 0 || took < s.cost {
		s.cost = took
	}
	if s.samples++; s.samples == costWindow {
		s.cost, s.samples = s.least, 0
		s.penalty = max(0, s.penalty-1)
	}
}

// stumble notes a reply that had to be asked for again.
func (s *Shape) stumble() { s.runs = 0 }

// demote notes a reply that held up a batch. Each time costs more to live down.
func (s *Shape) demote() {
	if s.runs > 0 {
		s.runs, s.penalty = 0, min(2*s.penalty+4*probation, maxProbation)
	}
}
