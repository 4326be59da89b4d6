//go:build soak

package soak

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

// fault is something that goes wrong. When stage returns, its cause is gone.
type fault struct {
	name     string
	stage    func(*site)
	explains []uint16
}

func faults() []fault {
	shutdown := slices.Concat(outage, []uint16{codec.ErServerShutdown})
	return []fault{
		{"links dropped", (*site).dropLinks, outage},
		{"link cut", (*site).cutLink, outage},
		{"link silent", (*site).freezeLink, outage},
		{"links half open", (*site).strandLinks, outage},
		{"primary restarted", func(s *site) { s.restartPrimary(false) }, shutdown},
		{"primary killed", func(s *site) { s.restartPrimary(true) }, outage},
		{"primary hung", (*site).freezePrimary, outage},
		{"replica killed", (*site).killReplica, outage},
		{"promotion after a crash", func(s *site) { s.promote((*harness.Link).Cut) }, outage},
		{"promotion after a silence", func(s *site) { s.promote((*harness.Link).Freeze) }, outage},
		{"promotion by a planned switch", (*site).switchOver, nil},
		{"instance killed", (*site).killInstance, []uint16{closed}},
		{"instance drained", (*site).drainInstance, []uint16{closed, codec.ErServerShutdown}},
		{"instance hung", (*site).freezeInstance, outage},
		{"descriptors exhausted", (*site).exhaustDescriptors, slices.Concat(outage, []uint16{codec.ErOutOfResources})},
		{"reloads", (*site).reload, nil},
		{"DDL", (*site).alter, []uint16{codec.ErTableDefChanged}}, // as on one server, for a snapshot from before
		{"KILLs", (*site).kill, []uint16{closed, codec.ErQueryInterrupted, codec.ErConnectionKilled}},
	}
}

func pick[T any](s *site, from ...T) T { return from[s.random.IntN(len(from))] }

// pause lasts for a random time up to most.
func (s *site) pause(most time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(most))))
}

// strike runs action just before or after some step of a commit reaches a server.
func (s *site) strike(target *server, action func()) {
	text := pick(s, "XA PREPARE", "XA COMMIT", "_caracal_decisions", "\x03COMMIT", "UPDATE")
	select {
	case <-target.link.On(harness.Trigger{Text: text, After: pick(s, false, true)}, action):
	case <-time.After(patience):
		s.t.Fatalf("%q never went to %s", text, target.Addr)
	}
}

func (s *site) dropLinks() {
	for range 4 {
		h := pick(s, s.hosts...)
		s.strike(h.primary, h.primary.link.Drop)
		h.replica.link.Drop()
		s.pause(time.Second)
	}
}

func (s *site) cutLink() {
	target := pick(s, s.hosts...).primary
	s.strike(target, target.link.Cut)
	s.pause(7 * time.Second)
	target.link.Restore()
}

func (s *site) freezeLink() {
	h := pick(s, s.hosts...)
	s.strike(h.primary, pick(s, h.primary, h.primary, h.replica).link.Freeze)
	s.pause(8 * time.Second)
	h.primary.link.Restore()
	h.replica.link.Restore()
}

// strandLinks has one end of each connection go, and the other learn it late, as from TCP's keepalive.
func (s *site) strandLinks() {
	var release func()
	target, gone := pick(s, s.hosts...).primary, pick(s, harness.ToServer, harness.ToClient)
	s.strike(target, func() { release = target.link.Strand(gone) })
	s.pause(12 * time.Second)
	release()
}

func (s *site) restartPrimary(crash bool) {
	h := pick(s, s.hosts...)
	if crash {
		s.strike(h.primary, h.primary.Kill)
	}
	s.must(h.primary.Restart())
	s.must(h.replica.Follow(h.primary.Server))
	s.lead(h.primary)
	s.must(h.replica.CatchUp(h.primary.Server))
}

func (s *site) freezePrimary() {
	target := pick(s, s.hosts...).primary
	s.strike(target, target.Freeze)
	s.pause(8 * time.Second)
	target.Thaw()
}

// killReplica also holds up the host's commits, which wait for it.
func (s *site) killReplica() {
	h := pick(s, s.hosts...)
	h.replica.Kill()
	s.must(h.replica.Restart())
	s.must(h.replica.Follow(h.primary.Server))
	s.must(h.replica.CatchUp(h.primary.Server))
}

// promote takes a primary away from the instances, and promotes its replica.
// That first gets all of the old one's log, which can then come back as a replica without being rebuilt.
func (s *site) promote(isolate func(*harness.Link)) {
	h := pick(s, s.hosts...)
	old, heir := h.primary, h.replica
	s.strike(old, func() { isolate(old.link) })
	for _, row := range harness.Query(s.t, old.DB(), "SELECT ID FROM information_schema.PROCESSLIST WHERE USER = '"+sandbox.User+"'") {
		_ = old.Exec("KILL " + row[0]) // it may have ended
	}
	s.must(old.SetReadOnly(true))
	s.must(heir.CatchUp(old.Server))
	old.Kill()
	s.pause(2 * time.Second)
	s.must(heir.Promote())
	h.primary, h.replica = heir, old

	s.must(old.Restart())
	s.must(old.Follow(heir.Server))
	s.lead(heir)
	old.link.Restore()
	s.must(old.CatchUp(heir.Server))
}

func (s *site) switchOver() {
	h := pick(s, s.hosts...)
	old, heir := h.primary, h.replica
	s.must(old.SetSemiSync(false))
	admin := s.dial(pick(s, s.instances[:]...).admin, "root")
	defer admin.Close()
	// Clients that keep the host busy for too long call it off, which must do no harm either.
	for tries := 1; ; tries++ {
		_, err := admin.Query(fmt.Sprintf("SWITCH %s TO '%s'", h.name, heir.link.Addr))
		if err == nil || !strings.Contains(err.Error(), "still have transactions") {
			s.must(err)
			break
		}
		if s.record.count(totals, "switches called off"); tries == 3 {
			s.lead(old)
			return
		}
	}
	s.record.count(totals, "switches made")
	h.primary, h.replica = heir, old
	s.must(heir.Exec("STOP REPLICA", "RESET REPLICA ALL"))
	s.must(old.Follow(heir.Server))
	s.lead(heir)
	s.must(old.CatchUp(heir.Server))
}

// mortal returns the instance that may be restarted, and lets the fault explain only its clients' errors.
func (s *site) mortal() *instance {
	in := s.instances[1]
	s.record.narrow(s.excuse, slices.DeleteFunc(slices.Clone(s.crowd.clients), func(c *client) bool { return c.instance != in })...)
	return in
}

func (s *site) killInstance() {
	in := s.mortal()
	s.strike(pick(s, s.hosts...).primary, in.Kill)
	s.pause(3 * time.Second)
	in.Restart()
}

func (s *site) drainInstance() {
	in := s.mortal()
	s.must(in.Terminate(patience))
	in.Restart()
}

func (s *site) freezeInstance() {
	in := pick(s, s.instances[:]...)
	s.strike(pick(s, s.hosts...).primary, in.Freeze)
	s.pause(12 * time.Second)
	in.Thaw()
}

// exhaustDescriptors lowers an instance's limit, and has new clients compete with it for those that come free.
func (s *site) exhaustDescriptors() {
	in := pick(s, s.instances[:]...)
	var limit unix.Rlimit
	s.must(unix.Prlimit(in.Pid(), unix.RLIMIT_NOFILE, nil, &limit))
	s.must(unix.Prlimit(in.Pid(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: uint64(in.Descriptors()), Max: limit.Max}, nil))
	for range 100 {
		socket, err := net.Dial("tcp", in.Addr)
		s.must(err)
		defer socket.Close()
	}
	s.pause(3 * time.Second)
	if pick(s, false, true) {
		pick(s, s.hosts...).primary.link.Drop()
	}
	s.pause(3 * time.Second)
	s.must(unix.Prlimit(in.Pid(), unix.RLIMIT_NOFILE, &limit, nil))
}

// reload replaces pools and plans, by the admin port and by signal, and ends with the first settings.
func (s *site) reload() {
	for _, in := range s.instances {
		admin := s.dial(in.admin, "root")
		defer admin.Close()
		for range 3 {
			s.must(in.Configure(forEachHost(fmt.Sprintf("HOST.max_connections = %d\nHOST.statement_cache = %d\nHOST.reads = %q\n",
				20+s.random.IntN(50), 1+s.random.IntN(8), pick(s, "primary", "replicas", "all")))))
			_, err := admin.Query("RELOAD")
			s.must(err)
			s.pause(time.Second)
		}
		s.must(in.Configure())
		const done = "msg=reloaded"
		earlier := strings.Count(in.Log(), done)
		in.Signal(syscall.SIGHUP)
		s.must(await(func() error {
			if strings.Count(in.Log(), done) == earlier {
				return fmt.Errorf("%s has not reloaded", in.name)
			}
			return nil
		}))
	}
}

// alter changes a table under its clients, with each statement on either instance.
func (s *site) alter() {
	table := pick(s, "cells", "cells", "loads", "settings", "accounts", "orders")
	for _, statement := range []string{
		"ALTER TABLE " + table + " ADD COLUMN extra INT NOT NULL DEFAULT 7 FIRST",
		"CREATE TABLE passing (id INT PRIMARY KEY)",
		"INSERT INTO passing VALUES " + series(8),
		"LOCK TABLES " + table + " WRITE",
		"ALTER TABLE " + table + " DROP COLUMN extra",
		"DROP TABLE passing",
	} {
		conn := s.dial(pick(s, s.instances[:]...).Addr, sandbox.User)
		_, err := conn.Query(statement)
		conn.Abort()
		if err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// kill explains errors only for its victims: nobody else may feel it.
func (s *site) kill() {
	s.record.narrow(s.excuse)
	for range 8 {
		victim := pick(s, s.crowd.clients...)
		if pick(s, false, true) { // most clients only select by key
			victim = pick(s, slices.DeleteFunc(slices.Clone(s.crowd.clients), func(c *client) bool { return c.clients > 4 })...)
		}
		s.record.narrow(s.excuse, victim)
		conn := s.dial(pick(s, victim.instance, victim.instance, s.instances[0], s.instances[1]).Addr, victim.login.User)
		for _, kind := range []string{"QUERY", "QUERY", pick(s, "QUERY", "CONNECTION")} {
			time.Sleep(time.Until(time.Now().Truncate(victim.pace).Add(victim.pace))) // when its round begins
			s.pause(4 * time.Millisecond)
			if _, err := conn.Query(fmt.Sprintf("KILL %s %d", kind, victim.id.Load())); codec.ErrorCode(err) != codec.ErNoSuchThread {
				s.must(err)
			}
		}
		conn.Close()
	}
}
