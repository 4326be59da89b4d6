// Package ddl runs the statements that change definitions.
package ddl

import (
	"cmp"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/session"
)

// Run runs a DDL statement on every shard of its tables.
func Run(j *session.Job, c *command.DDL) error {
	if c.Object != command.Table && c.Object != command.Index || !c.Query.Empty() {
		return codec.Refuse("Caracal does not run this kind of %s statement; run it on the servers themselves", c.Verb)
	}
	name, user := cmp.Or(c.Names[0].Database, j.Values.Database), j.Login.User
	db := j.Context.Allowed(name)
	if name == "" {
		return codec.Errorf(codec.ErNoDB, "No database selected")
	}
	shards := 1
	for _, n := range c.Names {
		if db == nil || cmp.Or(n.Database, j.Values.Database) != name || catalog.Hidden(n.Name.Name) || user.Rights(name, n.Name.Name)&config.DDL == 0 {
			return codec.Errorf(codec.ErTableAccessDenied, "%s command denied to user '%s'@'%%' for table '%s'", c.Verb, user.Name, n.Name.Name)
		}
		if t := db.Table(n.Name.Name); t != nil && t.Kind != catalog.Plain && n.Role == command.RoleTarget {
			shards = len(db.Shards)
		}
	}
	if err := j.Txn.Commit(j.Task); err != nil {
		return err
	}
	var ok codec.OK
	var failure error
	for _, shard := range db.Shards[:shards] {
		st, at := &j.Statement, int32(0)
		var sql []byte
		for _, n := range c.Names {
			if t := st.Tokens[n.Tokens.From]; n.Database != "" {
				sql, at = scan.AppendQuotedName(append(sql, st.Text[at:t.Start]...), shard.Database, j.Mode), t.End
			}
		}
		result, err := j.Exec(&session.Step{Shard: shard, SQL: append(sql, st.Text[at:]...), InDatabase: true, Detached: true})
		if failure = err; err != nil {
			break
		}
		ok.AffectedRows += result.AffectedRows
	}
	if err := cmp.Or(failure, j.Cluster.Keeper.Refresh(j.Task, db.Name)); err != nil {
		return err
	}
	j.OK(ok)
	return nil
}
