package reactor

import (
	"fmt"
	"log/slog"

	"github.com/panjf2000/gnet/v2"
)

// callbacks passes gnet's events to the socket in the connection's context.
// A socket clears that context before it lets go of a connection, so it is
// never called back from inside one of its own methods.
type callbacks struct {
	gnet.BuiltinEventEngine
	loop *Loop
}

func (h *callbacks) OnOpen(c gnet.Conn) ([]byte, gnet.Action) {
	if s, ok := c.Context().(*Socket); ok {
		defer h.finish(s)
		s.onAttach(c)
	}
	return nil, gnet.None
}

func (h *callbacks) OnTraffic(c gnet.Conn) gnet.Action {
	// Everything is taken at once: gnet would copy leftovers again on each read.
	data, _ := c.Next(-1) // fails only when asked for more than there is
	switch owner := c.Context().(type) {
	case *Socket:
		defer h.finish(owner)
		owner.onData(data)
	case *Loop:
		owner.answerBell()
		owner.settle()
	}
	return gnet.None
}

func (h *callbacks) OnClose(c gnet.Conn, err error) gnet.Action {
	if s, ok := c.Context().(*Socket); ok {
		defer h.finish(s)
		if err == nil {
			err = ErrStopped // only gnet's own shutdown closes without a cause
		}
		s.conn = nil // gnet closes the descriptor, whose number may soon be another client's
		s.fail(err)
	}
	return gnet.None
}

// finish ends a socket's callback. A panic costs that socket and nothing else.
func (h *callbacks) finish(s *Socket) {
	if cause := recover(); cause != nil {
		LogPanic(h.loop.log, cause)
		h.loop.guard(func() { s.fail(errPanicked) })
	}
	h.loop.settle()
}

// gnetLog sends gnet's messages to slog. Its warnings are about events for
// descriptors closed earlier in the same turn, which is routine here.
type gnetLog struct{ log *slog.Logger }

func (g gnetLog) Debugf(string, ...any)        {}
func (g gnetLog) Infof(string, ...any)         {}
func (g gnetLog) Warnf(f string, args ...any)  { g.log.Debug("gnet: " + fmt.Sprintf(f, args...)) }
func (g gnetLog) Errorf(f string, args ...any) { g.log.Error("gnet: " + fmt.Sprintf(f, args...)) }
func (g gnetLog) Fatalf(f string, args ...any) { g.Errorf(f, args...) }
