package backend

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caracal-proxy/caracal/backend/group"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

const (
	quickBeat = 20 * time.Millisecond // between heartbeats during a switch, and at least
	// lingerHeld is how long statements stay held after a switch that has left
	// the primary read-only, for the heartbeat to find the new one.
	lingerHeld = 2 * time.Second
)

var errDeposed = errors.New("another server has become the primary")

// monitor turns a host's heartbeats into its standing. Only its loop touches it.
type monitor struct {
	host   *Host
	loop   *reactor.Loop
	log    *slog.Logger
	pulses []*pulse // by member
	ticker reactor.Timer
	nudged atomic.Bool

	gate
	since   reactor.Instant
	latest  []group.Record
	history group.History // of the term's primary
	stopped bool

	testimony  testimony
	wantedLock string // see Host.Hold

	heldFrom, heldUntil reactor.Instant // when the switch was first and last seen

	recording   bool
	recordAfter reactor.Instant // a write has failed, and the next waits until then
	recordError string          // the latest that was logged
}

func newMonitor(h *Host, loop *reactor.Loop, log *slog.Logger) *monitor {
	m := &monitor{host: h, loop: loop, log: log, since: reactor.Now()}
	m.term = newTerm(h.members[0], "", "")
	m.ticker.Fire = m.tick
	for _, member := range h.members {
		m.pulses = append(m.pulses, newPulse(m, member))
	}
	m.publish()
	return m
}

func (m *monitor) start() {
	for _, p := range m.pulses {
		p.task = m.loop.Go(p)
	}
	if m.host.Replicated() {
		m.loop.Go(reactor.Func(m.askWitnesses))
		m.loop.Go(reactor.Func(m.tellWitnesses))
	}
	m.loop.SetTimer(&m.ticker, reactor.After(m.host.config.Heartbeat))
}

func (m *monitor) stop() {
	m.stopped, m.hold = true, notHeld
	m.loop.SetTimer(&m.ticker, reactor.Never)
	m.hurry()
	m.publish()
}

// tick ages what is known. Time is counted in ticks, so that a loop that was
// itself held up blames no server for it.
func (m *monitor) tick() {
	m.loop.SetTimer(&m.ticker, reactor.After(m.host.config.Heartbeat))
	for _, p := range m.pulses {
		p.age(m.host.config.Heartbeat)
	}
	m.review()
}

// nudge asks for heartbeats now. It is safe from any goroutine.
func (m *monitor) nudge() {
	if !m.nudged.Swap(true) {
		m.loop.Post(func() {
			m.nudged.Store(false)
			m.hurry()
		})
	}
}

func (m *monitor) hurry() {
	for _, p := range m.pulses {
		p.again = true
		p.task.Wake()
	}
}

// demoted keeps writers away from a term's primary, which has refused one,
// until the monitor has looked again. It is safe from any loop.
func (h *Host) demoted(t *term) {
	t.refused.Store(int64(reactor.Now()))
	if s := h.standing.Load(); s.term == t && s.mode == group.Open {
		next := *s
		next.mode, next.since = group.ReadOnly, reactor.Now()
		h.standing.CompareAndSwap(s, &next)
	}
	h.monitor.nudge()
}

func (m *monitor) views() (views []group.View) {
	for _, p := range m.pulses {
		views = append(views, p.view)
	}
	return views
}

func (m *monitor) primary() *pulse { return m.pulses[slices.Index(m.host.members, m.term.primary)] }

// review decides anew, after a heartbeat or a tick.
func (m *monitor) review() {
	if m.stopped {
		return
	}
	if !m.host.Replicated() {
		if m.mode = group.Open; m.pulses[0].view.Health == group.Down {
			m.mode = group.Absent
		}
		m.publish()
		return
	}
	if p := m.primary(); int64(p.view.Sampled) < m.term.refused.Load() {
		p.view.Writable = false
	}
	verdict, was := m.elect(), m.gate
	if verdict.Mode != m.mode {
		m.mode, m.since = verdict.Mode, reactor.Now()
	}
	if verdict.Primary >= 0 {
		m.follow(m.pulses[verdict.Primary])
	}
	if m.gate != was {
		m.logMode()
	}
	if p := m.primary(); p.view.Executed != nil {
		m.history.Add(p.view.Executed, p.view.Sampled)
	}
	if switching := m.watchSwitch(); verdict.Write.Epoch != 0 && !switching {
		m.record(m.pulses[verdict.WriteOn], verdict.Write)
	}
	m.publish()
	if m.hold == draining && m.lent() == 0 {
		m.hold = drained
		if m.publish(); m.lent() != 0 { // one slipped through
			m.hold = draining
			m.publish()
		}
	}
}

// follow begins a term if the primary has changed, and ends the loans of the
// last one: an old primary must get nothing, even in an open transaction.
func (m *monitor) follow(p *pulse) {
	old := m.term
	if old.primary == p.member && old.id == p.view.ID && old.source == p.source {
		return
	}
	m.term = newTerm(p.member, p.view.ID, p.source)
	m.history = group.History{}
	if old.primary == p.member && old.id == p.view.ID {
		return // only its GTID domain is new
	}
	m.publish()
	for _, s := range old.primary.servers {
		s.each(func(p *stock) {
			if m.host.standing.Load().term.primary != old.primary {
				p.turnAway(reactor.Now())
			}
			for c := range p.conns {
				if c.counted != nil && c.term != nil && c.term.id == old.id {
					c.shut(s.lost(errDeposed))
				}
			}
		})
	}
	m.hurry()
}

func (m *monitor) logMode() {
	if m.mode == group.Open {
		m.log.Info("the primary takes writes", "server", m.term.primary.address.Addr)
	} else {
		m.log.Warn("no primary takes writes", "cause", m.mode.String())
	}
}

// watchSwitch holds statements while any instance has the primary's switch
// lock, though never for longer than they would wait.
func (m *monitor) watchSwitch() (switching bool) {
	p, now := m.primary(), reactor.Now()
	if switching = p.switching && p.view.Health != group.Down; switching {
		if m.heldUntil = now; m.heldFrom == reactor.Never {
			m.heldFrom, m.hold = now, draining
			m.log.Info("holding statements for a switch")
			m.hurry()
		}
	} else if m.mode != group.ReadOnly || now.Sub(m.heldUntil) > lingerHeld {
		m.heldFrom = reactor.Never
	}
	if m.hold != notHeld && (m.heldFrom == reactor.Never || now.Sub(m.heldFrom) > m.host.config.FailoverTimeout) {
		m.hold = notHeld
		m.hurry() // to take the presence lock again
	}
	return switching && m.hold != notHeld
}

func (m *monitor) lent() (n int32) {
	for _, pool := range slices.Concat(m.host.pools[:]...) {
		n += pool.lent.Load()
	}
	return n
}

// pace is the time between heartbeats, which is shorter while statements wait.
func (m *monitor) pace() time.Duration {
	cfg := m.host.config
	switch {
	case m.hold != notHeld:
		return quickBeat
	case m.mode != group.Open && reactor.Now().Sub(m.since) < cfg.FailoverTimeout && m.host.Replicated():
		return cfg.Heartbeat / 4
	}
	return cfg.Heartbeat
}

func (m *monitor) publish() {
	s := &standing{gate: m.gate, since: m.since, status: Status{Mode: m.mode, Switching: m.hold != notHeld}}
	if len(m.latest) > 0 {
		s.status.Epoch = m.latest[0].Epoch
	}
	for _, p := range m.pulses {
		v := &p.view
		status := ServerStatus{
			Address: p.address.Addr, Health: v.Health, Writable: v.Writable, Replication: v.Replication, Problem: p.problem,
			RoundTrip: p.roundTrip, Heard: p.heard,
		}
		if p.member == m.term.primary {
			s.silent, s.heard = v.Health == group.Late || v.Health == group.Down, v.Sampled
			status.Primary = m.mode != group.Disputed && (v.ID != "" || !m.host.Replicated())
		} else if v.Health == group.Up {
			r := reader{member: p.member, through: v.Applied.Through(m.term.source)}
			r.asOf, status.Lag = m.history.Place(v.Applied, p.view.Sampled)
			status.Lag = max(status.Lag, v.Lag)
			if status.Problem = m.unfit(p, r.asOf, status.Lag); status.Problem == "" {
				s.readers, status.Reads = append(s.readers, r), true
			}
		}
		if status.Reads != p.reading && !m.stopped {
			m.log.Info("the read pool has changed", "server", status.Address, "reads", status.Reads, "cause", status.Problem)
		}
		p.reading, s.status.Servers = status.Reads, append(s.status.Servers, status)
	}
	if m.stopped {
		s.readers = nil
	}
	if old := m.host.standing.Swap(s); old != nil && old.gate != s.gate {
		for _, pool := range slices.Concat(m.host.pools[:]...) {
			pool.loop.Post(pool.wakeHeld)
		}
	}
}

// unfit says why a server that is up and not the primary gets no reads, if so.
func (m *monitor) unfit(p *pulse, asOf reactor.Instant, lag time.Duration) string {
	switch v := &p.view; {
	case p.withdrawn.Load():
		return "an admin has taken it out of the read pool"
	case p.address.Weight == 0:
		return "its weight is 0"
	case m.mode == group.Disputed:
		return "the primary is in dispute"
	case v.Replication == group.None, v.Replication == group.Hidden && v.Writable:
		return "it is not a replica"
	case v.Replication == group.Stopped:
		return "its replication has stopped"
	case v.Replication == group.Connecting && m.primary().view.Health == group.Up:
		return "it cannot reach its source"
	case v.Replication == group.Hidden && asOf == reactor.Never:
		return "its lag is unknown; turn GTIDs on, or grant the account REPLICATION CLIENT (MariaDB: REPLICA MONITOR)"
	case p.logsReads:
		return "it would write temporary tables to its binary log; set binlog_format=ROW"
	case lag > m.host.config.MaxLag:
		return "it lags by more than max_lag"
	}
	return ""
}
