package placement

import (
	"math/rand/v2"
	"testing"
	"time"
)

type params = map[string]any

func list(numbers ...int64) (items []any) {
	for _, n := range numbers {
		items = append(items, n)
	}
	return items
}

var (
	hashModRule = Rule{Type: "hash_mod", Params: params{"count": int64(16)}}
	gappedRule  = Rule{Type: "range_map", Params: params{"ranges": []any{list(0, 99, 2), list(200, 299, 0), list(50, 150, 1)}}}
	weeksRule   = Rule{Type: "days", Params: params{
		"format": "yyyy-MM-dd HH:mm:ss", "time_zone": "America/New_York", "start": "2020-03-01 02:45:00", "days": int64(7),
	}}
	monthsRule = Rule{Type: "months", Params: params{"start": "2020-02-01", "end": "2020-06-30"}}
)

func TestKeyWithoutShard(t *testing.T) {
	p := mustPlace(t, gappedRule, bigint, 3)
	for _, v := range []Value{Int(160), str("160"), Int(-1)} {
		if shard, sure := p.Write(v); sure || shard != NoShard || !p.Equal(v).Empty() {
			t.Errorf("%+v is written to %d, and read from %v", v, shard, p.Equal(v))
		}
	}
	if _, sure := p.Write(Float(150.5)); sure {
		t.Error("150.5 may be stored as 151, which has no shard")
	}
	if got := p.Range(Closed(Int(120)), End{}).String(); got != "0,1" {
		t.Errorf("from 120 up: %s", got)
	}
	if shard, ok := mustPlace(t, monthsRule, datetime, 5).Stored(str("2020-05-00")); ok {
		t.Errorf("a day that does not exist is on shard %d", shard)
	}
}

func TestSpellings(t *testing.T) {
	promised := hashModRule
	promised.OneSpelling = true
	for _, c := range []struct {
		rule   Rule
		column Column
		prunes bool
	}{
		{hashModRule, varchar("utf8mb4_general_ci"), false},
		{hashModRule, varchar("utf8mb4_bin"), false}, // 'a' = 'a '
		{hashModRule, varchar("utf8mb4_0900_bin"), true},
		{hashModRule, Column{DataType: "char", Length: 9, Collation: "utf8mb4_bin"}, true},
		{hashModRule, Column{DataType: "binary", Length: 9}, true},
		{hashModRule, bigint, true},
		{promised, varchar("utf8mb4_general_ci"), true},
	} {
		p := mustPlace(t, c.rule, c.column, 16)
		if shard, sure := p.Write(str("1")); !sure || shard != 15 || !p.Equal(str("1")).Has(15) {
			t.Errorf("%+v: written to %d, read from %v", c.column, shard, p.Equal(str("1")))
		}
		if (p.Equal(str("1")).Count() == 1) != c.prunes || p.Same(p) != c.prunes || p.Together() != c.prunes {
			t.Errorf("%+v: read from %v", c.column, p.Equal(str("1")))
		}
	}
	if got := mustPlace(t, hashModRule, bigint, 16).Equal(str("001")).String(); got != "15" {
		t.Errorf("'001' in an integer column is read from %s", got)
	}
}

func TestHotDaysReadsAllShards(t *testing.T) {
	p := mustPlace(t, Rule{Type: "hot_days", Params: params{"time_zone": "UTC", "hot": int64(10), "days": int64(30)}}, datetime, 4)
	old := str(time.Now().AddDate(0, 0, -55).Format(time.DateOnly))
	if shard, sure := p.Write(old); !sure || shard != 2 || p.Equal(old).Count() != 4 || p.Range(Closed(old), End{}).Count() != 4 {
		t.Errorf("written to %d, read from %v", shard, p.Equal(old))
	}
}

// The dates crowd around a night in which New York's clocks skip an hour, and a period starts.
func TestDateRangesLoseNoKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	night := time.Date(2020, 3, 8, 2, 30, 0, 0, time.UTC)
	for _, rule := range []Rule{weeksRule, monthsRule, {Type: "day_of_month"}} {
		p := mustPlace(t, rule, datetime, 31)
		for range 3000 {
			step := []time.Duration{time.Minute, time.Hour, 24 * time.Hour}[random.IntN(3)]
			at := night.Add(step * time.Duration(random.IntN(200)-100))
			near := func(sign int) Value {
				return str(at.Add(step * time.Duration(sign*(1+random.IntN(40)))).Format(time.DateTime))
			}
			lo, hi := Open(near(-1)), Open(near(1))
			shard, ok := p.Stored(near(0))
			if ok && (!p.Range(lo, hi).Has(shard) || !p.Range(lo, End{}).Has(shard) || !p.Range(End{}, hi).Has(shard)) {
				t.Fatalf("%s: %v is on shard %d, but %s to %s reads %v", rule.Type, at, shard, lo.value.text, hi.value.text, p.Range(lo, hi))
			}
		}
	}
	if got := mustPlace(t, monthsRule, datetime, 5).Range(Closed(str("2020-03-01")), Open(str("2020-04-01"))).String(); got != "1" {
		t.Errorf("March is read from %s", got)
	}
}

func TestFunctionsDoNotAllocate(t *testing.T) {
	for _, c := range []struct {
		rule   Rule
		column Column
		value  Value
	}{
		{hashModRule, bigint, Int(-12345)},
		{hashModRule, datetime, str("2020-04-01 10:00:00")},
		{Rule{Type: "crc32_slots"}, varchar("utf8mb4_0900_bin"), str("用户😀1")},
		{gappedRule, bigint, Int(70)},
		{weeksRule, datetime, str("2020-04-01 10:00:00")},
		{monthsRule, varchar("utf8mb4_general_ci"), str("2020-04-01")},
	} {
		p := mustPlace(t, c.rule, c.column, 16)
		if n := testing.AllocsPerRun(10, func() {
			if shard, sure := p.Write(c.value); !sure || p.Equal(c.value).First() != shard {
				t.Fatalf("%s: written to %d, read from %v", c.rule.Type, shard, p.Equal(c.value))
			}
		}); n > 0 {
			t.Errorf("%s on %s: %v allocations", c.rule.Type, c.column.DataType, n)
		}
	}
}
