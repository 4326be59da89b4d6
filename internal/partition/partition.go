// Package partition has Mycat's partition functions, bit for bit. They map the
// text of a key to a shard, and know nothing of SQL or of column types.
//
// What a function answers is stored in where rows lie, so it must never change.
package partition

import (
	"maps"
	"slices"
	"time"
)

// What a function answers in place of a shard.
const (
	None       = -1 // the key is understood, and no shard takes it
	Unreadable = -2 // the key is not what the function reads
)

// Spec is a function as configured: its type, and its keys as decoded from TOML.
type Spec struct {
	Type   string
	Params map[string]any
}

// Input says what a function takes the text of a key for.
type Input uint8

// The inputs.
const (
	Texts   Input = iota // so two spellings of one value may lie apart
	Numbers              // integers, however they are spelled
	Dates
)

// Function is a Spec made ready for a number of shards. It is safe for concurrent use.
type Function struct {
	Input Input
	// Drifts says that a key's shard changes with the clock, so that a row may be on any.
	Drifts bool
	// Run is how many consecutive integers are worth placing one by one, for a
	// function that keeps neighbours together.
	Run int

	shards   int
	shard    func(Key) int
	table    *rangeTable // if it places integers by range
	calendar *calendar   // if it places dates
}

// kind is a type of function: its keys, and what builds it from them.
type kind struct {
	keys  []string
	build func(*Function, *params)
}

var kinds = map[string]kind{
	"text_mod":     {[]string{"count"}, textMod},
	"number_slots": {[]string{"slots", "fold_high_bits"}, numberSlots},
	"range_map":    {[]string{"default", "ranges"}, rangeMap},
	"range_mod":    {[]string{"default", "ranges"}, rangeMod},
	"mod_map":      {[]string{"modulus", "default", "ranges"}, modMap},
	"value_map":    {[]string{"keys", "default", "values"}, valueMap},
	"text_slots":   {[]string{"slots", "from", "to"}, textSlots},
	"hash_mod":     {[]string{"count"}, hashMod},
	"prefix_map":   {[]string{"length", "modulus", "ranges"}, prefixMap},
	"substring":    {[]string{"from", "length", "count", "default"}, substring},
	"murmur_ring":  {[]string{"count", "seed", "points", "weights"}, murmurRing},
	"jump_hash":    {[]string{"count"}, jumpHash},
	"crc32_slots":  {[]string{"ranges"}, crc32Slots},
	"days":         {[]string{"format", "time_zone", "start", "end", "days"}, days},
	"days_hash":    {[]string{"format", "time_zone", "start", "days", "group"}, daysHash},
	"hot_days":     {[]string{"format", "time_zone", "hot", "days"}, hotDays},
	"day_of_month": {[]string{"format"}, dayOfMonth},
	"months":       {[]string{"format", "start", "end", "before_start"}, months},
	"day_hour":     {[]string{"per_day"}, dayHour},
}

// Types returns the names of the types of function, sorted.
func Types() []string { return slices.Sorted(maps.Keys(kinds)) }

// Keys returns the keys that a type takes, or nil if there is no such type.
func Keys(typ string) []string { return kinds[typ].keys }

// New builds a function over the given number of shards. The clock is hot_days'.
func New(spec Spec, shards int, now func() time.Time) (*Function, *Fault) {
	k, ok := kinds[spec.Type]
	if !ok {
		return nil, &Fault{"type", "is not a type of rule"}
	}
	f, p := &Function{shards: shards}, &params{values: spec.Params, shards: shards, now: now}
	if k.build(f, p); p.fault != nil {
		return nil, p.fault
	}
	return f, nil
}

// Shard returns the shard of a key, None or Unreadable.
func (f *Function) Shard(k Key) int { return f.existing(f.shard(k)) }

func (f *Function) existing(shard int) int {
	if shard >= f.shards {
		return None
	}
	return shard
}

// index turns the result of a formula into a shard or None.
func index(i int64) int {
	if i < 0 || i >= maxShards {
		return None
	}
	return int(i)
}

// Ordered reports whether Integers or Dates can rule out shards for a long range.
func (f *Function) Ordered() bool { return f.table != nil || f.calendar != nil && !f.Drifts }

// Integers calls add with runs of shards that cover the keys from lo to hi. It
// reports false if the function does not place integers by range.
func (f *Function) Integers(lo, hi int64, add func(first, last int)) bool {
	if f.table == nil {
		return false
	}
	for _, s := range f.table.segments[f.table.find(lo) : f.table.find(hi)+1] {
		f.add(s.shard, s.size, add)
	}
	return true
}

func (f *Function) add(first, count int, add func(first, last int)) {
	if first >= 0 && first < f.shards {
		add(first, min(first+count, f.shards)-1)
	}
}
