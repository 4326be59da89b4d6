package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/parts"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/session"
)

// errSkipped is the outcome on a shard whose turn came after another had failed.
var errSkipped = errors.New("the work on this shard did not finish")

// link is the work on one shard. Its connection is not the session's, so that a
// client which vanishes cannot leave the outcome unknown.
type link struct {
	s     *statement
	task  *reactor.Task
	conn  *backend.Conn
	shard catalog.Shard

	err      error
	lost     bool            // the connection, and with it the outcome
	result   *backend.Result // of the client's statement
	warnings []session.Warning
}

// run runs SQL as the client would, and keeps the reply and its warnings.
func (l *link) run(sql []byte) (err error) {
	if err := l.conn.Adopt(l.task, l.s.ConnState()); err != nil {
		return err
	}
	if err := cmp.Or(l.conn.Use(l.task, l.s.current(l.shard).Database), l.task.Err()); err != nil {
		return err
	}
	l.conn.Query(parts.Physical(l.s.db(), l.shard, sql, l.s.Mode))
	if l.result, err = l.conn.Read(l.task); err != nil || l.result.Warnings == 0 {
		l.lost = l.conn.Err() != nil
		return err
	}
	list, _ := l.s.Cluster.Warnings(l.task, l.conn) // the change stands either way
	l.warnings = append(l.warnings, list...)
	return nil
}

// ready brings the connection to the state for the proxy's own SQL, in which
// any definition or row that a table holds can be written again.
func (l *link) ready() error {
	err := l.conn.Adopt(l.task, backend.Plain.With(map[string]string{
		"sql_mode":              "'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'",
		"time_zone":             "'+00:00'",
		"foreign_key_checks":    "0",
		"sql_quote_show_create": "1",
		"lock_wait_timeout":     l.s.State.Value("lock_wait_timeout"),
	}))
	if err != nil {
		return err
	}
	return cmp.Or(l.conn.Use(l.task, l.shard.Database), l.task.Err())
}

// own runs SQL of the proxy's own.
func (l *link) own(sql string) (*backend.Result, error) {
	if err := l.ready(); err != nil {
		return nil, err
	}
	return l.conn.Exec(l.task, string(parts.Physical(l.s.db(), l.shard, []byte(sql), l.s.ownMode())))
}

// ownMode is how a server reads and prints SQL once a link is ready.
func (s *statement) ownMode() scan.Mode {
	return scan.Mode{MariaDB: s.Mode.MariaDB, Version: s.Mode.Version}
}

// name returns what a table is called on the link's shard. DDL is translated
// as it is run; any other SQL must use this.
func (l *link) name(table string) string {
	if t := l.s.db().Table(table); t != nil && t.IsSplit() {
		return t.NameOn(l.shard.Index)
	}
	return table
}

// do is own for a statement without rows.
func (l *link) do(sql string) error {
	_, err := l.own(sql)
	l.lost = l.conn.Err() != nil
	return err
}

// persistence says what ends work on several shards early.
type persistence uint8

const (
	yielding  persistence = iota // a KILL, or a failure on another shard
	committed                    // only a failure on every shard so far
	tireless                     // nothing
)

// each does some work on the given shards: hosts in parallel, and the shards of
// a host in turn.
func (s *statement) each(shards []catalog.Shard, how persistence, work func(*link) error) []*link {
	links, byHost := make([]*link, len(shards)), map[string][]*link{}
	for i, shard := range shards {
		links[i] = &link{s: s, shard: shard, err: errSkipped}
		byHost[shard.Host] = append(byHost[shard.Host], links[i])
	}
	failed, succeeded, running := false, false, len(byHost)
	for _, turns := range byHost {
		s.Task.Loop().Go(reactor.Func(func(t *reactor.Task) {
			defer func() { running--; s.Task.Wake() }()
			for _, l := range turns {
				if how == yielding && (failed || s.Task.Err() != nil) || how == committed && failed && !succeeded {
					return
				}
				l.err = s.Unmask(l.shard.Host, l.borrow(t, work))
				failed, succeeded = failed || l.err != nil, succeeded || l.err == nil
			}
		}))
	}
	for running > 0 {
		for _, l := range links {
			if cause := s.Task.Err(); cause != nil && how == yielding && l.task != nil {
				if l.task.Cancel(cause); l.conn != nil {
					l.conn.Interrupt()
				}
			}
		}
		_ = s.Task.Wait(reactor.Never) // has no deadline to miss
	}
	return links
}

func (l *link) borrow(t *reactor.Task, work func(*link) error) (err error) {
	l.task = t
	defer func() { l.task, l.conn = nil, nil }()
	need := backend.Need{State: l.s.ConnState(), Writes: true, Writable: true, Urgent: true, User: l.s.Login.User.Name}
	if l.conn, err = l.s.Cluster.Hosts[l.shard.Host].Primary(t).Borrow(t, need); err != nil {
		return err
	}
	defer l.conn.Release()
	return work(l)
}

// all is each for work that changes nothing of the client's.
func (s *statement) all(shards []catalog.Shard, work func(*link) error) error {
	return s.failure(s.each(shards, yielding, work))
}

// failure returns the first error among the links.
func (s *statement) failure(links []*link) error {
	var skipped error
	for _, l := range links {
		if errors.Is(l.err, errSkipped) {
			skipped = cmp.Or(s.Task.Err(), l.err)
		} else if l.err != nil {
			return l.err
		}
	}
	return skipped
}

// change makes a change on the given shards. The statement has begun it on some,
// and the rest had it before. After a failure undo takes the statement's part
// back. Without an undo, it cannot be interrupted.
func (s *statement) change(table *catalog.Table, begun, shards []catalog.Shard, do, undo func(*link) error) error {
	how := yielding
	if undo == nil {
		if how = committed; begun != nil {
			how = tireless
		}
	}
	return s.conclude(table, begun, s.each(shards, how, do), undo)
}

// changeFirstLast is change for what the catalog is to show only once every shard has it.
func (s *statement) changeFirstLast(table *catalog.Table, shards []catalog.Shard, do, undo func(*link) error) error {
	links, first := s.each(shards[1:], yielding, do), []*link{{shard: shards[0], err: errSkipped}}
	if s.failure(links) == nil {
		first = s.each(shards[:1], yielding, do)
	}
	return s.conclude(table, nil, append(first, links...), undo)
}

func (s *statement) conclude(table *catalog.Table, begun []catalog.Shard, links []*link, undo func(*link) error) error {
	s.touched = true
	cause := s.failure(links)
	if cause == nil {
		s.tally(table, links)
		return nil
	}
	var unknown, unchanged []catalog.Shard
	changed := slices.Clone(begun)
	for _, l := range links {
		if l.lost && l.err != nil {
			unknown = append(unknown, l.shard)
		} else if l.err == nil {
			changed = append(changed, l.shard)
		}
	}
	if undo != nil {
		undone := s.each(changed, tireless, undo)
		changed = nil
		for _, l := range undone {
			if l.err != nil {
				s.Cluster.Log.Error("cannot undo DDL", "table", table.Name, "shard", l.shard.Index, "code", codec.ErrorCode(l.err))
				changed = append(changed, l.shard)
			}
		}
	}
	all := table.Definitions()
	if s.ddl.Object == command.Database {
		all = s.db().Configured()
	}
	for _, shard := range all {
		if !slices.ContainsFunc(links, func(l *link) bool { return l.shard == shard }) && !slices.Contains(begun, shard) {
			changed = append(changed, shard)
		} else if !slices.Contains(changed, shard) && !slices.Contains(unknown, shard) {
			unchanged = append(unchanged, shard)
		}
	}
	if changed == nil && unknown == nil {
		return cause
	}
	e, states := session.AsError(cause), describeShards("done on", changed)+describeShards("not done on", unchanged)+describeShards("unknown on", unknown)
	s.Cluster.Log.Error("DDL has left shards differing; run it again", "database", s.db().Name, "table", table.Name, "states", states, "code", e.Code)
	// Drivers take the cause's own SQLSTATE for a lost connection, or for leave to retry unseen.
	return &codec.Error{Code: e.Code, State: "HY000", Message: fmt.Sprintf(
		"%s %s is unfinished:%s run it again to finish it, once this is fixed: %s", s.ddl.Verb, scan.QuoteName(table.Name), states, e.Message)}
}

func describeShards(state string, shards []catalog.Shard) string {
	if shards == nil {
		return ""
	}
	slices.SortFunc(shards, func(a, b catalog.Shard) int { return cmp.Compare(a.Base, b.Base) })
	names := make([]string, len(shards))
	for i, shard := range shards {
		names[i] = fmt.Sprintf("%d (host %s)", shard.Base, shard.Host)
	}
	return fmt.Sprintf(" %s shard %s;", state, strings.Join(slices.Compact(names), ", "))
}

// tally makes one reply of the shards'. Notes on the definition are the same
// everywhere, while each shard of a sharded table has rows of its own.
func (s *statement) tally(table *catalog.Table, links []*link) {
	for _, l := range links {
		if l.result == nil || l.shard.Index != table.Parts().First() && table.Kind == catalog.Global {
			continue
		}
		s.ok.AffectedRows += l.result.AffectedRows
		for _, w := range l.warnings {
			if l.shard.Index == table.Parts().First() && len(links) >= len(table.Definitions()) || strings.Contains(w.Message, " at row ") {
				s.Warnings.Add(w)
			}
		}
		if len(l.result.Info) > 0 {
			s.ok.Info = fmt.Appendf(nil, "Records: %d  Duplicates: 0  Warnings: %d", s.ok.AffectedRows, s.Warnings.Count)
		}
	}
}

// preflight precedes a change that cannot be undone. It finds what would most
// likely stop that half-way: a host that is away or read-only, or a lock.
func (s *statement) preflight(shards []catalog.Shard, table string) error {
	return s.all(shards, func(l *link) error {
		err := l.do("LOCK TABLES " + scan.QuoteName(l.name(table)) + " WRITE")
		switch codec.ErrorCode(err) {
		case codec.ErNoSuchTable, codec.ErDBAccessDenied:
			return nil
		}
		if err == nil {
			if _, err = l.conn.Exec(l.task, "UNLOCK TABLES"); err != nil {
				l.conn.Close()
			}
		}
		return err
	})
}

// hasRows reports whether a condition holds for a row of the table on any of the shards.
func (s *statement) hasRows(shards []catalog.Shard, table, condition string) (found bool, _ error) {
	err := s.all(shards, func(l *link) error {
		result, err := l.own("SELECT 1 FROM " + scan.QuoteName(l.name(table)) + " WHERE " + condition + " LIMIT 1")
		found = found || err == nil && len(result.Rows) > 0
		return err
	})
	return found, err
}
