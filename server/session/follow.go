package session

import (
	"slices"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// Holding reports whether the session has a transaction, locks or temporary tables.
func (s *Session) Holding() bool { return s.Txn.Holding() || s.Locks != nil }

// Follow moves the session to a newer cluster, between statements. If what it
// holds ties it to its engine, it stays, and takes only the user's new rights.
func (s *Session) Follow(t *reactor.Task, next *Cluster, user *config.User) error {
	if next.Engine != s.Cluster.Engine && s.tiedTo(next) {
		unknown := func(name string) bool { return s.Cluster.Config.Databases[name] == nil }
		if s.Login.User = user; slices.ContainsFunc(user.Databases, unknown) {
			narrowed := *user
			narrowed.Databases = slices.DeleteFunc(slices.Clone(user.Databases), unknown)
			s.Login.User = &narrowed
		}
		if len(s.Login.User.Databases) == 0 {
			return nil
		}
		return s.Cluster.Keeper.Ensure(t, s.Home())
	}
	cluster, before := s.Cluster, s.Login.User
	s.Cluster, s.Login.User = next, user
	if err := next.Keeper.Ensure(t, s.Home()); err != nil {
		s.Cluster, s.Login.User = cluster, before
		return err
	}
	if !s.Txn.Open() {
		s.snapshotHosts = s.hostsOf(true)
		s.Txn.Bind(next.Coordinator, s)
	}
	return nil
}

// tiedTo reports whether the session holds something that next's engine could not take over.
func (s *Session) tiedTo(next *Cluster) bool {
	if s.Txn.Open() || s.Locks != nil {
		return true
	}
	for name, host := range s.Cluster.Hosts {
		if s.Txn.Held(name) != nil && next.Hosts[name] != host {
			return true
		}
	}
	for table := range s.Temporary {
		db := next.Config.Databases[table.Database]
		if db == nil || db.Shards[0] != s.Cluster.Config.Databases[table.Database].Shards[0] {
			return true
		}
	}
	return false
}
