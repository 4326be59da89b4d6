package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/server/session"
)

// readHint takes note of a Mycat hint, before the statement is planned.
func readHint(j *session.Job) (err error) {
	hint := j.Statement.MycatHint()
	switch hint.Type {
	case "":
		return nil
	case "schema":
		j.Context.Database, err = j.Find(j.Task, hint.Value)
	case "sql", "datanode":
	case "db_type":
		if hint.Value = strings.ToLower(hint.Value); hint.Value != "master" && hint.Value != "slave" {
			err = codec.Refuse("the hint db_type=%.64s names no server; write master or slave", hint.Value)
		}
	case "catlet":
		if !strings.HasSuffix(hint.Value, ".ShareJoin") { // every join works without it
			err = codec.Refuse("Java plug-ins do not run; remove the catlet hint")
		}
	default:
		err = codec.Refuse("there is no hint %.64s; use sql, datanode, schema or db_type", hint.Type)
	}
	j.Hint = hint
	return err
}

func namesNodes(j *session.Job) bool { return j.Hint.Type == "sql" || j.Hint.Type == "datanode" }

// hintedShards returns the shards of a database that the statement's hint names.
func hintedShards(j *session.Job, db *catalog.Database) (shards placement.Set, err error) {
	if db == nil {
		return shards, codec.Errorf(codec.ErNoDB, "No database selected")
	}
	if j.Hint.Type == "sql" {
		shards, err = shardsOfHint(j, db)
	} else if names := j.Cluster.Config.Databases[db.Name].DataNodes; slices.Contains(names, j.Hint.Value) {
		shards = placement.Of(slices.Index(names, j.Hint.Value))
	} else {
		err = codec.Refuse("database %s has no data node %.64q; name one of its data_nodes", db.Name, j.Hint.Value)
	}
	// A node is a whole physical database, with all parts of its split tables.
	for _, shard := range db.Shards {
		if shards.Has(shard.Index) {
			shards = shards.Union(placement.Of(shard.Base))
		}
	}
	for _, shard := range db.Shards {
		if shards.Has(shard.Base) {
			shards = shards.Union(placement.Of(shard.Index))
		}
	}
	return shards, err
}

// shardsOfHint routes the statement in an sql hint, with the user's rights.
func shardsOfHint(j *session.Job, db *catalog.Database) (placement.Set, error) {
	sub, err := j.Inspect([]byte(j.Hint.Value))
	if err != nil {
		return placement.Set{}, err
	}
	if sub.Plan.Analysis == nil || sub.Plan.Database != db || sub.Plan.Missing {
		return placement.Set{}, codec.Refuse("the hint's statement is no query on tables of database %s; write it like sql=select 1 from t where id = 5", db.Name)
	}
	route := sub.Plan.Route(&sub.Binding)
	if route.Shards.Empty() {
		return placement.Set{}, route.Refusal()
	}
	return route.Shards, nil
}

// followHint narrows the route of a query or a row write.
func followHint(j *session.Job, route router.Route) (router.Route, error) {
	shards, err := hintedShards(j, j.Plan.Database)
	if err != nil {
		return route, err
	}
	return j.Plan.Within(route, &j.Binding, shards), nil
}

// runHinted runs a command whose hint names data nodes.
func (w *worker) runHinted(j *session.Job) error {
	switch c := j.Plan.Command.(type) {
	case *command.Call:
		db := j.Context.Allowed(cmp.Or(c.Routine.Database, j.Context.Database))
		shards, err := hintedShards(j, db)
		if err != nil {
			return err
		}
		if shards = shards.Intersect(placement.All(len(db.Configured()))); shards.Count() > 1 {
			return codec.Refuse("a procedure cannot run on several data nodes as one statement; call it once for each, with a datanode hint")
		}
		return w.state.CallOn(j, c, shards.First())
	case *command.DDL, *command.Maintenance, *command.LoadData, *command.LockTables, *command.Show:
		db := j.Context.Allowed(j.Context.Database)
		shards, err := hintedShards(j, db)
		if err != nil {
			return err
		}
		if !shards.Covers(namedShards(j, db)) {
			return codec.Refuse("this %s statement would act beyond the data nodes that its hint names; remove the hint, or run it on that server", j.Statement.Name(0))
		}
	}
	return w.runCommand(j)
}

// namedShards returns the shards of every table that a statement may name, or else the first.
func namedShards(j *session.Job, db *catalog.Database) (shards placement.Set) {
	for i, token := range j.Statement.Tokens {
		if !token.Kind.IsName() {
			continue
		}
		name := j.Statement.Name(i)
		if other := j.Context.Allowed(name); other != nil && other != db && j.Statement.Is(i+1, ".") || j.Statement.IsAny(i, "database", "schema") {
			return placement.All(placement.MaxShards)
		}
		if table := db.Table(name); table != nil {
			shards = shards.Union(table.Parts())
		}
	}
	if shards.Empty() {
		return placement.Of(0)
	}
	return shards
}

// dataNodes returns the names of a statement's shards if it is to be explained as Mycat does.
func dataNodes(j, sub *session.Job, c *command.Explain) []string {
	if c.Kind != command.ExplainServer || c.Statement != 1 || !j.Statement.Is(0, "explain") || sub.Plan.Database == nil {
		return nil
	}
	return j.Cluster.Config.Databases[sub.Plan.Database.Name].DataNodes
}

// explainNodes answers with each data node that is to get a statement, and that on one line.
func (w *worker) explainNodes(j, sub *session.Job, route router.Route, names []string) error {
	planned, err := w.explainQuery(sub, route)
	if err != nil {
		return err
	}
	var rows [][][]byte
	oneLine := strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ")
	for _, p := range planned {
		if p.Shard >= 0 {
			rows = append(rows, [][]byte{[]byte(names[sub.Shards()[p.Shard].Base]), textOrNull(oneLine.Replace(p.SQL))})
		}
	}
	return j.Table([]codec.Column{session.TextColumn("DATA_NODE", 128), session.TextColumn("SQL", 1<<16)}, rows)
}
