package reactor

import "slices"

const (
	maxBurst     = 64       // sockets
	maxBurstSize = 32 << 10 // of one socket's output
)

// burst is the sockets whose output goes out together, once no task is ready.
type burst struct {
	sockets []*Socket
	taken   [maxBurst]int
	submitter
}

// FlushSoon is Flush for an owner that has nothing more to do: the output goes
// before the loop polls again, in one system call with that of other sockets.
// It reports false, and does nothing, if the output is large or the peer is behind.
func (s *Socket) FlushSoon() bool {
	if s.backlog != nil || s.bulk != nil || s.err != nil || len(s.out) > maxBurstSize {
		return false
	}
	if b := &s.loop.burst; !s.bursting {
		s.bursting = true
		if b.sockets = append(b.sockets, s); len(b.sockets) == maxBurst {
			b.send()
		}
	}
	return true
}

func (b *burst) send() {
	b.sockets = slices.DeleteFunc(b.sockets, func(s *Socket) bool {
		s.bursting = false
		if s.seal(); s.backlog != nil || s.err != nil {
			s.flushFrom(0)
		}
		return len(s.out) == 0
	})
	taken := b.taken[:len(b.sockets)]
	if clear(taken); len(b.sockets) > 1 {
		b.submit(b.sockets, taken)
	}
	for i, s := range b.sockets {
		s.flushFrom(taken[i])
	}
	clear(b.sockets)
	b.sockets = b.sockets[:0]
}
