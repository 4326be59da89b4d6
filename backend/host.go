package backend

import (
	"log/slog"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// Host is a replication group, as all loops share it.
type Host struct {
	primary *Server
}

// Hosts are the configured hosts, by name.
type Hosts map[string]*Host

// NewHosts makes the pools of every host on every loop.
func NewHosts(configs map[string]*config.Host, loops []*reactor.Loop, log *slog.Logger) Hosts {
	hosts := Hosts{}
	for name, host := range configs {
		hosts[name] = &Host{primary: newServer(host, host.Servers[0], loops, log)}
	}
	return hosts
}

// Primary returns the pool to the server that takes writes, on the task's loop.
func (h *Host) Primary(t *reactor.Task) *Pool { return h.primary.pools[t.Loop().Index()] }
