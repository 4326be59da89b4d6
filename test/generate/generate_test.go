package generate_test

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/generate"
	"github.com/caracal-proxy/caracal/test/harness"
)

var (
	seed    = flag.Uint64("seed", 1, "the first schema's seed; each further schema takes the next")
	queries = flag.Int("queries", 600, "how many queries to compare")
)

const (
	queriesPerSchema = 300
	readsPerWrite    = 10
	maxDifferences   = 20
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestQueries compares every query with one server's answer, and those that are
// merged once more, and then with the hint GATHER. Writes come between
// them. Odd seeds run on two hosts.
func TestQueries(t *testing.T) {
	var pairs [2]*conformance.Pair
	var clusters [2]*harness.Cluster
	for i := range pairs {
		clusters[i] = harness.NewCluster(t, harness.Options{TwoHosts: i == 1, Tables: generate.Layout, Config: generate.Rules})
		pairs[i] = harness.NewPair(t, clusters[i])
	}
	run := tally{T: t, ways: map[string]int{}}
	for s, left := *seed, *queries; left > 0; s, left = s+1, left-queriesPerSchema {
		run.schema(s, clusters[s%2], pairs[s%2], min(left, queriesPerSchema))
	}
	t.Logf("%d queries, by way: %v", *queries, run.ways)
	if *queries >= queriesPerSchema && (run.ways["merge"] < *queries/10 || run.ways["gather"] < *queries/10) {
		t.Errorf("the queries hardly exercise one of the ways: %v", run.ways)
	}
}

type tally struct {
	*testing.T
	ways        map[string]int
	differences int
}

func (t *tally) schema(seed uint64, cluster *harness.Cluster, pair *conformance.Pair, queries int) {
	g := generate.New(seed)
	setup := g.Setup()
	pair.Setup(t, setup...)
	session := pair.Session()
	defer session.Close()
	explainer := harness.Dial(t, cluster.Login(0))
	defer explainer.Close()
	compare := func(step conformance.Step) (same bool) {
		outcome, err := session.Compare(step)
		if harness.Must(t, err); outcome.Verdict == conformance.Same {
			if outcome.Detail != "" {
				t.Logf("-seed %d: %s: %s", seed, outcome.Detail, step.SQL)
			}
			return true
		}
		t.Errorf("-seed %d, prepared %v %v: %v\n%s", seed, step.Prepared, step.Params, outcome, definitions(setup, step.SQL))
		if t.differences++; t.differences == maxDifferences || strings.Contains(outcome.Detail, "broken connection") {
			t.FailNow()
		}
		return false
	}
	for _, sql := range g.Settings() {
		compare(conformance.Step{SQL: sql})
	}
	for n := range queries {
		if n%readsPerWrite == 0 {
			for _, step := range g.Writes() {
				if !compare(step) {
					compare(conformance.Step{SQL: "ROLLBACK"})
					break
				}
			}
			t.ways["write"]++
		}
		step, way := g.Query(), "error"
		compare(step)
		if plan, err := explainer.Exec("EXPLAIN SHARDS " + inline(step)); err == nil {
			way = plan.Cell(0, 0)
		}
		if t.ways[way]++; way == "merge" || way == "scatter" {
			compare(step) // a shape that has run once may take a shorter way
			step.SQL = strings.Replace(step.SQL, "SELECT ", "SELECT /*+ GATHER */ ", 1)
			compare(step)
		}
	}
}

func inline(step conformance.Step) string {
	sql := step.SQL
	for _, param := range step.Params {
		sql = strings.Replace(sql, "?", fmt.Sprint(param), 1)
	}
	return sql
}

// definitions returns those of the tables that a statement names.
func definitions(setup []string, sql string) (text string) {
	for _, statement := range setup {
		if rest, ok := strings.CutPrefix(statement, "CREATE TABLE "); ok && strings.Contains(sql, strings.Fields(rest)[0]) {
			text += statement + "\n"
		}
	}
	return text
}

// otherWidth matches INT in the place of BIGINT. Which an expression gets depends on the server's plan.
var otherWidth = regexp.MustCompile(`^same rows, .* of type [38], want .* of type [38]$`)

// TestJoins gathers fewer, larger queries; every fourth on a second connection, as in a READ ONLY transaction.
func TestJoins(t *testing.T) {
	pair := harness.NewPair(t, harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: generate.JoinsLayout}))
	g := &generate.Joins{Dice: generate.NewDice(*seed)}
	pair.Setup(t, g.Setup()...)
	own, apart := pair.Session(), pair.Session()
	defer own.Close()
	defer apart.Close()
	_, err := apart.Compare(conformance.Step{SQL: "START TRANSACTION READ ONLY"})
	harness.Must(t, err)
	failures := 0
	for i := 0; i < *queries/7 && failures < maxDifferences; i++ {
		session := own
		if i%4 == 3 {
			session = apart
		}
		sql := g.Query()
		outcome, err := session.Compare(conformance.Step{SQL: sql, Ordered: strings.Contains(sql[max(0, len(sql)-12):], "LIMIT"), Prepared: i%3 == 2})
		if harness.Must(t, err); outcome.Verdict != conformance.Same && !otherWidth.MatchString(outcome.Detail) {
			t.Errorf("query %d: %v", i, outcome)
			failures++
		}
	}
}
