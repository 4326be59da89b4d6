package meta

// treatment says what becomes of a table of information_schema.
type treatment uint8

const (
	denied    treatment = iota // it describes a whole server
	static                     // it is the same everywhere
	empty                      // it is about a server's files or samples, and dump tools need to read it
	scoped                     // each row belongs to a database
	databases                  // scoped, with one row for each database, from whichever host
	processes                  // the proxy has the rows
)

// table describes a table of information_schema. Columns that a server lacks are ignored.
type table struct {
	treatment treatment
	// schema has the columns that name the row's own database.
	schema []string
	// object is the column that names the table or routine that rights are held on.
	object string
	// reference is a column that may name another database.
	reference string
	// definition is a column of SQL, in which the server has qualified the names.
	definition string
	// figuresBy has the columns that tell the rows with figures apart, if there are any.
	figuresBy []string
	// promised are the columns of a table that the announced version has, and MariaDB lacks.
	promised []string
}

const (
	tableSchema      = "TABLE_SCHEMA"
	tableName        = "TABLE_NAME"
	constraintSchema = "CONSTRAINT_SCHEMA"
	schemaName       = "SCHEMA_NAME"
)

func ofTables(schema ...string) table {
	return table{treatment: scoped, schema: schema, object: tableName}
}

func (t table) referring(column string) table { t.reference = column; return t }

func (t table) defining(column string) table { t.definition = column; return t }

func (t table) counting(by ...string) table { t.figuresBy = by; return t }

// tables lists all that a client may read.
var tables = map[string]table{
	"CHARACTER_SETS":                        {treatment: static},
	"COLLATIONS":                            {treatment: static},
	"COLLATION_CHARACTER_SET_APPLICABILITY": {treatment: static},
	"ENGINES":                               {treatment: static},
	"KEYWORDS":                              {treatment: static},
	"PLUGINS":                               {treatment: static},
	"SPATIAL_REF_SYS":                       {treatment: static},
	"SQL_FUNCTIONS":                         {treatment: static},
	"ST_SPATIAL_REFERENCE_SYSTEMS":          {treatment: static},
	"ST_UNITS_OF_MEASURE":                   {treatment: static},

	"COLUMN_STATISTICS": {treatment: empty, promised: []string{schemaName, tableName, "COLUMN_NAME", "HISTOGRAM"}},
	"FILES":             {treatment: empty},
	"TABLESPACES":       {treatment: empty},

	"PROCESSLIST": {treatment: processes},

	"SCHEMATA":            {treatment: databases, schema: []string{schemaName}},
	"SCHEMATA_EXTENSIONS": {treatment: databases, schema: []string{schemaName}},

	"TABLES":                       ofTables(tableSchema).counting(tableName),
	"PARTITIONS":                   ofTables(tableSchema).counting(tableName, "PARTITION_NAME", "SUBPARTITION_NAME"),
	"TABLES_EXTENSIONS":            ofTables(tableSchema),
	"COLUMNS":                      ofTables(tableSchema),
	"COLUMNS_EXTENSIONS":           ofTables(tableSchema),
	"ST_GEOMETRY_COLUMNS":          ofTables(tableSchema),
	"STATISTICS":                   ofTables(tableSchema, "INDEX_SCHEMA"),
	"TABLE_CONSTRAINTS":            ofTables(tableSchema, constraintSchema),
	"TABLE_CONSTRAINTS_EXTENSIONS": ofTables(constraintSchema),
	"CHECK_CONSTRAINTS":            ofTables(constraintSchema),
	"KEY_COLUMN_USAGE":             ofTables(tableSchema, constraintSchema).referring("REFERENCED_TABLE_SCHEMA"),
	"REFERENTIAL_CONSTRAINTS":      ofTables(constraintSchema).referring("UNIQUE_CONSTRAINT_SCHEMA"),
	"VIEWS":                        ofTables(tableSchema).defining("VIEW_DEFINITION"),
	"VIEW_ROUTINE_USAGE":           ofTables(tableSchema).referring("SPECIFIC_SCHEMA"),

	"VIEW_TABLE_USAGE": {treatment: scoped, schema: []string{"VIEW_SCHEMA"}, object: "VIEW_NAME", reference: tableSchema},
	"TRIGGERS":         {treatment: scoped, schema: []string{"EVENT_OBJECT_SCHEMA", "TRIGGER_SCHEMA"}, object: "EVENT_OBJECT_TABLE", definition: "ACTION_STATEMENT"},
	"EVENTS":           {treatment: scoped, schema: []string{"EVENT_SCHEMA"}, object: "EVENT_NAME", definition: "EVENT_DEFINITION"},
	"ROUTINES":         {treatment: scoped, schema: []string{"ROUTINE_SCHEMA"}, object: "ROUTINE_NAME", definition: "ROUTINE_DEFINITION"},
	"PARAMETERS":       {treatment: scoped, schema: []string{"SPECIFIC_SCHEMA"}, object: "SPECIFIC_NAME"},
}
