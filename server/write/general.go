package write

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/syntax"
	"github.com/caracal-proxy/caracal/router/writeplan"
	"github.com/caracal-proxy/caracal/server/session"
)

// runGeneral runs a write by reading first. See package writeplan.
func runGeneral(j *session.Job) error {
	j.Atomic(true)
	if err := Check(j); err != nil {
		return err
	}
	options, err := planOptions(j)
	if err == nil {
		err = j.FixClock()
	}
	if err != nil {
		return err
	}
	if j.Plan.Analysis.Tree.Rows != nil {
		return runCopy(j, options)
	}
	return runChange(j, options)
}

// Check has the first shard, which has every table, find the faults of the
// statement itself: the statements that are made from it may lack them.
func Check(j *session.Job) error {
	a, host := j.Plan.Analysis, j.Shards()[0].Host
	elsewhere := func(db *catalog.Database) bool { return db != nil && db.Shards[0].Host != host }
	if j.Plan.Metadata != nil || len(j.Statement.Text) > bytesPerRound || slices.ContainsFunc(a.Functions, elsewhere) ||
		slices.ContainsFunc(a.Sources, func(s *resolve.Source) bool { return elsewhere(s.Database) }) {
		return nil
	}
	step := j.Step(j.StandIn(0))
	definition, err := j.Describe(&step)
	if err == nil && definition.Warnings > 0 && !j.Binary {
		err = j.CollectSome(step.Conn, int(definition.Warnings))
	}
	if err != nil {
		return err
	}
	if a.Tree.Rows != nil || j.Variable("sql_safe_updates") != "ON" {
		return nil
	}
	return checkSafe(j)
}

// checkSafe applies sql_safe_updates, which asks for a key in WHERE or a LIMIT.
// To MariaDB a LIMIT is no excuse for a DELETE without WHERE.
func checkSafe(j *session.Job) error {
	a := j.Plan.Analysis
	switch q := a.Tree.Query; {
	case q.Where == nil && !q.From.IsJoin() && (q.Limit == nil || j.Mode.MariaDB && a.Tree.Verb == syntax.Delete):
		return errUnsafe
	case q.Limit != nil:
		return nil
	}
	step := j.Step(0)
	j.Binding.Inline = true
	step.SQL, step.Prepared = j.Plan.AppendSQL([]byte("EXPLAIN FORMAT=TRADITIONAL "), &j.Binding, 0), false
	warnings := *j.Warnings
	explained, err := j.Exec(&step)
	if *j.Warnings = warnings; err != nil {
		return err
	}
	cell := func(row [][]byte, name string) string {
		return string(row[max(0, slices.IndexFunc(explained.Columns, func(c codec.Column) bool { return string(c.Name) == name }))])
	}
	for _, row := range explained.Rows {
		written := func(s *resolve.Source) bool { return s.Written && s.Alias == cell(row, "table") }
		if kind := cell(row, "type"); (kind == "ALL" || kind == "index") && slices.ContainsFunc(a.Root.Sources, written) {
			return errUnsafe
		}
	}
	return nil
}

var errUnsafe = codec.Errorf(codec.ErUpdateWithoutKeyInSafeMode,
	"You are using safe update mode and you tried to update a table without a WHERE that uses a KEY column")

// locksGaps reports whether the isolation level has a write lock all that it reads.
func locksGaps(j *session.Job) bool {
	return !strings.Contains(cmp.Or(j.Txn.Options().Isolation, j.Variable("transaction_isolation")), "COMMITTED")
}

func planOptions(j *session.Job) (o writeplan.Options, err error) {
	_, o.SelectLimit = j.SelectLimit()
	o.ShareLocks, o.Temporary = locksGaps(j), map[*resolve.Source]*catalog.Table{}
	for _, s := range j.Plan.Analysis.Root.Sources {
		if s.Written && s.Kind == resolve.Temporary && err == nil {
			o.Temporary[s], err = DescribeTemporary(j, s)
		}
	}
	return o, err
}

// DescribeTemporary reads what the catalog would say of a temporary table.
func DescribeTemporary(j *session.Job, s *resolve.Source) (*catalog.Table, error) {
	table := &catalog.Table{Name: s.Node.Name.Table, Database: s.Database, Primary: &catalog.Index{Unique: true}}
	overlay := j.Overlay
	defer func() { j.Overlay = overlay }()
	j.Overlay = j.ConnState().With(map[string]string{"sql_select_limit": allRows[len(" LIMIT "):], "character_set_results": "'utf8mb4'"})
	step := read(s.Database, 0, "SHOW FULL COLUMNS FROM %s", physical(j, table, 0))
	result, err := j.Exec(&step)
	if err != nil {
		return nil, err
	}
	for i, row := range result.Rows {
		const name, kind, collation, nullable, key, initial, extra = 0, 1, 2, 3, 4, 5, 6
		c := &catalog.Column{Name: string(row[name]), Position: i, Nullable: string(row[nullable]) == "YES"}
		c.DataType = strings.FieldsFunc(string(row[kind]), func(r rune) bool { return r == '(' || r == ' ' })[0]
		c.ColumnType, c.Default = string(row[kind]), row[initial]
		has := func(word string) bool { return strings.Contains(string(row[extra]), word) }
		c.AutoIncrement, c.Generated, c.Invisible = has("auto_increment"), has(" GENERATED"), has("INVISIBLE")
		c.Unsigned = strings.Contains(c.ColumnType, " unsigned")
		if strings.Contains(c.ColumnType, ",") {
			_, _ = fmt.Sscanf(c.ColumnType, c.DataType+"(%d,%d)", &c.Precision, &c.Scale) // an ENUM has none
		}
		c.Charset, _, _ = strings.Cut(string(row[collation]), "_")
		if table.Columns = append(table.Columns, c); string(row[key]) == "PRI" {
			table.Primary.Parts = append(table.Primary.Parts, catalog.IndexPart{Column: c})
		}
	}
	if table.Primary.Parts == nil {
		table.Primary = nil
	}
	return table, nil
}

// Explain says what Run would do with a write whose way is Other.
func Explain(j *session.Job, route router.Route) ([]session.Planned, error) {
	options, err := planOptions(j)
	if err != nil {
		return nil, err
	}
	steps, err := writeplan.Describe(j.Plan, &j.Binding, options)
	rows := make([]session.Planned, len(steps))
	for i, step := range steps {
		rows[i] = session.Planned{Way: step.Kind, Shard: -1, SQL: step.Text}
		if step.Kind == "move" {
			rows[i].SQL, rows[i].Note = "", "rows of "+step.Text+" and their children go where their new keys belong"
		} else if i == 0 {
			rows[i].Note = route.Reason
		}
	}
	return rows, err
}
