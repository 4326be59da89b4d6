package relay_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// crowd is clients that all ask before any reads its answer.
type crowd struct {
	conns  []*wire.Conn
	random *rand.Rand
}

func newCrowd(t *testing.T, c *harness.Cluster) crowd {
	all := crowd{random: rand.New(rand.NewPCG(1, 2))}
	for i := range 24 {
		all.conns = append(all.conns, harness.Dial(t, c.Login(codec.CapDeprecateEOF*codec.Capability(i%2))))
	}
	return all
}

func (all crowd) set(t *testing.T, sql string) {
	for _, conn := range all.conns {
		_, err := conn.Exec(sql)
		harness.Must(t, err)
	}
}

// compare checks that each client gets in the crowd what it gets alone, until
// done, given the number of rounds, says so.
func (all crowd) compare(t *testing.T, sql string, keys []any, prepared bool, done func(rounds int) bool) {
	t.Helper()
	ask := func(_ int, key any) []byte {
		return wire.QueryPayload(strings.Replace(sql, "?", fmt.Sprintf("%#v", key), 1))
	}
	if prepared {
		var ids []uint32
		for _, conn := range all.conns {
			st, err := conn.Prepare(sql)
			harness.Must(t, err)
			ids = append(ids, st.ID)
		}
		ask = func(i int, key any) []byte {
			return codec.AppendExecute(nil, codec.Execute{Statement: ids[i]}, wire.Params(key))
		}
	}
	read := func(i int) []wire.Result {
		results, err := all.conns[i].Read()
		harness.Must(t, err)
		results[0].Status &^= codec.StatusNoIndexUsed // it follows the server's plan
		return results
	}
	var alone [2][][]wire.Result
	for framing := range alone {
		for _, key := range keys {
			harness.Must(t, all.conns[framing].Send(ask(framing, key)))
			alone[framing] = append(alone[framing], read(framing))
		}
	}
	asked := make([]int, len(all.conns))
	for rounds := 0; !done(rounds); rounds++ {
		if rounds == 2000 {
			t.Fatalf("%s: no statement had several clients' keys", sql)
		}
		for i, conn := range all.conns {
			asked[i] = all.random.IntN(len(keys))
			harness.Must(t, conn.Send(ask(i, keys[asked[i]])))
		}
		for i, k := range asked {
			if got, want := read(i), alone[i%2][k]; !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, key %v, prepared %v:\n got %+v\nwant %+v", sql, keys[k], prepared, got, want)
			}
		}
	}
}

func TestSharedLookupsAnswerAsLoneOnes(t *testing.T) {
	c := harness.NewCluster(t, harness.Options{Links: true, Config: "server.loops = 1", Tables: `thing = { key = "id", rule = "mod" }`})
	c.OnEveryShard(t, `CREATE TABLE thing (id BIGINT PRIMARY KEY, a FLOAT, b BIT(9), c TIMESTAMP(3) NULL, d ENUM('x', 'y'),
		e DECIMAL(8,2) ZEROFILL, f TEXT, g JSON, h YEAR, i TIME, j CHAR(5) NOT NULL DEFAULT '', k INT AS (h + 1))`)
	harness.Exec(t, c.Shards[0].DB, "CREATE TABLE small (code TINYINT(3) UNSIGNED ZEROFILL UNIQUE, n INT, KEY (n))",
		"INSERT INTO small VALUES (0, 4), (1, 4), (2, 1), (4, 1), (255, 1), (NULL, 2)")
	all := newCrowd(t, c)
	_, err := all.conns[0].Exec(`INSERT INTO thing (id, a, b, c, d, e, f, g, h, i) VALUES
		(0, 1.2345678, 300, '2024-01-02 03:04:05.678', 'y', 1.5, REPEAT('é', 300), '[1]', 2000, '-1:2:3'), (1, 0, 0, NULL, 'x', 0, '', '0', 1999, 0),
		(4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), (-4, 1, 1, NULL, 'x', 1, 'a', '1', 2001, 1),
		(9007199254740992, 2, 2, NULL, 'x', 2, 'b', '2', 2002, 2), (9007199254740996, 3, 3, NULL, 'x', 3, 'c', '3', 2003, 3)`)
	harness.Must(t, err)
	keys := []any{0, 1, 2, 4, 8, 255, 256, 1 << 53, 1<<53 + 4}

	for _, test := range []struct {
		set, sql string
		keys     []any
		apart    bool
	}{
		{sql: "SELECT * FROM thing WHERE id = ?"},
		{sql: "SELECT a, b, c, d, e, f FROM thing WHERE id = ?"}, // the key's NULL bit would take another byte
		{sql: "SELECT j, id FROM thing WHERE id = ?", keys: []any{"0", "4", "04", "8", "9007199254740993", "-4"}},
		{sql: "/* app */ SELECT t.F AS id, t.* FROM thing t WHERE (? = t.id) AND (f IS NULL OR a > 1) ORDER BY t.id LIMIT 1 -- end"},
		{sql: "SELECT n, code FROM small WHERE code = ?"},
		{sql: "SELECT f FROM thing WHERE id = ?", set: "SET sql_select_limit = 1, NAMES latin1"},
		{sql: "SELECT g FROM thing WHERE id = ?", set: "SET sql_select_limit = 0", apart: true},
		{sql: "SELECT g FROM thing WHERE id = ? LIMIT 0", set: "SET sql_select_limit = DEFAULT", apart: true},
		{sql: "SELECT g FROM thing WHERE id = ? LIMIT 1, 1", apart: true},
		{sql: "SELECT COUNT(*) FROM thing WHERE id = ?", apart: true},
		{sql: "SELECT code FROM small WHERE n = ?", apart: true},
	} {
		if test.set != "" {
			all.set(t, test.set)
		}
		if test.keys == nil {
			test.keys = keys
		}
		for _, prepared := range []bool{false, true} {
			all.compare(t, test.sql, test.keys, prepared, afterSharing(c, test.apart))
		}
	}
}

// afterSharing ends a comparison once it has had some rounds and, unless its
// statements are to stay apart, one for several keys.
func afterSharing(c *harness.Cluster, apart bool) func(int) bool {
	shared := c.Links[0].On(harness.Trigger{Text: " IN("}, func() {})
	return func(rounds int) bool {
		select {
		case <-shared:
			return rounds >= 12
		default:
			return rounds >= 12 && apart
		}
	}
}

// The catalog is read again only after a while, so a plan can outlast its index.
func TestSharedLookupsSurviveAKeyThatIsNoLongerUnique(t *testing.T) {
	c := harness.NewCluster(t, harness.Options{Links: true, Config: "server.loops = 1"})
	harness.Exec(t, c.Shards[0].DB, "CREATE TABLE tag (id INT, v INT, UNIQUE KEY u (id))", "INSERT INTO tag VALUES (1, 1), (2, 2), (3, 3)")
	all, keys := newCrowd(t, c), []any{1, 2, 3}
	const sql = "SELECT v FROM tag WHERE id = ? LIMIT 1"
	all.compare(t, sql, keys, false, afterSharing(c, false))
	harness.Exec(t, c.Shards[0].DB, "ALTER TABLE tag DROP KEY u", "INSERT INTO tag VALUES (2, 4)")
	all.compare(t, sql, keys, false, afterSharing(c, true))
	harness.Exec(t, c.Shards[0].DB, "DELETE FROM tag WHERE v = 4", "ALTER TABLE tag MODIFY id VARCHAR(5)", "UPDATE tag SET id = '3.0' WHERE v = 3")
	all.compare(t, sql, keys, false, afterSharing(c, true))
}

// A query for many keys has no ORDER BY or WINDOW, so it cannot show what is wrong in them.
func TestSharedLookupsHideNoError(t *testing.T) {
	c := itemCluster(t, harness.Options{Config: "server.loops = 1"})
	all := newCrowd(t, c)
	for _, clause := range []string{"ORDER BY nosuch", "ORDER BY 2", "ORDER BY other.v", "WINDOW w AS (ORDER BY nosuch)"} {
		sql := "SELECT v FROM item WHERE id = 1 " + clause
		_, alone := all.conns[0].Exec(sql + " LIMIT 1") // another shape
		for _, conn := range all.conns {
			harness.Must(t, conn.Send(wire.QueryPayload(sql)))
		}
		for _, conn := range all.conns {
			if _, err := conn.Read(); err == nil || codec.ErrorCode(err) != codec.ErrorCode(alone) {
				t.Fatalf("%s: got %v, want %v", sql, err, alone)
			}
		}
	}
}
