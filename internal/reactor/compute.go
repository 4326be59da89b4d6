package reactor

import (
	"runtime"
	"sync"
	"time"
)

const (
	extraProcessors = 4
	// extraLinger spaces the changes, each of which stops the world for a moment.
	extraLinger = 500 * time.Millisecond
)

// Compute is Offload for work that keeps a CPU busy. With a processor for each
// loop and none over, Go would let it take a loop's for 10 ms at a time.
func (t *Task) Compute(f func() error) error {
	extra.take()
	defer extra.giveBack()
	return t.Offload(f)
}

// extra raises GOMAXPROCS while there is such work, and leaves it to the kernel
// to favour the loops. Idle processors are not free: Go wakes a thread for one
// whenever a loop runs dry.
var extra processors

type processors struct {
	mu    sync.Mutex
	users int
	usual int // GOMAXPROCS without them; 0 while there are none
	timer *time.Timer
}

func (p *processors) take() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users++; p.usual == 0 {
		p.usual = runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + extraProcessors)
	}
}

func (p *processors) giveBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users--; p.timer == nil {
		p.timer = time.AfterFunc(extraLinger, p.retire)
	} else {
		p.timer.Reset(extraLinger)
	}
}

func (p *processors) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 && p.usual > 0 {
		runtime.GOMAXPROCS(p.usual)
		p.usual = 0
	}
}
