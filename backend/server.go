package backend

import (
	"log/slog"
	"sync/atomic"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// reservedConnections is how many connections to a server the proxy may open
// for its own work, beside max_connections.
const reservedConnections = 8

// erCannotConnect is MySQL's code for a server that another one cannot reach.
const erCannotConnect = 1429

// Server is one MySQL server: a pool on each loop, under one limit. Its
// methods are safe from any loop.
type Server struct {
	host     *config.Host
	address  config.Address
	log      *slog.Logger
	min, max int32
	pools    []*Pool // by loop

	open     atomic.Int32 // connections, those being dialled included
	live     atomic.Int32 // and without them
	starving atomic.Int32 // pools that have waiters and may not dial
	down     atomic.Bool  // the latest dial failed
}

// newServer makes the pools of a server, and starts filling them.
func newServer(host *config.Host, address config.Address, loops []*reactor.Loop, log *slog.Logger) *Server {
	log = log.With("host", host.Name, "server", address.Addr)
	reserve := newPools(host, address, loops, log, 0, reservedConnections)
	spares := newPools(host, address, loops, log, 0, spareConnections)
	s := newPools(host, address, loops, log, host.MinConnections, host.MaxConnections)
	for i, p := range s.pools {
		p.reserve, p.spares, spares.pools[i].reserve = reserve.pools[i], spares.pools[i], reserve.pools[i]
	}
	for _, p := range s.pools {
		p.loop.Post(p.supply)
	}
	return s
}

func newPools(host *config.Host, address config.Address, loops []*reactor.Loop, log *slog.Logger, least, most int) *Server {
	s := &Server{host: host, address: address, log: log, min: int32(least), max: int32(most)}
	for _, loop := range loops {
		p := &Pool{server: s, loop: loop}
		p.retry.Fire = func() { p.pausing = false; p.supply() }
		s.pools = append(s.pools, p)
	}
	return s
}

// claim takes a place for a new connection, if fewer than limit are open.
func (s *Server) claim(limit int32) bool {
	for {
		n := s.open.Load()
		if n >= limit {
			return false
		}
		if s.open.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// vacate gives up the place of a connection that was closed on p's loop.
func (s *Server) vacate(p *Pool) {
	s.live.Add(-1)
	s.unclaim(p)
}

func (s *Server) unclaim(p *Pool) {
	s.open.Add(-1)
	for _, other := range s.pools {
		if other == p || other.oldest.Load() != 0 {
			other.loop.Post(other.supply)
		}
	}
}

// dialled logs when the server goes or comes back, rather than each attempt.
func (s *Server) dialled(err error) {
	switch was := s.down.Swap(err != nil); {
	case err != nil && !was:
		s.log.Error("cannot connect", "error", err)
	case err == nil && was:
		s.log.Info("connected again")
	}
}

func (s *Server) lost(cause error) *codec.Error {
	if failure, ok := cause.(*codec.Error); ok && failure.Code == codec.ErNetPacketTooLarge { //nolint:errorlint // never wrapped
		return failure
	}
	return codec.Errorf(codec.ErNetRead, "Caracal lost its connection to host '%s' (%v)", s.host.Name, cause)
}

func (s *Server) unreachable() *codec.Error {
	return codec.Errorf(erCannotConnect, "Caracal cannot connect to host '%s'; its log has the cause. Try again when the server is back", s.host.Name)
}
