package server

import (
	"context"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/server/txn"
)

const (
	// drainRound is the pause between looks at the clients that are left.
	drainRound = 50 * time.Millisecond
	// quietSpell is how long a client must have been silent to be closed without
	// a reply to go with it. One that spoke more recently may be speaking again.
	quietSpell = 500 * time.Millisecond
)

var errShutdown = codec.Errorf(codec.ErServerShutdown, "Server shutdown in progress; connect again")

// Ready reports whether a load balancer should send new clients, and if not, why.
func (s *Server) Ready() (ready bool, reason string) {
	switch {
	case s.draining.Load():
		return false, "draining"
	case s.offline.Load():
		return false, "offline"
	}
	return true, ""
}

// SetOffline takes the instance out of its load balancer's rotation, or puts it
// back. Clients are served either way.
func (s *Server) SetOffline(offline bool) { s.offline.Store(offline) }

// Drain fails readiness, serves on for the delay, and then closes the listeners,
// and each client when it loses nothing by it. It returns when none is left, when
// the deadlines have passed, or when ctx ends.
func (s *Server) Drain(ctx context.Context, delay time.Duration) {
	s.draining.Store(true)
	cfg := &s.Current().Config.Server
	pause := func(d time.Duration) {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	pause(delay)
	s.closeListeners()

	for began, round := time.Now(), 0; s.connected() > 0 && ctx.Err() == nil; round++ {
		elapsed, waiting := time.Since(began), false
		s.eachClient(func(c *client) {
			// The quiet clients go first. Otherwise a pool that has lost a busy
			// connection would turn to a quiet one just as that is closed.
			c.leaving = round > 0
			deadline := cfg.DrainTimeout
			if c.transacting() {
				deadline = max(deadline, cfg.DrainTransactionTimeout)
			}
			switch {
			case c.state == closing || c.evicted || c.out.Socket == nil:
			case c.state == idle && c.unattached() && reactor.Now().Sub(c.since) >= quietSpell:
				c.disconnect(errShutdown)
			case elapsed >= deadline:
				s.Log.Warn("closing a client at the drain's deadline", "id", c.id, "client", c.peer, "in_transaction", c.transacting())
				c.evicted = true
				c.disconnect(errShutdown)
			}
			waiting = waiting || elapsed < deadline+time.Second
		})
		if !waiting { // recovery finishes what is still in doubt
			return
		}
		pause(drainRound)
	}
}

// transacting reports whether closing the client could undo work.
func (c *client) transacting() bool {
	if j := c.job; j != nil && j.Plan != nil && (j.Plan.Writes || j.Plan.Command != nil) {
		return true
	}
	return c.session != nil && c.session.Txn.Open()
}

// unattached reports whether a client between commands holds nothing that a new
// connection would lack, apart from its settings.
func (c *client) unattached() bool {
	s := c.session
	return s != nil && !s.Holding() && s.Upcoming == txn.Options{} && c.statements.cursors == 0 && c.statements.longData == 0
}

// mayLeave reports whether a draining client can be closed behind the reply to
// the job that it has just run. That is so where a pool would take the
// connection back: after a transaction, or after a statement outside any.
//
// The farewell then leaves in the same write as the reply, so that a driver
// knows the connection to be dead before it sends anything more.
func (c *client) mayLeave(command codec.Command, wasOpen bool) bool {
	plan := c.job.Plan
	ended := wasOpen || plan != nil && plan.Command == nil && c.session.Autocommit
	return (command == codec.ComQuery || command == codec.ComStmtExecute) && ended && c.unattached() && len(c.out.Socket.Input()) == 0
}
