package session

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/server/schema"
	"github.com/caracal-proxy/caracal/server/txn"
)

// TableLocks is what a session holds after LOCK TABLES.
type TableLocks struct {
	// Mark is nil if a server holds the locks, on a pinned connection.
	Mark *schema.Mark
	// Reached has the tables that were named and those that their views and
	// triggers use, and says whether each may be written.
	Reached map[config.TableName]bool

	named []tableLock
}

type tableLock struct {
	config.TableName
	alias  string
	writes bool
}

func lockOf(db *catalog.Database, table, alias string, writes bool) tableLock {
	return tableLock{config.TableName{Database: db.Name, Table: db.Key(table)}, db.Key(cmp.Or(alias, table)), writes}
}

// Add records one item of LOCK TABLES.
func (l *TableLocks) Add(db *catalog.Database, table, alias string, writes bool) error {
	lock := lockOf(db, table, alias, writes)
	if slices.ContainsFunc(l.named, func(own tableLock) bool { return own.Database == lock.Database && own.alias == lock.alias }) {
		return codec.Errorf(codec.ErNonUniqTable, "Not unique table/alias: '%s'", cmp.Or(alias, table))
	}
	l.named = append(l.named, lock)
	return nil
}

// Permits returns a server's error if the locks, which may be nil, do not cover a table under any alias.
func (l *TableLocks) Permits(db *catalog.Database, table string, writes bool) error {
	if l == nil {
		return nil
	}
	writable, locked := l.Reached[config.TableName{Database: db.Name, Table: db.Key(table)}]
	return l.verdict(table, locked, writable || !writes)
}

func (l *TableLocks) verdict(name string, locked, enough bool) error {
	switch {
	case l.Mark != nil && l.Mark.Lost():
		return fmt.Errorf("%w: its table locks have expired", txn.ErrStateLost)
	case !locked:
		return codec.Errorf(codec.ErTableNotLocked, "Table '%s' was not locked with LOCK TABLES", name)
	case !enough:
		return codec.Errorf(codec.ErTableNotLockedForWrite, "Table '%s' was locked with a READ lock and can't be updated", name)
	}
	return nil
}

// CheckLocks returns a server's error if the session has table locks that do not
// cover the planned statement. Each reference to a table needs a lock of its
// own, by its alias, unless the proxy has written the statement.
func (j *Job) CheckLocks() error {
	if j.Locks == nil || j.Plan.Analysis == nil {
		return nil
	}
	free := slices.Clone(j.Locks.named)
	for _, s := range j.Plan.Analysis.Sources {
		if s.Table == nil && s.View == nil {
			continue
		}
		table := s.Node.Name.Table
		err := j.Locks.Permits(s.Database, table, s.Written)
		if !j.part {
			want := lockOf(s.Database, table, s.Alias, false)
			i := slices.IndexFunc(free, func(l tableLock) bool { return l.TableName == want.TableName && l.alias == want.alias })
			if err = j.Locks.verdict(s.Alias, i >= 0, i >= 0 && (free[i].writes || !s.Written)); err == nil {
				free = slices.Delete(free, i, i+1)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// LockPatience is how long the session waits for a mark. One that holds claims
// may be part of a deadlock that no server sees, so it waits as for a row.
func (s *Session) LockPatience(holding bool) time.Duration {
	seconds := s.Number("lock_wait_timeout")
	if holding {
		seconds = min(seconds, s.Number("innodb_lock_wait_timeout"))
	}
	return time.Duration(min(seconds, 1<<31)) * time.Second
}

// DropClaims ends the claims of a transaction that is over. Those of a server's
// table locks last as long as the locks.
func (s *Session) DropClaims() {
	if s.Locks == nil || s.Locks.Mark != nil {
		s.Claims.Drop()
	}
}
