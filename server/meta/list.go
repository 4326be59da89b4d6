package meta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/session"
)

// listing is a SHOW as a query of one table of information_schema.
type listing struct {
	table   string
	fields  []field
	where   string
	like    string // the column that LIKE tests
	anyCase bool   // LIKE ignores case, even if the names of tables do not
	order   []string
}

type field struct{ column, title string }

// fields reads a list of "COLUMN title" pairs.
func fields(list ...string) (all []field) {
	for pair := range strings.SplitSeq(strings.Join(list, ","), ",") {
		column, title, _ := strings.Cut(strings.TrimSpace(pair), " ")
		all = append(all, field{column, title})
	}
	return all
}

const charsetFields = "CHARACTER_SET_CLIENT character_set_client, COLLATION_CONNECTION collation_connection, DATABASE_COLLATION Database Collation"

func listingOf(j *session.Job, c *command.Show, database string) listing {
	inDatabase := func(column string) string {
		return column + "=" + string(scan.AppendQuotedString(nil, database, j.Mode))
	}
	switch c.Kind {
	case command.ShowDatabases:
		return listing{table: "SCHEMATA", fields: fields("SCHEMA_NAME Database"), where: "TRUE", like: schemaName, order: []string{schemaName}}
	case command.ShowTables:
		l := listing{table: "TABLES", fields: []field{{tableName, "Tables_in_" + database}}, where: inDatabase(tableSchema), like: tableName, order: []string{tableName}}
		if c.Full {
			l.fields = append(l.fields, field{"TABLE_TYPE", "Table_type"})
		}
		return l
	case command.ShowTableStatus:
		l := listing{table: "TABLES", where: inDatabase(tableSchema), like: tableName, order: []string{tableName}, fields: fields(
			"TABLE_NAME Name, ENGINE Engine, VERSION Version, ROW_FORMAT Row_format, TABLE_ROWS Rows, AVG_ROW_LENGTH Avg_row_length",
			"DATA_LENGTH Data_length, MAX_DATA_LENGTH Max_data_length, INDEX_LENGTH Index_length, DATA_FREE Data_free",
			"AUTO_INCREMENT Auto_increment, CREATE_TIME Create_time, UPDATE_TIME Update_time, CHECK_TIME Check_time",
			"TABLE_COLLATION Collation, CHECKSUM Checksum, CREATE_OPTIONS Create_options, TABLE_COMMENT Comment")}
		if j.Mode.MariaDB {
			l.fields = append(l.fields, fields("MAX_INDEX_LENGTH Max_index_length, TEMPORARY Temporary")...)
		}
		return l
	case command.ShowTriggers:
		return listing{
			table: "TRIGGERS", where: inDatabase("EVENT_OBJECT_SCHEMA"), like: "EVENT_OBJECT_TABLE",
			order: []string{"EVENT_OBJECT_TABLE", "EVENT_MANIPULATION", "ACTION_TIMING", "ACTION_ORDER"},
			fields: fields("TRIGGER_NAME Trigger, EVENT_MANIPULATION Event, EVENT_OBJECT_TABLE Table, ACTION_STATEMENT Statement",
				"ACTION_TIMING Timing, CREATED Created, SQL_MODE sql_mode, DEFINER Definer", charsetFields),
		}
	case command.ShowEvents:
		return listing{
			table: "EVENTS", where: inDatabase("EVENT_SCHEMA"), like: "EVENT_NAME", anyCase: true, order: []string{"EVENT_NAME"},
			fields: fields("EVENT_SCHEMA Db, EVENT_NAME Name, DEFINER Definer, TIME_ZONE Time zone, EVENT_TYPE Type, EXECUTE_AT Execute at",
				"INTERVAL_VALUE Interval value, INTERVAL_FIELD Interval field, STARTS Starts, ENDS Ends, STATUS Status, ORIGINATOR Originator", charsetFields),
		}
	}
	kind, _, _ := strings.Cut(string(c.Kind), " ")
	l := listing{
		table: "ROUTINES", where: "ROUTINE_TYPE='" + kind + "'", like: "ROUTINE_NAME", anyCase: true, order: []string{"ROUTINE_SCHEMA", "ROUTINE_NAME"},
		fields: fields("ROUTINE_SCHEMA Db, ROUTINE_NAME Name, ROUTINE_TYPE Type, DEFINER Definer, LAST_ALTERED Modified, CREATED Created",
			"SECURITY_TYPE Security_type, ROUTINE_COMMENT Comment", charsetFields),
	}
	if !j.Mode.MariaDB && j.Mode.Version >= 80100 {
		l.fields = slices.Insert(l.fields, 3, field{"EXTERNAL_LANGUAGE", "Language"})
	}
	return l
}

// list answers a SHOW that lists objects. Its condition is planned like that of any query.
func list(j *session.Job, c *command.Show, database string) error {
	l, st := listingOf(j, c, database), &j.Statement
	var inner, outer, order []string
	for i, f := range l.fields {
		title := j.Mode.QuoteName(f.title)
		inner, outer = append(inner, j.Mode.QuoteName(f.column)+" AS "+title), append(outer, title)
		if i == 0 && c.Like != 0 && (c.Kind == command.ShowDatabases || c.Kind == command.ShowTables) {
			outer[0] += " AS " + j.Mode.QuoteName(f.title+" ("+st.Name(c.Like)+")")
		}
	}
	// MariaDB gives names a collation without case, and yet lists them as files.
	asFiles := ""
	if folds, _ := j.Defaults.Variable("lower_case_table_names"); j.Mode.MariaDB && !l.anyCase && folds == "0" {
		asFiles = " COLLATE utf8mb3_bin"
	}
	for i, column := range l.order {
		if column == l.like {
			column += asFiles
		}
		inner, order = append(inner, fmt.Sprintf("%s AS `#%d`", column, i)), append(order, fmt.Sprintf("`#%d`", i))
	}
	if c.Like != 0 {
		l.where += " AND " + l.like + " LIKE " + string(st.Bytes(c.Like))
		if asFiles != "" {
			l.where += " AND " + l.like + asFiles + " LIKE " + string(st.Bytes(c.Like))
		}
	}
	where := ""
	if !c.Where.Empty() {
		where = " WHERE (" + string(c.Where.Text(st)) + ")"
	}
	sub, err := j.Sub(fmt.Appendf(nil, "SELECT %s FROM (SELECT %s FROM information_schema.%s WHERE %s) AS %s%s ORDER BY %s",
		strings.Join(outer, ","), strings.Join(inner, ","), l.table, l.where, l.table, where, strings.Join(order, ",")), j.Binding.Params, nil)
	if err != nil {
		return err
	}
	return sub.Execute()
}
