package conformance

import (
	"embed"
	"path"
	"strings"
	"testing"
)

//go:embed testdata/cases
var caseFiles embed.FS

var (
	//go:embed testdata/schema.sql
	schemaSQL string
	//go:embed testdata/data.sql
	dataSQL string
	//go:embed testdata/snapshot.sql
	snapshotSQL string
	//go:embed testdata/layout.toml
	layoutTOML string
)

// Layout returns the corpus's entries under [databases.shop.tables], followed by their rules.
func Layout() string {
	_, layout, _ := strings.Cut(layoutTOML, "[databases.shop.tables]")
	return layout
}

// Schema returns the CREATE TABLE statements of the corpus.
func Schema() string { return schemaSQL }

// Cases returns the corpus's cases of the named groups, or of all: joins, merge,
// metadata, routing, session, subqueries, transactions, types and writes.
func Cases(tb testing.TB, groups ...string) []Case {
	tb.Helper()
	const dir = "testdata/cases"
	if len(groups) == 0 {
		entries, err := caseFiles.ReadDir(dir)
		if err != nil {
			tb.Fatal(err)
		}
		for _, entry := range entries {
			groups = append(groups, strings.TrimSuffix(entry.Name(), ".sql"))
		}
	}
	var cases []Case
	for _, group := range groups {
		text, err := caseFiles.ReadFile(path.Join(dir, group+".sql"))
		if err != nil {
			tb.Fatal(err)
		}
		cases = append(cases, MustParse(tb, group, string(text))...)
	}
	return cases
}

// SnapshotCases returns the cases that hold only with isolation = "snapshot".
func SnapshotCases(tb testing.TB) []Case {
	tb.Helper()
	return MustParse(tb, "snapshot", snapshotSQL)
}

// MustParse is [Parse] for a test's own cases, of which there must be some.
func MustParse(tb testing.TB, group, text string) []Case {
	tb.Helper()
	cases, err := Parse(group, text)
	if err != nil {
		tb.Fatal(err)
	}
	if len(cases) == 0 {
		tb.Fatalf("%s has no statements", group)
	}
	return cases
}

// table is one of the corpus's tables.
type table struct {
	name    string
	create  string
	inserts []string
}

// corpusTables returns the tables, parents before their children.
func corpusTables() ([]table, error) {
	script, err := Parse("corpus", schemaSQL+dataSQL)
	if err != nil {
		return nil, err
	}
	var tables []table
	position := map[string]int{}
	for _, step := range script[0].Steps {
		words := strings.Fields(step.SQL) // CREATE TABLE name, or INSERT INTO name
		if name := words[2]; words[0] == "CREATE" {
			position[name] = len(tables)
			tables = append(tables, table{name: name, create: step.SQL})
		} else {
			t := &tables[position[name]]
			t.inserts = append(t.inserts, step.SQL)
		}
	}
	return tables, nil
}
