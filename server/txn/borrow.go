package txn

import (
	"cmp"
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// overdraftAfter is how long a session waits for a pool, against the order of
// the hosts, before it looks whether it may have a reserved connection.
const overdraftAfter = 5 * time.Millisecond

// borrow adds a connection to those that the session holds.
func (x *Transaction) borrow(t *reactor.Task, pool *backend.Pool, need backend.Need) (conn *backend.Conn, err error) {
	host := pool.Host()
	if need.Urgent = len(x.branches) > 0; need.Urgent {
		x.watch.start(x, t.Loop())
		x.watch.pool, x.watch.since = host, reactor.Now()
	}
	if x.overdrawn || slices.ContainsFunc(x.branches, func(b branch) bool { return b.host > host }) {
		conn, err = x.overdraw(t, pool, need)
	} else {
		conn, err = pool.Borrow(t, need)
	}
	if x.watch.pool = ""; err == nil {
		x.branches = append(x.branches, branch{conn: conn, host: host, reserved: conn.Pool() != pool})
	}
	return conn, err
}

// overdraw borrows for a session that could be part of a deadlock on the pools.
// Each such cycle holds a session that waits for one host while it has a later
// one. One of those at a time may take reserved connections, so it waits for no
// pool again, and what it gives back lets the others go on.
func (x *Transaction) overdraw(t *reactor.Task, pool *backend.Pool, need backend.Need) (*backend.Conn, error) {
	timeout := cmp.Or(need.Patience, x.coordinator.config.Hosts[pool.Host()].PoolTimeout)
	for end := reactor.After(timeout); ; {
		brief := need
		brief.Patience = overdraftAfter
		conn, err := pool.Borrow(t, brief)
		switch {
		case codec.ErrorCode(err) != codec.ErConCount:
			return conn, err
		case x.overdrawn || x.coordinator.overdrawn.CompareAndSwap(false, true):
			x.overdrawn = true
			return pool.Reserve().Borrow(t, need)
		case reactor.Now() > end:
			return nil, pool.Exhausted(timeout)
		}
	}
}

// release gives back the connections that nothing ties to the session.
func (x *Transaction) release() {
	x.branches = slices.DeleteFunc(x.branches, func(b branch) bool {
		if b.joined || b.pins != 0 {
			return false
		}
		b.conn.Release()
		return true
	})
	if x.overdrawn && !slices.ContainsFunc(x.branches, func(b branch) bool { return b.reserved }) {
		x.overdrawn = false
		x.coordinator.overdrawn.Store(false)
	}
}
