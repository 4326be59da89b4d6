// Package peers gives clients connection ids that no other instance uses, and
// carries a KILL to the instance that has its target. docs/operations.md
// describes the stored formats.
package peers

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/server/schema"
)

// An id is a leased prefix and a serial number, or, for an instance without a
// lease, a random number from unleased up. All fit a signed 32-bit integer.
const (
	serialBits = 21
	serials    = 1 << serialBits
	unleased   = 1 << 30
	prefixes   = unleased >> serialBits
)

const (
	// leaseTerm outlasts a failover, since a prefix must stay taken while its clients live.
	leaseTerm     = 2 * time.Minute
	renewalPause  = 10 * time.Second
	retryPause    = time.Second
	closePatience = time.Second
)

var prefixTable = schema.OwnTable{
	Name:    "_caracal_prefixes_v1",
	Columns: "prefix SMALLINT NOT NULL PRIMARY KEY, token BIGINT UNSIGNED NOT NULL, expires DATETIME(6) NOT NULL",
}

// Place returns the physical database in which instances meet, and whether they
// lease prefixes there.
type Place func() (host *backend.Host, database string, leased bool)

// Registry is an instance's connection ids. Its methods are safe from any goroutine.
type Registry struct {
	loop  *reactor.Loop
	place Place
	kill  Killer
	log   *slog.Logger
	token uint64
	tried chan struct{}

	mu     sync.Mutex
	inUse  map[uint32]struct{}
	prefix uint32
	until  reactor.Instant // when its lease runs out
	serial uint32
	closed bool
}

// Start leases a prefix and looks out for KILLs, on tasks of the loop.
func Start(loop *reactor.Loop, place Place, kill Killer, log *slog.Logger) *Registry {
	r := &Registry{
		loop: loop, place: place, kill: kill, log: log, tried: make(chan struct{}), inUse: map[uint32]struct{}{},
		// Starting anywhere keeps a late KILL for a restarted instance from meeting a new client.
		token: uint64(random(unleased))<<32 | uint64(random(unleased)), prefix: 1 + random(prefixes-1), serial: random(serials),
	}
	loop.Post(func() {
		loop.Go(reactor.Func(r.keepLease))
		loop.Go(reactor.Func(r.serveKills))
	})
	return r
}

func random(n uint32) uint32 { return rand.Uint32N(n) } //nolint:gosec // ids are no secret

// Tried is closed once the first attempt to lease a prefix is over.
func (r *Registry) Tried() <-chan struct{} { return r.tried }

// TakeID returns an id that is the caller's until ReleaseID.
func (r *Registry) TakeID() uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	for leased := reactor.Now() < r.until && len(r.inUse) < serials/2; ; {
		id := unleased + random(unleased)
		if leased {
			r.serial = (r.serial + 1) % serials
			id = r.prefix<<serialBits | r.serial
		}
		if _, taken := r.inUse[id]; !taken {
			r.inUse[id] = struct{}{}
			return id
		}
	}
}

// ReleaseID frees the id of a connection that has ended.
func (r *Registry) ReleaseID(id uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.inUse, id)
}

func (r *Registry) state() (prefix uint32, clients int, closed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.prefix, len(r.inUse), r.closed
}

func (r *Registry) keepLease(t *reactor.Task) {
	tried := sync.OnceFunc(func() { close(r.tried) })
	var renewed reactor.Instant
	var where string
	for ; ; _ = t.Sleep(retryPause) { // nothing cancels this task
		if _, _, closed := r.state(); closed {
			return
		}
		if host, database, leased := r.place(); leased && (database != where || reactor.Now().Sub(renewed) >= renewalPause) {
			if err := r.lease(t, host.Primary(t), database); err != nil {
				r.log.Debug("cannot lease connection ids", "error", err) // the catalog's lease warns of the same
			} else {
				renewed, where = reactor.Now(), database
			}
		}
		tried()
	}
}

// lease extends the instance's prefix, or takes another if that one is taken.
func (r *Registry) lease(t *reactor.Task, pool *backend.Pool, database string) error {
	prefix, _, _ := r.state()
	for range prefixes {
		until := reactor.After(leaseTerm)
		result, err := prefixTable.Exec(t, pool, database, fmt.Sprintf(
			"INSERT INTO %s VALUES (%d, %d, UTC_TIMESTAMP(6) + INTERVAL %d SECOND) ON DUPLICATE KEY UPDATE "+
				"token = IF(expires < UTC_TIMESTAMP(6), %[3]d, token), expires = IF(token = %[3]d, UTC_TIMESTAMP(6) + INTERVAL %[4]d SECOND, expires)",
			prefixTable.In(database), prefix, r.token, int(leaseTerm.Seconds())))
		if err == nil { // the count of affected rows depends on how the connection logged in
			result, err = pool.Reserve().Exec(t, fmt.Sprintf("SELECT 1 FROM %s WHERE prefix = %d AND token = %d", prefixTable.In(database), prefix, r.token))
		}
		if err != nil {
			return err
		}
		if len(result.Rows) > 0 {
			r.mu.Lock()
			r.prefix, r.until = prefix, until
			r.mu.Unlock()
			return nil
		}
		prefix = prefix%(prefixes-1) + 1
	}
	return fmt.Errorf("all %d prefixes are taken", prefixes-1)
}

// Close gives up the prefix. Call it from outside the loops, before they stop.
func (r *Registry) Close() {
	r.mu.Lock()
	leased := r.until != reactor.Never
	r.closed, r.until = true, reactor.Never
	r.mu.Unlock()
	if !leased {
		return
	}
	done := make(chan error, 1)
	go func() {
		done <- r.loop.Do(func(t *reactor.Task) error {
			host, database, _ := r.place()
			_, err := host.Primary(t).Reserve().Exec(t, fmt.Sprintf("DELETE FROM %s WHERE token = %d", prefixTable.In(database), r.token))
			return err
		})
	}()
	select {
	case <-done: // if it failed, the lease expires
	case <-time.After(closePatience):
	}
}
