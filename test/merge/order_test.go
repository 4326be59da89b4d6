package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/router/merging"
	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

// TestCollations sorts and groups by every collation of the server that the proxy claims to know.
func TestCollations(t *testing.T) {
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: `words = { key = "id", rule = "mod" }`, Config: "server.loops = 1"})
	pair := harness.NewPair(t, c)
	query := "SELECT COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATIONS"
	if pair.MariaDB {
		query = "SELECT FULL_COLLATION_NAME, CHARACTER_SET_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	var columns, values, rows []string
	for _, row := range harness.Query(t, c.Shards[0].DB, query) {
		if _, known := merging.LookupCollation(row[0]); known {
			columns = append(columns, fmt.Sprintf("c%d VARCHAR(9) COLLATE %s", len(columns), row[0]))
			values = append(values, "CONVERT('$' USING "+row[1]+")")
		}
	}
	for id, word := range strings.Split(`| |\t|a|A|a |a\t|a\0|á|a b|a!|ab|ß|ss|sS|æ|ae|ch|d|z|Z |中|ぁ|あ|😀|😁|ﷺﷺﷺa|ﷺﷺﷺb|aaab|aaaB`, "|") {
		rows = append(rows, fmt.Sprintf("(%d, %s)", id, strings.ReplaceAll(strings.Join(values, ", "), "$", word)))
	}
	pair.Setup(t, "CREATE TABLE words (id INT PRIMARY KEY, "+strings.Join(columns, ", ")+")", "INSERT IGNORE INTO words VALUES "+strings.Join(rows, ", "))
	conn := harness.Dial(t, c.Login(0))
	for i := range columns {
		for _, format := range []string{"SELECT id FROM words ORDER BY c%d, id", "SELECT MIN(id), COUNT(*) FROM words GROUP BY c%d ORDER BY c%[1]d DESC"} {
			sql := fmt.Sprintf(format, i)
			if pair.Ordered(t, sql); way(t, conn, sql) != "merge" || t.Failed() {
				t.Fatalf("%s: %s", columns[i], sql)
			}
		}
	}

	// Every printable character, alone and behind texts of which the proxy compares the start as a number.
	rows = nil
	for c := ' '; c <= '~'; c++ {
		for _, start := range []string{"", "a", "Abcdefgh"} {
			if text := fmt.Sprintf("_ascii X'%x'", start+string(c)); c != '?' && c != ' ' || c == ' ' && start != "" {
				rows = append(rows, fmt.Sprintf("(%d%s)", 100+len(rows), strings.Repeat(", "+text, len(columns))))
			}
		}
	}
	pair.Setup(t, "INSERT INTO words VALUES "+strings.Join(rows, ", "))
	session := pair.Session()
	defer session.Close()
	for i, column := range columns {
		if _, collation, _ := strings.Cut(column, "COLLATE "); merging.RanksOf(collation) == nil {
			continue
		}
		for _, from := range []int{100, 100, 0} { // the second is sorted in the proxy, and the third cannot be
			sql := fmt.Sprintf("SELECT id, c%d FROM words WHERE id >= %d ORDER BY 2, 1", i, from)
			if outcome, err := session.Compare(conformance.Step{SQL: sql, Ordered: true}); err != nil || outcome.Verdict != conformance.Same {
				t.Fatalf("%s: %v, %v", column, outcome, err)
			}
		}
	}
}

// TestRepeatedHour sorts moments from both passes through the hour that a clock repeats.
func TestRepeatedHour(t *testing.T) {
	c := harness.NewCluster(t, harness.Options{Tables: `moments = { key = "id", rule = "mod" }`})
	pair := harness.NewPair(t, c)
	zone := []string{
		"INSERT INTO mysql.time_zone VALUES (900, 'N')",
		"INSERT INTO mysql.time_zone_name VALUES ('Test/Autumn', 900)",
		"INSERT INTO mysql.time_zone_transition_type VALUES (900, 0, 7200, 1, 'S'), (900, 1, 3600, 0, 'W')",
		"INSERT INTO mysql.time_zone_transition VALUES (900, 1711846800, 0), (900, 1729990800, 1)", // back at 2024-10-27 01:00 UTC
	}
	for i := range zone {
		zone[i] = strings.Replace(zone[i], "INSERT", "REPLACE", 1)
	}
	harness.Must(t, c.Servers[0].Exec(zone...))
	harness.Must(t, harness.Reference(t).Exec(zone...))
	pair.Setup(t, "SET time_zone = '+00:00'", "CREATE TABLE moments (id INT PRIMARY KEY, at TIMESTAMP NULL, plain TIMESTAMP NULL, KEY (at))",
		`INSERT INTO moments (id, at) VALUES (1, '2024-10-27 01:10:00'), (2, '2024-10-27 00:50:00'), (3, '2024-10-27 00:10:00'),
		 (4, '2024-10-27 01:50:00'), (5, '2024-10-27 00:30:00'), (6, NULL)`, "UPDATE moments SET plain = at")
	pair.Script(t, `
		SET time_zone = 'Test/Autumn';
		-- ordered
		SELECT id, at FROM moments ORDER BY at;
		-- ordered
		SELECT id, at FROM moments ORDER BY at;
		-- ordered
		SELECT id FROM moments ORDER BY at DESC LIMIT 3;
		-- ordered
		SELECT id, plain FROM moments ORDER BY plain, id;
		-- ordered
		SELECT * FROM moments ORDER BY at, id;`)
}

func TestYearsThatTheTypeYearCannotHold(t *testing.T) {
	pair := harness.NewPair(t, harness.NewCluster(t, harness.Options{Tables: `era = { key = "id", rule = "mod" }`}))
	pair.Setup(t, "CREATE TABLE era (id INT PRIMARY KEY, day DATE)",
		"INSERT INTO era VALUES (1, '9999-01-01'), (2, '2020-01-01'), (3, '1000-01-01'), (4, '3000-01-01'), (5, '1990-01-01'), (6, '1500-01-01')")
	session := pair.Session()
	defer session.Close()
	const query = "SELECT id FROM era ORDER BY YEAR(day), id LIMIT 3"
	for _, sql := range []string{query, query, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", query} { // as unions, in the end
		outcome, err := session.Compare(conformance.Step{SQL: sql, Ordered: true})
		if harness.Must(t, err); outcome.Verdict != conformance.Same {
			t.Error(outcome)
		}
	}
}
