package partition

import "math"

// textSlots hashes a slice of the text. Negative positions, and a "to" of 0, count from the end.
func textSlots(f *Function, p *params) {
	owners := readSlots(p)
	from, to := int(p.intOr("from", 0, math.MinInt32, math.MaxInt32)), int(p.intOr("to", 0, math.MinInt32, math.MaxInt32))
	f.shard = func(k Key) int {
		text, start, end := k.units(), from, to
		if start < 0 {
			start += len(text)
		}
		if end <= 0 {
			end += len(text)
		}
		end = min(max(end, 0), len(text))
		return int(owners[polynomial(text[min(max(start, 0), end):end])&(slotCount-1)])
	}
}

func prefixMap(f *Function, p *params) {
	table, modulus, length := readRanges(p, None, false), readModulus(p), int(p.int("length", 0, math.MaxInt32))
	f.shard = func(k Key) int {
		var sum int64
		text := k.units()
		for _, u := range text[:min(length, len(text))] {
			sum += int64(u)
		}
		return table.shard(sum % modulus)
	}
}

// substring reads the shard's number from the key.
func substring(f *Function, p *params) {
	from, length := int(p.intOr("from", 0, 0, math.MaxInt16)), int(p.int("length", 1, math.MaxInt16))
	count, fallback := p.intOr("count", math.MaxInt64, 1, maxShards), p.fallback()
	f.shard = func(k Key) int {
		text := k.units()
		if from+length > len(text) {
			return Unreadable
		}
		switch n, ok := integer32(text[from : from+length]); {
		case !ok:
			return Unreadable
		case n >= count:
			return fallback
		default:
			return index(n)
		}
	}
}
