package placement

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
)

var quarters = Rule{Type: "range", Bounds: []Value{str("2024-04-01"), str("2024-07-01"), str("2024-10-01")}}

// TestPruning shows that reads reach no more shards than they must; that they
// reach enough is tested against servers.
func TestPruning(t *testing.T) {
	id, at := mustPlace(t, mod, bigint, 4), mustPlace(t, quarters, datetime, 4)
	day := mustPlace(t, quarters, Column{DataType: "date"}, 4)
	hundreds := mustPlace(t, Rule{Type: "range", Bounds: []Value{Int(-100), Int(100)}}, bigint, 3)
	login := mustPlace(t, hash, varchar("utf8mb4_0900_ai_ci"), 4)
	param := func(typ codec.Type, b ...byte) Value { return FromParam(codec.Param{Type: typ, Value: b}, UTF8MB4) }
	const all = "0,1,2,3"
	for _, c := range []struct {
		name string
		got  Set
		want string
	}{
		{"integer", id.Equal(Int(7)), "3"},
		{"negative", id.Equal(num("3").Negate()), "3"},
		{"least integer", id.Equal(Int(math.MinInt64)), "0"},
		{"quoted", id.Equal(str("7")), "3"},
		{"junk after", id.Equal(str("7abc")), "3"},
		{"only junk", id.Equal(str("abc")), "0"},
		{"decimal", id.Equal(num("6.0")), "2"},
		{"fraction", id.Equal(num("6.5")), "2,3"},
		{"double", id.Equal(num("1.1e1")), "3"},
		{"hexadecimal", id.Equal(Hex([]byte{11}, false)), "3"},
		{"quoted hexadecimal", id.Equal(Hex([]byte{11}, true)), all},
		{"large integer", id.Equal(num("9007199254740993")), "1"},
		{"large quoted integer", id.Equal(str("9007199254740993")), "1"},
		{"large double", id.Equal(num("9007199254740993e0")), all},
		{"not understood", id.Equal(Value{}), all},
		{"bound integer", id.Equal(param(codec.TypeShort, 0xFB, 0xFF)), "1"},
		{"bound decimal", id.Equal(param(codec.TypeNewDecimal, '5', '.', '0')), "1"},
		{"bound time", id.Equal(param(codec.TypeTime)), all},
		{"list", id.In([]Value{str("1"), Float(5), Null()}), "0,1"},
		{"list of large integers", id.In([]Value{Int(1<<53 + 1), Int(5)}), "1"},
		{"list compared in doubles", id.In([]Value{Int(1<<53 + 1), str("5")}), all},
		{"short range", id.Range(Closed(Int(3)), Closed(Int(5))), "0,1,3"},
		{"open range through zero", id.Range(Open(Int(-2)), Open(Int(2))), "0,1"},
		{"reversed range", id.Range(Closed(Int(9)), Closed(Int(2))), ""},
		{"below a bound", hundreds.Range(End{}, Open(Int(-100))), "0"},
		{"up to a bound", hundreds.Range(Open(Int(-101)), Closed(Int(100))), "1,2"},
		{"last second", at.Equal(str("2024-03-31 23:59:59")), "0"},
		{"short fields", at.Equal(str("2024-5-5 5:5:5")), "1"},
		{"date as a number", at.Equal(Int(20240701000000)), "2"},
		{"date literal", at.Equal(Temporal([]byte("2024-10-01 00:00:00"))), "3"},
		{"bound date", at.Equal(param(codec.TypeDateTime, append(binary.LittleEndian.AppendUint16(nil, 2024), 7, 1, 0, 0, 1)...)), "2"},
		{"offset far from a bound", at.Equal(str("2024-05-05 00:00:00+02:00")), "1"},
		{"offset near a bound", at.Equal(str("2024-07-01 00:00:00+02:00")), "1,2"},
		{"one quarter", at.Range(Closed(str("2024-04-01")), Open(str("2024-07-01"))), "1"},
		{"end of a day", day.Range(Closed(str("2024-04-01")), Closed(str("2024-06-30 23:59:59"))), "1"},
		{"text against a number", login.Equal(Int(7)), all},
		{"range of text", login.Range(Closed(str("b")), Closed(str("b"))), all},
		{"recoded text", login.Equal(String([]byte("é"), ConnectionCharset("utf8mb4", "latin1"))), all},
		{"text in another charset", login.Equal(String([]byte("Jos\xe9"), Latin1)), login.Equal(str("jose")).String()},
	} {
		if got := c.got.String(); got != c.want {
			t.Errorf("%s: shards %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWrite(t *testing.T) {
	id, at := mustPlace(t, mod, Column{DataType: "int"}, 4), mustPlace(t, quarters, datetime, 4)
	const unsure = -1
	for _, c := range []struct {
		name   string
		placer *Placer
		value  Value
		want   int
	}{
		{"rounded", id, num("201.6"), 2},
		{"half of a decimal", id, num("2.5"), 3},
		{"half of a double", id, num("2.5e0"), unsure},
		{"clamped", id, num("4294967296"), 3},
		{"NULL", id, Null(), 0},
		{"unsigned", mustPlace(t, mod, Column{DataType: "bigint", Unsigned: true}, 7), Uint(math.MaxUint64), 1},
		{"wide decimal", mustPlace(t, mod, Column{DataType: "decimal", Precision: 30}, 7), num("-100000000000000000000"), 2},
		{"fraction of a second", at, str("2024-03-31 23:59:58.7"), 0},
		{"fraction at a bound", at, str("2024-03-31 23:59:59.7"), unsure},
		{"impossible date", at, str("2024-04-31"), unsure},
		{"character not in the charset", mustPlace(t, hash, varchar("latin1_bin"), 4), str("中"), unsure},
	} {
		got, sure := c.placer.Write(c.value)
		if !sure {
			got = unsure
		}
		if got != c.want {
			t.Errorf("%s: shard %d, want %d", c.name, got, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		rule   Rule
		column Column
		want   string
	}{
		{hash, Column{DataType: "double"}, "use an integer"},
		{quarters, Column{DataType: "timestamp"}, "make the column a DATETIME"},
		{hash, varchar("utf8mb4_tr_0900_ai_ci"), "latin1_swedish_ci"},
		{mod, varchar("utf8mb4_bin"), "rule hash"},
		{mod, Column{DataType: "decimal", Precision: 5, Scale: 2}, "rule hash"},
		{quarters, varchar("utf8mb4_bin"), "rule hash"},
		{Rule{Type: "range", Bounds: []Value{Temporal([]byte("2024-04-01"))}}, bigint, "numbers for other keys"},
		{Rule{Type: "range", Bounds: []Value{Int(100)}}, datetime, "use dates"},
		{Rule{Type: "range", Bounds: []Value{Int(2), Int(2)}}, bigint, "do not rise"},
		{Rule{Type: "range", Bounds: []Value{Int(1), Int(2), Int(3), Int(4)}}, bigint, "4 range bounds for 4 shards"},
	} {
		_, err := New(c.rule, c.column, 4)
		if err == nil || err.Code != codec.ErNotSupportedYet || !strings.Contains(err.Message, c.want) {
			t.Errorf("%s on %+v: got %v, want a refusal with %q", c.rule.Type, c.column, err, c.want)
		}
	}
}

func TestNoAllocation(t *testing.T) {
	id, at := mustPlace(t, hash, bigint, MaxShards), mustPlace(t, quarters, datetime, 4)
	login := mustPlace(t, hash, varchar("utf8mb4_0900_ai_ci"), 4)
	digits, day, name := []byte("1234567"), str("2024-05-05 10:00:00.5"), str("José 王伟")
	if n := testing.AllocsPerRun(10, func() {
		id.Equal(Number(digits))
		id.Equal(String(digits, UTF8MB4))
		id.Equal(Float(12))
		id.Write(String(digits, UTF8MB4))
		at.Write(day)
		at.Range(Open(day), End{})
		login.Write(name)
		login.In([]Value{name, day})
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzConversion checks that no text breaks a Placer, and that its answers
// agree with each other.
func FuzzConversion(f *testing.F) {
	for _, text := range []string{"7", "-1.5e3x", "18446744073709551616", "2024-06-30 23:59:59.9999995+02:00", "20240701", "José ", "\xd6\xd0"} {
		f.Add([]byte(text), uint8(UTF8MB4))
	}
	var placers []*Placer
	for _, c := range keyColumns {
		placers = append(placers, mustPlace(f, hash, c.column, 100))
	}
	placers = append(placers, mustPlace(f, mod, bigint, 7), mustPlace(f, quarters, datetime, 4))
	f.Fuzz(func(t *testing.T, b []byte, n uint8) {
		charset := Charset(n) % (codePage0 + Charset(len(codePages)))
		for _, v := range []Value{
			String(b, charset), Number(b), Number(b).Negate(), Hex(b, n%2 == 0), Temporal(b),
			FromParam(codec.Param{Type: codec.Type(n), Value: b}, UTF8MB4),
		} {
			for _, p := range placers {
				equal := p.Equal(v)
				for _, wider := range []Set{p.All(), p.In([]Value{v}), p.Range(Closed(v), Closed(v))} {
					if equal.Empty() || equal.Intersect(wider).Count() != equal.Count() {
						t.Fatalf("%s = %+v: shards %v are not within %v", p.column.name, v, equal, wider)
					}
				}
				shard, sure := p.Write(v)
				if sure && (!p.All().Has(shard) || p.column.ordered() && !equal.Has(shard)) {
					t.Fatalf("%s: %+v is written to shard %d and read from %v", p.column.name, v, shard, equal)
				}
				if shard, ok := p.Stored(v); ok && !p.All().Has(shard) {
					t.Fatalf("%s: %+v is stored on shard %d", p.column.name, v, shard)
				}
			}
		}
	})
}
