package schema

import (
	"errors"
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

const (
	// leaseTerm is how long a reading of the version row is trusted.
	leaseTerm = time.Second
	// writePatience is how long a write waits for a lease that has run out, unless
	// the first host may take longer to replace its primary.
	writePatience = 10 * time.Second
	// A waiter looks at the lease again after a pause between these.
	minPause, maxPause = 250 * time.Microsecond, 20 * time.Millisecond
)

// lease is the outcome of one renewal. It is immutable.
type lease struct {
	began, until reactor.Instant
	// err says why the latest renewal failed. The rest, but for began, is then
	// that of the last one that succeeded.
	err error
	shared
	self instance
	// published counts the calls of Publish that the version row holds.
	published uint64
}

func (l *lease) valid() bool { return reactor.Now() < l.until }

// failed reports whether a renewal that began after the given instant has failed.
// A lost connection does not count: the next attempt finds the server, or the one
// that has replaced it.
func (l *lease) failed(since reactor.Instant) bool {
	return l.err != nil && l.began >= since && !backend.Lost(l.err)
}

// await waits until the lease satisfies done. Its error is the task's, or ErrDeadline.
func (db *database) await(t *reactor.Task, patience time.Duration, done func(*lease) bool) (*lease, error) {
	for start := reactor.Now(); ; {
		l, waited := db.lease.Load(), reactor.Now().Sub(start)
		switch {
		case done(l):
			return l, nil
		case waited >= patience:
			return l, reactor.ErrDeadline
		}
		if err := t.Sleep(min(max(waited/8, minPause), maxPause)); err != nil {
			return l, err
		}
	}
}

// renew waits for a valid lease, or for an attempt to fail.
func (db *database) renew(t *reactor.Task, patience time.Duration) error {
	asked := db.renewer.poke()
	l, err := db.await(t, patience, func(l *lease) bool { return db.trusted(l) || l.failed(asked) })
	switch {
	case errors.Is(err, reactor.ErrDeadline):
		return codec.Errorf(codec.ErLockWaitTimeout, "Caracal cannot renew its lease on the catalog of '%s', since host '%s' does not answer; try again",
			db.config.Name, db.config.Shards[0].Host)
	case err != nil || db.trusted(l):
		return err
	}
	return l.err
}

// Publish follows DDL on a database. It releases the mark, which may be nil,
// and returns when no instance plans with the old catalog any more. It cannot
// fail: what it does not wait for is done in the background.
func (k *Keeper) Publish(t *reactor.Task, name string, m *Mark) {
	db := k.databases[name]
	if db.renewer == nil {
		_ = k.Refresh(t, name) // the watch tries again
		return
	}
	ticket, asked := db.renewer.withdraw(m, true), db.renewer.poke()
	l, err := db.await(t, loadTimeout, func(l *lease) bool { return l.published >= ticket || l.failed(asked) })
	if version := l.version; err == nil && l.err == nil {
		_, _ = db.await(t, leaseTerm, func(l *lease) bool { // by then their leases have run out
			return !slices.ContainsFunc(l.others, func(i instance) bool { return i.seen < version })
		})
	}
}
