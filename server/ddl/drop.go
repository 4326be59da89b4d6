package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/schema"
)

// drop is DROP TABLE. The first shard has every table, so it goes first and
// gives the answer. The others then drop what it no longer has.
func (s *statement) drop() error {
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	shards := s.db().Shards
	var kept []string
	asWritten := true
	for _, n := range s.names {
		beside, unfinished, err := s.prepareDrop(n)
		if err != nil {
			return err
		}
		if asWritten = asWritten && !unfinished && beside == nil; !unfinished {
			kept = append(append(kept, beside...), scan.QuoteName(n.db.Shards[0].Database)+"."+string(s.st.Bytes(n.Tokens.To-1)))
		}
	}
	var failure error
	if asWritten {
		failure = s.dropOnFirst(s.sql(shards[0]))
	} else if kept != nil {
		list := command.Range{From: s.names[0].Tokens.From, To: s.names[len(s.names)-1].Tokens.To}
		failure = s.dropOnFirst(s.sql(shards[0], edit{tokens: list, text: strings.Join(kept, ", ")}))
	}
	i := slices.IndexFunc(s.names, name.distributed)
	if i < 0 {
		return failure
	}
	failure = s.Txn.Finish(s.Task, failure)
	var gone []*catalog.Table
	err := s.failure(s.each(shards[:1], tireless, func(l *link) error {
		for _, n := range s.names {
			if !n.distributed() {
				continue
			}
			if d, err := l.definition(n.Name.Name); err != nil {
				return err
			} else if d == nil {
				gone = append(gone, n.table())
			}
		}
		return nil
	}))
	if err != nil && failure != nil || err == nil && gone == nil {
		return failure
	}
	others := slices.DeleteFunc(slices.Clone(shards[1:]), func(shard catalog.Shard) bool {
		return !slices.ContainsFunc(s.names, func(n name) bool { return n.distributed() && n.table().Parts().Has(shard.Index) })
	})
	return cmp.Or(s.change(s.names[i].table(), shards[:1], others, func(l *link) error {
		var here []string
		for _, table := range gone {
			if table.Parts().Has(l.shard.Index) {
				here = append(here, scan.QuoteName(table.Name))
			}
		}
		if err != nil || here == nil {
			return err
		}
		return l.do("DROP TABLE IF EXISTS " + strings.Join(here, ", "))
	}, nil), failure)
}

// prepareDrop reports whether an earlier DROP has left a distributed table on some shards.
// It also names the parts that lie beside the model: those go with it, or their
// foreign keys would hold on to other tables of the statement.
func (s *statement) prepareDrop(n name) (beside []string, unfinished bool, _ error) {
	if !n.distributed() {
		return nil, false, nil
	}
	old, err := s.definitions(n.Name.Name)
	if err != nil || !slices.ContainsFunc(old, func(d *definition) bool { return d != nil }) {
		return nil, false, err
	}
	for _, shard := range n.table().Shards() {
		if shard.Base == 0 && shard.Index > 0 && old[shard.Index] != nil {
			beside = append(beside, scan.QuoteName(shard.Database)+"."+scan.QuoteName(n.table().NameOn(shard.Index)))
		}
	}
	return beside, old[0] == nil, s.preflight(n.table().Definitions(), n.Name.Name)
}

func (s *statement) dropOnFirst(sql []byte) error {
	err := s.onFirst(sql)
	// MariaDB drops the tables that exist, and reports the others.
	if err == nil || s.Mode.MariaDB && codec.ErrorCode(err) == codec.ErBadTable {
		for _, n := range s.names {
			if n.temporary {
				s.setTemporary(n, false)
			}
		}
	}
	return err
}

func (s *statement) truncate() error {
	n := s.names[0]
	if !n.distributed() {
		return s.plain()
	}
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	table, shards := s.names[0].table(), s.names[0].table().Definitions()
	if err := s.preflight(shards, table.Name); err != nil {
		return err
	}
	// A plain table's foreign key stops the first shard alone, so that goes first.
	truncate := func(l *link) error { return l.run(s.sql(l.shard)) }
	if s.touched = true; s.Task.Err() != nil {
		return s.Task.Err()
	}
	if err := s.failure(s.each(shards[:1], tireless, truncate)); err != nil {
		return err
	}
	if err := s.change(table, shards[:1], shards[1:], truncate, nil); err != nil {
		return err
	}
	return s.resetCounter(table)
}
