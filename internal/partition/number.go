package partition

import (
	"math"
	"slices"
	"strconv"
)

// ofInteger makes f a function of keys that are 64-bit integers.
func (f *Function) ofInteger(shard func(int64) int) {
	f.Input = Numbers
	f.shard = func(k Key) int {
		if n, ok := integer(k.units()); ok {
			return shard(n)
		}
		return Unreadable
	}
}

func textMod(f *Function, p *params) {
	count := p.count()
	f.shard = func(k Key) int {
		text, _, ok := digits(k.units())
		if !ok {
			return absMod(hashCode(k.units()), count)
		}
		var n int64
		for _, u := range text {
			if n = n*10 + int64(digit(u)); n > math.MaxInt64/16 {
				n %= count
			}
		}
		return int(n % count)
	}
}

func numberSlots(f *Function, p *params) {
	owners := readSlots(p)
	fold := required[bool](p, "fold_high_bits", "true for rows placed by Mycat 1.6.7.4 or later, and false for earlier releases")
	f.Run = slotCount
	f.ofInteger(func(n int64) int {
		if fold {
			n ^= n >> 32
		}
		return int(owners[n&(slotCount-1)])
	})
}

func rangeMap(f *Function, p *params) {
	f.table = readRanges(p, p.fallback(), false)
	f.ofInteger(f.table.shard)
}

func rangeMod(f *Function, p *params) {
	f.table = readRanges(p, p.fallback(), true)
	f.ofInteger(f.table.shard)
}

func readModulus(p *params) int64 { return p.intOr("modulus", 1024, 1, math.MaxInt32) }

func modMap(f *Function, p *params) {
	table, modulus, fallback := readRanges(p, None, false), readModulus(p), p.fallback()
	f.Run = slotCount
	f.shard = func(k Key) int {
		if slices.ContainsFunc(k.units(), func(u uint16) bool { return u-'0' > 9 }) {
			return fallback
		}
		if n, ok := integer(k.units()); ok {
			return table.shard(n % modulus)
		}
		return Unreadable
	}
}

func valueMap(f *Function, p *params) {
	shards, fallback := map[string]int{}, p.fallback()
	numbers := p.choice("keys", "integer", "text") == "integer"
	for value, shard := range required[map[string]any](p, "values", `a table of keys and their shards, such as { 10 = 0, 20 = 1 }`) {
		if n, ok := ParseInt32(value); numbers && (!ok || strconv.FormatInt(n, 10) != value) {
			p.fail("values", `%q is not a plain 32-bit integer; correct it, or set keys = "text"`, value)
		}
		shards[value] = int(p.within("values", shard, 0, maxShards-1))
	}
	if numbers {
		f.Input = Numbers
	}
	f.shard = func(k Key) int {
		var buf [3 * len(k.short)]byte
		text := buf[:0]
		if !numbers {
			text = appendUTF8(text, k.units())
		} else if n, ok := integer32(k.units()); ok {
			text = strconv.AppendInt(text, n, 10)
		} else {
			return Unreadable
		}
		if shard, ok := shards[string(text)]; ok {
			return shard
		}
		return fallback
	}
}

// dayHour reads the end of a key such as yyyyMMddHH.
func dayHour(f *Function, p *params) {
	perDay := p.int("per_day", 1, 24)
	f.Input, f.Run = Numbers, 3200 // a month of such keys
	f.shard = func(k Key) int {
		text := k.units()
		if len(text) < 4 {
			return Unreadable
		}
		day, dayOK := integer(text[len(text)-4 : len(text)-2])
		hour, hourOK := integer(text[len(text)-2:])
		if !dayOK || !hourOK {
			return Unreadable
		}
		return index((day-1)*perDay + hour/(24/perDay))
	}
}
