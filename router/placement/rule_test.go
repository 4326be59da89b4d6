package placement

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// TestHashNeverChanges guards users' data: if it fails, rows can no longer be
// found. The vectors come from a separate implementation of docs/placement.md.
func TestHashNeverChanges(t *testing.T) {
	money := Column{DataType: "decimal", Precision: 30, Scale: 2}
	for _, c := range []struct {
		column      Column
		value       Value
		of4, of1024 int
	}{
		{bigint, Int(0), 1, 321},
		{bigint, Int(1), 1, 776},
		{bigint, Int(-1), 1, 415},
		{bigint, Int(1234567890123), 3, 815},
		{Column{DataType: "tinyint"}, Int(-1), 1, 415},
		{money, num("1.00"), 1, 776},
		{money, num("-12.50"), 0, 265},
		{money, num("100000000000000000000"), 1, 859},
		{Column{DataType: "year"}, Int(2024), 3, 179},
		{Column{DataType: "date"}, str("2024-07-01"), 2, 422},
		{datetime, str("2024-07-01 10:20:30"), 1, 189},
		{Column{DataType: "binary", Length: 8}, str("a b\x00"), 1, 692},
		{varchar("utf8mb4_0900_ai_ci"), str(""), 2, 332},
		{varchar("utf8mb4_0900_ai_ci"), str("alice"), 3, 556},
		{varchar("utf8mb4_0900_ai_ci"), str("José"), 2, 140},
		{varchar("utf8mb4_0900_ai_ci"), str("straße"), 0, 558},
		{varchar("utf8mb4_0900_ai_ci"), str("王伟"), 3, 951},
		{varchar("utf8mb4_0900_ai_ci"), str("Наталья"), 1, 982},
		{varchar("utf8mb4_0900_ai_ci"), str("김민준"), 3, 468},
		{varchar("utf8mb4_0900_ai_ci"), str("😀smile"), 3, 503},
		{varchar("utf8mb4_unicode_520_ci"), str("Æsir😀"), 3, 134},
		{varchar("utf8mb4_unicode_ci"), str("Æsir😀"), 0, 411},
		{varchar("utf8mb4_general_ci"), str("straße😀"), 1, 289},
		{varchar("latin1_swedish_ci"), str("Müller"), 3, 961},
		{varchar("gbk_chinese_ci"), str("王伟a"), 1, 655},
		{varchar("utf8mb4_bin"), str("José M"), 1, 79},
	} {
		for shards, want := range map[int]int{4: c.of4, 1024: c.of1024} {
			if got, sure := mustPlace(t, hash, c.column, shards).Write(c.value); !sure || got != want {
				t.Errorf("%+v in %+v: shard %d of %d, want %d", c.value, c.column, got, shards, want)
			}
		}
	}
}

func TestFoldsNeverChange(t *testing.T) {
	for name, want := range map[string]string{
		"uca":     "158cf7e904fdef4fbceeac2b111f7825",
		"uca520":  "eaba61df3cc0ee67b3c960388cce89df",
		"uca400":  "0a5c95405bd1a4576884ec8266a151dd",
		"general": "e93838e03e66e7fe9aa02f3fa7003236",
		"latin1":  "77458ff54b992a6b77e1c10a6e8c266f",
		"gbk":     "d21a52d6de3a404be92cca50967bbb17",
	} {
		table, err := foldFiles.ReadFile("folds/" + name + ".gz")
		if got := fmt.Sprintf("%.16x", sha256.Sum256(table)); err != nil || got != want {
			t.Errorf("%s: digest %s, want %s (%v)", name, got, want, err)
		}
	}
}

func TestHashSpreadsEvenly(t *testing.T) {
	const shards, keys = 16, 16000
	r := rand.New(rand.NewPCG(4, 0))
	letters := func(first, last rune, n int) func(int) Value {
		return func(int) Value {
			word := make([]rune, n)
			for i := range word {
				word[i] = first + r.Int32N(last-first+1)
			}
			return str(string(word))
		}
	}
	check := func(name string, column Column, next func(int) Value) {
		p := mustPlace(t, hash, column, shards)
		var counts [shards]float64
		for i := range keys {
			shard, _ := p.Write(next(i))
			counts[shard]++
		}
		for _, n := range counts {
			if math.Abs(n*shards/keys-1) > 0.15 {
				t.Errorf("%s in %s: %v", name, column.Collation, counts)
				return
			}
		}
	}
	check("multiples", bigint, func(i int) Value { return Int(int64(i) * shards) })
	for _, collation := range []string{"utf8mb4_0900_ai_ci", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_unicode_520_ci", "utf8mb4_bin"} {
		column := varchar(collation)
		check("numbers", column, func(i int) Value { return Int(int64(i)) })
		check("addresses", column, func(i int) Value { return str(fmt.Sprintf("user%d@example.com", i)) })
		check("UUIDs", column, func(i int) Value { return str(fmt.Sprintf("%08x-7c1d-11ee-b962-0242ac120002", i)) })
		check("Chinese", column, letters(0x4E00, 0x9FA5, 2))
		check("Korean", column, letters('가', '힣', 2))
		check("Russian", column, letters('а', 'я', 5))
		check("Arabic", column, letters('ا', 'غ', 5))
		check("Thai", column, letters('ก', 'ฮ', 4))
	}
}

func BenchmarkInteger(b *testing.B) {
	for _, rule := range []Rule{mod, hash, {Type: "range", Bounds: []Value{Int(1e3), Int(1e6), Int(1e7)}}} {
		b.Run(rule.Type, func(b *testing.B) {
			p := mustPlace(b, rule, bigint, 4)
			for i := int64(0); b.Loop(); i++ {
				p.Equal(Int(i))
			}
		})
	}
}
