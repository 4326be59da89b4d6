package backend

import (
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caracal-proxy/caracal/backend/group"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

const (
	// reservedConnections are for the proxy's own work. Up to six can be held for
	// long at once: by an overdrawn session, the gates, a load of the catalog, and
	// three kinds of write that wait for a replica. KILL and recovery need the rest.
	reservedConnections = 8
	// ExtraConnections is how many connections to a server the proxy may open
	// beside max_connections: the reserved ones, the spares and the heartbeat's.
	ExtraConnections = reservedConnections + spareConnections + 1
)

// purpose tells apart the pools to one server, each under a limit of its own.
type purpose uint8

const (
	forClients purpose = iota
	forReserve
	forSpares
	purposes
)

// Host is a replication group, as all loops share it.
type Host struct {
	config   *config.Host
	members  []*member
	pools    [purposes][]*Pool // to the primary, by loop
	monitor  *monitor
	standing atomic.Pointer[standing]
	// witnesses are the other hosts that have shards.
	witnesses atomic.Pointer[[]*Host]

	// A host that a reload has superseded still ends its transactions. lateCommit,
	// which it shares with its successors, is when it last may have committed.
	superseded atomic.Bool
	lateCommit *atomic.Uint64
}

// member is one server of a host.
type member struct {
	address   config.Address
	servers   [purposes]*server
	log       *slog.Logger
	readers   []*Pool     // by loop
	withdrawn atomic.Bool // from the read pool, by an admin
}

// Hosts are the configured hosts, by name.
type Hosts map[string]*Host

// NewHosts makes the hosts' pools on every loop, and starts their heartbeats. It
// takes over those of old, which may be nil, that have the same configuration.
func NewHosts(all map[string]*config.Host, old Hosts, loops []*reactor.Loop, log *slog.Logger) Hosts {
	hosts := Hosts{}
	for i, name := range slices.Sorted(maps.Keys(all)) {
		if hosts[name] = old[name]; old[name] == nil || old[name].config != all[name] {
			hosts[name] = newHost(all[name], loops, loops[i%len(loops)], log)
		}
	}
	for name, h := range hosts {
		others := slices.DeleteFunc(slices.Collect(maps.Values(hosts)), func(w *Host) bool { return w == h || len(w.config.Databases) == 0 })
		if h.witnesses.Store(&others); h != old[name] {
			h.monitor.loop.Post(h.monitor.start)
		}
	}
	return hosts
}

func newHost(cfg *config.Host, loops []*reactor.Loop, home *reactor.Loop, log *slog.Logger) *Host {
	h := &Host{config: cfg, lateCommit: &atomic.Uint64{}}
	log = log.With("host", cfg.Name)
	for _, address := range cfg.Servers {
		log := log.With("server", address.Addr)
		m := &member{address: address, log: log, servers: [purposes]*server{
			forClients: newServer(cfg, address, loops, log, cfg.MinConnections, cfg.MaxConnections),
			forReserve: newServer(cfg, address, loops, log, 0, reservedConnections),
			forSpares:  newServer(cfg, address, loops, log, 0, spareConnections),
		}}
		for i, loop := range loops {
			reserve := m.servers[forReserve].pools[i]
			m.servers[forClients].pools[i].reserve, m.servers[forSpares].pools[i].reserve = reserve, reserve
			m.readers = append(m.readers, &Pool{host: h, loop: loop, replica: m})
		}
		m.servers[forClients].each((*stock).supply)
		h.members = append(h.members, m)
	}
	for purpose := range purposes {
		for _, loop := range loops {
			h.pools[purpose] = append(h.pools[purpose], &Pool{host: h, loop: loop, purpose: purpose})
		}
	}
	h.monitor = newMonitor(h, home, log)
	return h
}

// Supersede makes reads through h see what is committed through old, which it
// replaces. Call it before h serves a client.
func (h *Host) Supersede(old *Host) {
	h.lateCommit = old.lateCommit
	old.superseded.Store(true)
	raise(h.lateCommit, uint64(reactor.Now()))
}

// Close stops the heartbeats and closes the idle connections. Those that are
// lent work on, and are closed as they come back. It does not wait.
func (h *Host) Close() {
	h.monitor.loop.Post(h.monitor.stop)
	for _, m := range h.members {
		for _, s := range m.servers {
			s.retire()
		}
	}
}

// Primary returns the pool to the server that takes writes, on the task's loop.
func (h *Host) Primary(t *reactor.Task) *Pool { return h.pools[forClients][t.Loop().Index()] }

// Replicated reports whether the host has more than one server.
func (h *Host) Replicated() bool { return len(h.members) > 1 }

// Answers reports whether the primary has been answering its heartbeats, or has
// yet to be asked. It is safe from any goroutine.
func (h *Host) Answers() bool { return !h.standing.Load().silent }

// Heard returns when the primary last answered one. It is safe from any goroutine.
func (h *Host) Heard() reactor.Instant { return h.standing.Load().heard }

// Outage returns how long a statement may wait for the host to replace its primary.
func (h *Host) Outage() time.Duration {
	if !h.Replicated() {
		return 0
	}
	return h.config.FailoverTimeout
}

// Status is a host as the heartbeats last saw it. It is not to be changed.
type Status struct {
	Mode      group.Mode
	Epoch     uint64 // 0 without a record
	Switching bool
	Servers   []ServerStatus
}

// ServerStatus is one server of a Status. Of a host's only server, all that is
// known is whether it answers.
type ServerStatus struct {
	Address     string
	Primary     bool
	Health      group.Health
	Writable    bool
	Replication group.Replication
	Lag         time.Duration
	RoundTrip   time.Duration // of the latest heartbeat
	Heard       time.Time     // when that was answered
	// Reads says that it is in the read pool. Problem says why not, or why it is not up.
	Reads   bool
	Problem string
}

// Status returns the state of the host and its servers. It is safe from any goroutine.
func (h *Host) Status() Status { return h.standing.Load().status }

// Offer puts a server, named as in the configuration, into this instance's
// read pool or takes it out. It is safe from any goroutine.
func (h *Host) Offer(address string, reads bool) error {
	i, err := h.find(address)
	if err != nil {
		return err
	}
	if !reads && h.Status().Servers[i].Primary {
		return codec.Errorf(codec.ErWrongArguments, "%s is the primary of host '%s', and would go on serving; SWITCH to another server first", address, h.config.Name)
	}
	h.members[i].withdrawn.Store(!reads)
	h.monitor.nudge()
	return nil
}

func (h *Host) find(address string) (int, error) {
	i := slices.IndexFunc(h.members, func(m *member) bool { return m.address.Addr == address })
	if i < 0 {
		return i, codec.Errorf(codec.ErWrongArguments, "Host '%s' has no server %.200q; name one as its servers key does", h.config.Name, address)
	}
	return i, nil
}

// hold is how far a planned switch has closed the way to the primary.
type hold uint8

const (
	notHeld  hold = iota
	draining      // only those pass, after a pause, whom an open transaction may be waiting for
	drained       // nobody passes, and nothing is lent
)

// standing is what the monitor has decided, for all loops to read. It is
// replaced, never changed.
type standing struct {
	gate
	since   reactor.Instant // when the mode began
	silent  bool            // the primary is late or down
	heard   reactor.Instant
	readers []reader
	status  Status
}

// gate is the part of a standing that borrowers wait on.
type gate struct {
	term *term
	mode group.Mode
	hold hold
}

func (g *gate) admits(writable, urgent bool) bool {
	return (g.hold == notHeld || g.hold == draining && urgent) && (g.mode == group.Open || g.mode != group.Absent && !writable)
}

// refusal is the error for a borrower that is not admitted and can wait no longer.
func (g *gate) refusal(host string) error {
	switch {
	case g.hold != notHeld:
		return codec.Errorf(ErCannotConnect, "Host '%s' is switching to another primary; try again", host)
	case g.mode == group.Disputed:
		return codec.Errorf(codec.ErOptionPreventsStatement, "Host '%s' has more than one writable server and no record of which is "+
			"the primary, so Caracal does not write to it; set read_only on all but one", host)
	case g.mode == group.ReadOnly:
		return codec.Errorf(codec.ErOptionPreventsStatement, "The primary of host '%s' is read-only, and no other server has been "+
			"promoted; make one of them writable", host)
	}
	return codec.Errorf(ErCannotConnect, "Caracal cannot connect to the primary of host '%s'; its log has the cause. "+
		"Bring the server back, or promote a replica", host)
}
