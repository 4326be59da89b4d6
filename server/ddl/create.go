package ddl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/schema"
	"github.com/caracal-proxy/caracal/server/session"
)

// create is CREATE TABLE without a query.
func (s *statement) create() error {
	if err := s.guard(schema.Exclusive); err != nil {
		return err
	}
	_, err := s.createTable(s.sql(s.db().Shards[0]))
	return err
}

// createTable runs the first shard's SQL, and gives a distributed table to the
// other shards too. It reports false if the table was there before.
func (s *statement) createTable(sql []byte) (created bool, err error) {
	n := s.names[0]
	switch {
	case n.temporary:
		return s.createTemporary(sql)
	case !n.distributed():
		err = s.onFirst(sql)
		return !slices.ContainsFunc(s.Warnings.List, func(w session.Warning) bool { return w.Code == codec.ErTableExists }), err
	}
	table, shards := n.table(), s.db().Shards
	old, err := s.definitions(table.Name)
	if err != nil {
		return false, err
	}
	var has, lacks []catalog.Shard
	for _, shard := range shards {
		if old[shard.Index] != nil {
			has = append(has, shard)
		} else {
			lacks = append(lacks, shard)
		}
	}
	if s.ddl.OrReplace && has != nil {
		return false, codec.Refuse("CREATE OR REPLACE of a distributed table could not be undone; run DROP TABLE first")
	}
	if lacks == nil {
		return false, s.onFirst(sql) // for the server's error or note
	}
	// Rows on some shards only are from an unfinished DROP, or were never placed by the rule.
	if found, err := s.hasRows(has, table.Name, "TRUE"); found || err != nil {
		return false, cmp.Or[error](err, codec.Errorf(codec.ErTableExists, "Table '%s' already exists with rows, but it is%s "+
			"create it there by hand, or run DROP TABLE", table.Name, describeShards("missing on", lacks)))
	}
	return true, s.createOn(lacks, table, old, sql)
}

// createOn creates a table on the shards that lack it. The first of them shows
// what the statement means, and the others get exactly that.
func (s *statement) createOn(shards []catalog.Shard, table *catalog.Table, old []*definition, sql []byte) error {
	if err := s.resetCounter(table); err != nil {
		return err
	}
	// Only the first shard has what LIKE or a query names.
	derived := !s.ddl.Query.Empty() || slices.ContainsFunc(s.names, func(n name) bool { return n.Role == command.RoleLike })
	drop := func(l *link) error { return l.do("DROP TABLE IF EXISTS " + quote(table.Name)) }
	var begun []catalog.Shard
	model := old[0]
	if model == nil {
		begun = shards[:1]
		if err := s.onFirst(sql); err != nil {
			return err
		}
		if err := s.Settle(); err != nil {
			return err
		}
		err := s.all(shards[:1], func(l *link) (err error) {
			model, err = s.inspect(l, table, old)
			return err
		})
		if err != nil {
			return cmp.Or(s.failure(s.each(shards[:1], tireless, drop)), err)
		}
	}
	return s.change(table, begun, shards[len(begun):], func(l *link) error {
		if !derived {
			if err := l.run(s.sql(l.shard)); err != nil {
				return err
			}
			// A shard's database or server may have other defaults.
			if made, err := l.definition(table.Name); err == nil && made.equal(model) {
				return nil
			}
			if err := drop(l); err != nil {
				l.lost = true
				return err
			}
			if old[0] != nil {
				return codec.Errorf(codec.ErTableExists, "Table '%s' already exists on the first shard, with another definition; run DROP TABLE first", table.Name)
			}
		}
		return l.do(string(model.st.Original))
	}, drop)
}

// inspect checks the table that the first shard has made, and returns its definition.
func (s *statement) inspect(l *link, table *catalog.Table, others []*definition) (*definition, error) {
	defined, err := l.describe(table.Name, table.Name)
	if err != nil {
		return nil, err
	}
	if err := checkTable(table, defined); err != nil {
		return nil, err
	}
	model, err := l.definition(table.Name)
	if i := slices.IndexFunc(others, func(d *definition) bool { return d != nil && !d.equal(model) }); i >= 0 && err == nil {
		err = codec.Errorf(codec.ErTableExists, "Table '%s' already exists on shard %d, with another definition; run DROP TABLE first", table.Name, i)
	}
	return model, err
}

// resetCounter has a table's next id found anew from its shards.
func (s *statement) resetCounter(table *catalog.Table) error {
	return s.Cluster.IDs.Forget(s.Task, table.Database.Name, table.Name)
}

// createFromQuery is CREATE TABLE ... SELECT. If the rows cannot be had on the
// first shard, that makes the table from an empty result, and an INSERT fills it.
func (s *statement) createFromQuery() error {
	n, first := s.names[0], s.db().Shards[0]
	text := s.ddl.Query.Text(s.st)
	query, route, err := s.planQuery(text)
	if err != nil {
		return err
	}
	local := slices.Clone(query.Step(0).SQL)
	if query.Shards()[0].Host != first.Host {
		return codec.Refuse("the query reads another database, on another host; create the table first, and fill it with INSERT ... SELECT")
	}
	if query.Plan.Writes {
		return s.st.SyntaxError(s.ddl.Query.From)
	}
	if route.Way == router.Relay && route.Shards.First() == 0 && !n.distributed() && !n.temporary && query.Plan.AssignsVariables == nil {
		if err := s.guard(schema.Exclusive); err != nil {
			return err
		}
		return s.onFirst(s.sql(first, edit{tokens: s.ddl.Query, text: string(local)}))
	}
	if n.temporary && slices.ContainsFunc(query.Plan.Analysis.Sources, func(source *resolve.Source) bool {
		return source.Database == n.db && n.db.Key(source.Node.Name.Table) == n.db.Key(n.Name.Name)
	}) {
		if route.Way != router.Relay || route.Shards.First() != 0 {
			return codec.Refuse("a temporary table would hide the distributed table that fills it; give it another name")
		}
		_, err := s.createTemporary(s.sql(first, edit{tokens: s.ddl.Query, text: string(local)}))
		return err
	}
	described, err := query.Describe(&session.Step{Shard: s.current(first), SQL: local, InDatabase: true})
	if err = s.Txn.Finish(s.Task, err); err != nil {
		return err
	}
	if s.Locks != nil || n.temporary || len(s.db().Shards) == 1 {
		err = s.guard(schema.Exclusive)
	} else { // nobody is to see the table before it is full
		err = s.takeMark(schema.Exclusive, n)
	}
	if err != nil {
		return err
	}
	empty := string(local) + " LIMIT 0"
	if query.Plan.HasLimit || query.Plan.Locking {
		empty = "(" + string(local) + ") LIMIT 0"
	}
	if created, err := s.createTable(s.sql(first, edit{tokens: s.ddl.Query, text: empty})); err != nil || !created {
		return err
	}
	if err = s.fill(string(text), len(described.Columns)); err != nil {
		return cmp.Or(s.abandon(), err)
	}
	return nil
}

// planQuery plans a query, with views over distributed tables expanded.
func (s *statement) planQuery(text []byte) (*session.Job, router.Route, error) {
	for {
		query, err := s.Sub(text, s.Binding.Params, &capture{})
		if err == nil {
			err = s.Dispatcher.Plan(query)
		}
		if err != nil {
			return nil, router.Route{}, err
		}
		route := query.Plan.Route(&query.Binding)
		switch {
		case route.Way == router.Fail, route.Way == router.Unparsed:
			return nil, route, route.Refusal()
		case query.Plan.Analysis == nil:
			return nil, route, s.misunderstood()
		case route.Way != router.Expand:
			return query, route, nil
		}
		text = query.Plan.AppendSQL(nil, &query.Binding, 0)
	}
}

// fill inserts the query's rows. Its columns are the last ones of the new table.
func (s *statement) fill(query string, count int) error {
	n := s.names[0]
	if !n.temporary {
		s.Cluster.Keeper.Publish(s.Task, n.db.Name, nil)
		s.lookUp()
	}
	table := string(scan.AppendQuotedName(nil, n.Name.Name, s.Mode))
	s.Overlay = s.State.With(map[string]string{"character_set_results": s.State.Value("character_set_client"), "sql_select_limit": "18446744073709551615"})
	listed, err := s.exec([]byte("SHOW COLUMNS FROM " + quote(n.db.Shards[0].Database) + "." + table))
	if s.Overlay = nil; err != nil {
		return err
	}
	var columns []string
	for _, row := range listed.Rows[max(0, len(listed.Rows)-count):] {
		columns = append(columns, string(scan.AppendQuotedName(nil, row[0], s.Mode)))
	}
	verb, done := "INSERT", &capture{}
	if s.ddl.Ignore {
		verb = "INSERT IGNORE"
	} else if s.ddl.Replace {
		verb = "REPLACE"
	}
	err = s.nested(verb+" INTO "+quote(n.db.Name)+"."+table+" ("+strings.Join(columns, ",")+") "+query, done)
	s.ok = done.ok
	return err
}

// abandon drops a table that could not be filled.
func (s *statement) abandon() error {
	n, shards := s.names[0], s.db().Shards
	if n.temporary {
		cause := s.Task.Err()
		s.Task.Cancel(nil)
		defer s.Task.Cancel(cause)
		_, err := s.exec([]byte("DROP TEMPORARY TABLE " + quote(shards[0].Database) + "." + quote(n.Name.Name)))
		if err == nil {
			s.setTemporary(n, false)
		}
		return err
	}
	if !n.distributed() {
		shards = shards[:1]
	}
	return s.failure(s.each(shards, tireless, func(l *link) error { return l.do("DROP TABLE IF EXISTS " + quote(n.Name.Name)) }))
}
