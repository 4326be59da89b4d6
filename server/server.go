// Package server is the client side of the proxy: it accepts clients, logs
// them in, and hands each statement to the package that runs its kind.
package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/server/schema"
	"github.com/caracal-proxy/caracal/server/session"
)

// Server is a running proxy.
type Server struct {
	Log *slog.Logger

	accounts  *accounts
	workers   []*worker
	listeners []net.Listener
	started   time.Time

	current           atomic.Pointer[session.Cluster]
	offline, draining atomic.Bool
	lastID            atomic.Uint32
	announced         atomic.Pointer[string] // the version in the greeting
}

// Start starts the loops and listens. It does not need the servers to be up.
func Start(cfg *config.Config, log *slog.Logger) (*Server, error) {
	s := &Server{Log: log, accounts: newAccounts(cfg.Users), started: time.Now()}
	var loops []*reactor.Loop
	for i := range cfg.Server.Loops {
		loop, err := reactor.Start(i, log)
		if err != nil {
			return nil, errors.Join(err, s.Stop())
		}
		loops, s.workers = append(loops, loop), append(s.workers, newWorker(s, loop))
	}
	hosts := backend.NewHosts(cfg.Hosts, loops, log)
	s.current.Store(session.NewCluster(cfg, hosts, schema.NewKeeper(cfg, hosts, loops, log), log))
	s.Current().Coordinator.Start(loops[0])
	s.loadCatalog(loops[0])
	if err := s.listen(); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// loadCatalog reads every database, and waits a moment for the first, so that
// even the first greeting names the servers' version. What fails now is tried
// again when a client needs it.
func (s *Server) loadCatalog(loop *reactor.Loop) {
	loaded := make(chan struct{}, len(s.Current().Config.Databases))
	for name := range s.Current().Config.Databases {
		loop.Post(func() {
			loop.Go(reactor.Func(func(t *reactor.Task) {
				if err := s.Current().Keeper.Ensure(t, name); err != nil {
					s.Log.Warn("cannot read the catalog", "database", name, "error", err)
				} else {
					s.announced.Store(&s.Current().Keeper.Defaults(name).Announced)
				}
				loaded <- struct{}{}
			}))
		})
	}
	select {
	case <-loaded:
	case <-time.After(2 * time.Second):
	}
}

func (s *Server) listen() error {
	tcp, err := net.Listen("tcp", s.Current().Config.Server.Listen)
	if err != nil {
		return fmt.Errorf("%w; free the address, or change server.listen", err)
	}
	s.listeners = append(s.listeners, tcp)
	if path := s.Current().Config.Server.Socket; path != "" {
		socket, err := listenUnix(path)
		if err != nil {
			return fmt.Errorf("%w; free the path, or change server.socket", err)
		}
		s.listeners = append(s.listeners, socket)
	}
	for _, listener := range s.listeners {
		go reactor.Accept(listener, s.Log, s.admit)
	}
	s.Log.Info("listening", "address", tcp.Addr().String(), "loops", len(s.workers))
	return nil
}

// listenUnix replaces a socket that a killed instance left. Like MySQL's, the
// socket is open to every local user, who must still log in.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if nc, err := net.DialTimeout("unix", path, time.Second); err == nil {
			_ = nc.Close()
		} else {
			_ = os.Remove(path) // if it stays, Listen says so
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(path, 0o777)
}

// admit gives a new connection to the loop with the fewest clients.
func (s *Server) admit(nc net.Conn) {
	quietest, total := s.workers[0], 0
	for _, w := range s.workers {
		n := w.load.Load()
		if total += int(n); n < quietest.load.Load() {
			quietest = w
		}
	}
	if total >= s.Current().Config.Server.MaxClients {
		refusal := codec.Errorf(codec.ErConCount, "Too many connections; try again, or raise server.max_clients")
		packet, _ := codec.AppendPacket(nil, codec.AppendErr(nil, refusal), 0)
		_, _ = nc.Write(packet) // a new socket has room for it
		_ = nc.Close()
		return
	}
	quietest.load.Add(1)
	quietest.loop.Post(func() { quietest.welcome(nc) })
}

// Stop closes the listeners and every connection.
func (s *Server) Stop() error {
	s.draining.Store(true)
	var errs []error
	for _, listener := range s.listeners {
		errs = append(errs, listener.Close())
	}
	if s.Current() != nil {
		s.Current().Keeper.Close()
		for _, host := range s.Current().Hosts {
			host.Close()
		}
	}
	for _, w := range s.workers {
		errs = append(errs, w.loop.Stop())
	}
	return errors.Join(errs...)
}
