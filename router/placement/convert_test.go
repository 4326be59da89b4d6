package placement

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

var seed = flag.Uint64("seed", 1, "of the random constants")

var keyColumns = []struct {
	ddl       string
	column    Column
	constants func(*rand.Rand) []constant
}{
	{"TINYINT NOT NULL", Column{DataType: "tinyint"}, numberConstants},
	{"INT UNSIGNED", Column{DataType: "int", Unsigned: true}, numberConstants},
	{"BIGINT", bigint, numberConstants},
	{"BIGINT UNSIGNED NOT NULL", Column{DataType: "bigint", Unsigned: true}, numberConstants},
	{"DECIMAL(5,2)", Column{DataType: "decimal", Precision: 5, Scale: 2}, numberConstants},
	{"DECIMAL(25,0) UNSIGNED", Column{DataType: "decimal", Precision: 25, Unsigned: true}, numberConstants},
	{"DECIMAL(45,20)", Column{DataType: "decimal", Precision: 45, Scale: 20}, numberConstants},
	{"YEAR", Column{DataType: "year"}, numberConstants},
	{"DATE", Column{DataType: "date"}, dateConstants},
	{"DATETIME NOT NULL", datetime, dateConstants},
	{"DATETIME(3)", Column{DataType: "datetime", Scale: 3}, dateConstants},
	{"DATETIME(6)", Column{DataType: "datetime", Scale: 6}, dateConstants},
	{"VARCHAR(4) COLLATE utf8mb4_unicode_520_ci NOT NULL", Column{DataType: "varchar", Length: 4, Collation: "utf8mb4_unicode_520_ci"}, stringConstants},
	{"CHAR(4) COLLATE utf8mb3_general_ci", Column{DataType: "char", Length: 4, Collation: "utf8mb3_general_ci"}, stringConstants},
	{"VARCHAR(4) COLLATE latin1_swedish_ci", Column{DataType: "varchar", Length: 4, Collation: "latin1_swedish_ci"}, stringConstants},
	{"VARCHAR(4) COLLATE gbk_chinese_ci", Column{DataType: "varchar", Length: 4, Collation: "gbk_chinese_ci"}, stringConstants},
	{"CHAR(4) COLLATE ascii_bin", Column{DataType: "char", Length: 4, Collation: "ascii_bin"}, stringConstants},
	{"BINARY(4)", Column{DataType: "binary", Length: 4}, stringConstants},
	{"VARBINARY(4) NOT NULL", Column{DataType: "varbinary", Length: 4}, stringConstants},
}

// TestConversionFollowsServer assigns awkward constants to each type of column
// and searches for them, and holds every answer against what the server did.
func TestConversionFollowsServer(t *testing.T) {
	for i, c := range keyColumns {
		t.Run(c.ddl, func(t *testing.T) {
			r := rand.New(rand.NewPCG(*seed, uint64(i)))
			f := fixture{session: connect(t), column: c.column, constants: c.constants(r)}
			f.exec("CREATE TEMPORARY TABLE t (n INT PRIMARY KEY, k " + c.ddl + ", KEY k (k)); SET time_zone = '+09:00'")
			f.fill()
			f.checkWrites()
			f.checkReads(r)
		})
	}
}

// fixture is a table whose row n was assigned constants[n % len(constants)].
type fixture struct {
	session
	column    Column
	constants []constant
	stored    map[string]Value // by n
	placers   []*Placer
}

func (f *fixture) fill() {
	other := "TIME_TRUNCATE_FRACTIONAL"
	if server.Flavor == sandbox.MariaDB {
		other = "TIME_ROUND_FRACTIONAL"
	}
	f.exec("BEGIN")
	for round, mode := range []string{"ALLOW_INVALID_DATES", "TRADITIONAL," + other} {
		f.exec("SET sql_mode = '" + mode + "'")
		for i, c := range f.constants {
			// A constant that the server rejects leaves no row to check.
			_, _ = f.ExecContext(f.t.Context(), fmt.Sprintf("INSERT IGNORE INTO t VALUES (%d, %s)", round*len(f.constants)+i, c.sql), c.args...)
		}
	}
	f.exec("COMMIT; SET sql_mode = ''")

	// With a bound at every stored value, any error changes the shard.
	fine := Rule{Type: "range"}
	f.stored = map[string]Value{}
	var previous []byte
	for _, row := range f.mustPairs("SELECT n, k FROM t ORDER BY k") {
		v := Null()
		if row[1] != nil {
			v = String(row[1], UTF8MB4)
			if !slices.Equal(row[1], previous) {
				fine.Bounds = append(fine.Bounds, v)
			}
		}
		f.stored[string(row[0])], previous = v, row[1]
	}
	f.placers = []*Placer{mustPlace(f.t, hash, f.column, 61)}
	if f.placers[0].column.ordered() {
		f.placers = append(f.placers, mustPlace(f.t, fine, f.column, len(fine.Bounds)+1))
	}
}

func (f *fixture) shardOf(p *Placer, n string) int {
	shard, ok := p.Stored(f.stored[n])
	if !ok {
		f.t.Fatalf("stored value %q has no shard", f.stored[n].text)
	}
	return shard
}

func (f *fixture) checkWrites() {
	placed := 0
	for n, stored := range f.stored {
		i, _ := strconv.Atoi(n)
		c := f.constants[i%len(f.constants)]
		for _, p := range f.placers {
			if shard, sure := p.Write(c.value); sure && shard != f.shardOf(p, n) {
				f.t.Errorf("%s: %v is written to shard %d, but was stored as %q", p.ruleType, c, shard, stored.text)
			} else if sure {
				placed++
			}
		}
	}
	if placed < 40 {
		f.t.Errorf("only %d writes were placed", placed)
	}
}

func (f *fixture) checkReads(r *rand.Rand) {
	found := 0
	check := func(condition string, prune func(*Placer) Set, constants ...constant) {
		var args, texts []any
		for _, c := range constants {
			args, texts = append(args, c.args...), append(texts, c.sql)
		}
		if !slices.ContainsFunc(f.placers, func(p *Placer) bool { return prune(p).Count() < p.shards }) {
			return
		}
		where := fmt.Sprintf(condition, texts...)
		// An index lookup and a filter convert by different code. A statement
		// that the server rejects finds no row to check.
		rows, _ := f.pairs("SELECT MIN(n), 0 FROM t "+pick(r, "FORCE", "IGNORE")+" INDEX (k) WHERE "+where+" GROUP BY CAST(k AS BINARY)", args...)
		found += len(rows)
		for _, p := range f.placers {
			shards := prune(p)
			for _, row := range rows {
				if n := string(row[0]); !shards.Has(f.shardOf(p, n)) {
					f.t.Errorf("%s: %s %#v misses %q", p.ruleType, where, args, f.stored[n].text)
					break
				}
			}
		}
	}
	for _, a := range f.constants {
		b := pick(r, f.constants...)
		v, w := a.value, b.value
		check(pick(r, "k = %s", "k <=> %s"), func(p *Placer) Set { return p.Equal(v) }, a)
		check(pick(r, "k IN (%s, %s)", "(k, 1) IN ((%s, 1), (%s, 1))"), func(p *Placer) Set { return p.In([]Value{v, w}) }, a, b)
		check("k BETWEEN %s AND %s", func(p *Placer) Set { return p.Range(Closed(v), Closed(w)) }, a, b)
		check("k > %s", func(p *Placer) Set { return p.Range(Open(v), End{}) }, a)
		check("k < %s", func(p *Placer) Set { return p.Range(End{}, Open(v)) }, a)
	}
	if found < 20 {
		f.t.Errorf("pruned reads found only %d rows", found)
	}
}
