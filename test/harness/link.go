package harness

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"testing"
)

// Direction is a way that bytes cross a Link.
type Direction int

// The directions.
const (
	ToServer Direction = iota
	ToClient
)

// Trigger describes a moment in a link's traffic: the first read, on any
// connection, that completes Text.
type Trigger struct {
	Direction Direction
	Text      string // at most 1 KiB
	After     bool   // the read is forwarded first; otherwise it is held back
	InOneRead bool   // the text must not straddle reads
}

// Link is a TCP relay that fails on demand. Its methods are safe for concurrent use.
type Link struct {
	Addr string

	target  string
	running sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond // broadcast on every change
	frozen  bool
	down    bool
	pipes   map[*pipe]bool
	traps   []*trap
	tap     func([]byte)
}

// pipe is one connection through a link.
type pipe struct {
	client, server net.Conn
	held           bool // a trap has sprung, so nothing else may pass; guarded by Link.mu
	stranded       bool // nothing will pass again; guarded by Link.mu
}

type trap struct {
	Trigger
	action func()
	done   chan struct{}
}

// NewLink listens on a loopback port and relays to target.
func NewLink(t testing.TB, target string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	l := &Link{Addr: listener.Addr().String(), target: target, pipes: map[*pipe]bool{}}
	l.changed = sync.NewCond(&l.mu)
	l.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		l.Cut()
		l.running.Wait()
	})
	return l
}

// Drop closes every connection. New ones still work.
func (l *Link) Drop() { l.change(l.closeAll) }

// Cut closes every connection, and each new one until Restore.
func (l *Link) Cut() {
	l.change(func() {
		l.down = true
		l.closeAll()
	})
}

// Freeze holds back all bytes and closes until Restore, as a silent network would.
func (l *Link) Freeze() { l.change(func() { l.frozen = true }) }

// Strand leaves every connection half open: the end that gone leads to is
// closed, and the other hears nothing until release closes it too. New ones still work.
func (l *Link) Strand(gone Direction) (release func()) {
	var stranded []*pipe
	l.change(func() {
		for p := range l.pipes {
			p.stranded, stranded = true, append(stranded, p)
			_ = map[Direction]net.Conn{ToServer: p.server, ToClient: p.client}[gone].Close()
		}
	})
	return func() {
		l.change(func() {
			for _, p := range stranded {
				l.close(p)
			}
		})
	}
}

// Restore undoes Cut and Freeze.
func (l *Link) Restore() { l.change(func() { l.down, l.frozen = false, false }) }

// Connections counts the open connections.
func (l *Link) Connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pipes)
}

// On runs action once, when the trigger's moment comes, and then closes the
// channel. Nothing passes on that connection meanwhile, so with After the
// request arrives but not its reply. The action is typically the link's Cut,
// Drop or Freeze, or a process's Kill or Freeze.
func (l *Link) On(trigger Trigger, action func()) <-chan struct{} {
	t := &trap{trigger, action, make(chan struct{})}
	l.change(func() { l.traps = append(l.traps, t) })
	return t.done
}

// Tap shows f each read that is on its way to the server, one at a time. It may
// overwrite the bytes. Nil ends it.
func (l *Link) Tap(f func(read []byte)) { l.change(func() { l.tap = f }) }

func (l *Link) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	l.changed.Broadcast()
}

func (l *Link) closeAll() {
	for p := range l.pipes {
		l.close(p)
	}
}

func (l *Link) close(p *pipe) {
	_, _ = p.client.Close(), p.server.Close()
	delete(l.pipes, p)
}

func (l *Link) serve(client net.Conn) {
	server, err := net.DialTimeout("tcp", l.target, patience)
	if err != nil {
		_ = client.Close()
		return
	}
	p := &pipe{client: client, server: server}
	l.change(func() {
		if l.pipes[p] = true; l.down {
			l.close(p)
		}
	})
	l.running.Go(func() { l.relay(p, ToServer, client, server) })
	l.relay(p, ToClient, server, client)
}

func (l *Link) relay(p *pipe, direction Direction, from, to net.Conn) {
	defer l.change(func() { l.close(p) })
	const overlap = 1 << 10 // kept from earlier reads, as Text may straddle them
	buffer := make([]byte, 64<<10)
	for kept := 0; ; {
		n, err := from.Read(buffer[kept:])
		seen := buffer[:kept+n]
		trap := l.admit(p, direction, seen, kept)
		if trap != nil && !trap.After {
			l.spring(p, trap)
			l.admit(p, direction, nil, 0)
		}
		if err == nil {
			_, err = to.Write(seen[kept:])
		}
		if trap != nil && trap.After {
			l.spring(p, trap)
		}
		if err != nil {
			return
		}
		kept = copy(buffer, seen[max(0, len(seen)-overlap):])
	}
}

// admit waits until bytes may pass. If those after the first old ones complete
// a trap's text, it takes that trap and holds the pipe.
func (l *Link) admit(p *pipe, direction Direction, seen []byte, old int) *trap {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.pipes[p] && (l.frozen || p.held || p.stranded) {
		l.changed.Wait()
	}
	if l.tap != nil && direction == ToServer && len(seen) > old {
		l.tap(seen[old:])
	}
	for i, t := range l.traps {
		from := max(0, old-len(t.Text)+1)
		if t.InOneRead {
			from = old
		}
		if t.Direction == direction && len(seen) > old && bytes.Contains(seen[from:], []byte(t.Text)) {
			l.traps = slices.Delete(l.traps, i, i+1)
			p.held = true
			return t
		}
	}
	return nil
}

func (l *Link) spring(p *pipe, t *trap) {
	t.action()
	l.change(func() { p.held = false })
	close(t.done)
}
