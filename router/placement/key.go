package placement

import (
	"cmp"
	"math"

	"github.com/shopspring/decimal"
)

// key is a value of a key column. A whole number whose magnitude fits in 64
// bits is neg and mag, whatever the column's type; any other number is wide. A
// date is its ordinal in mag. A string is text: UTF-8, or raw bytes for a
// binary column. The zero key is every type's implicit default.
type key struct {
	mag  uint64
	neg  bool
	wide *decimal.Decimal
	text []byte
}

func decimalKey(d decimal.Decimal) key {
	if d.IsInteger() {
		if mag := d.Abs().BigInt(); mag.IsUint64() {
			return key{mag: mag.Uint64(), neg: d.Sign() < 0}
		}
	}
	return key{wide: &d}
}

func (k key) decimal() decimal.Decimal {
	switch {
	case k.wide != nil:
		return *k.wide
	case k.neg:
		return decimal.NewFromUint64(k.mag).Neg()
	}
	return decimal.NewFromUint64(k.mag)
}

// compare orders numbers and dates. Strings have no order here.
func (k key) compare(other key) int {
	switch {
	case k.wide != nil || other.wide != nil:
		return k.decimal().Cmp(other.decimal())
	case k.neg && other.neg:
		return cmp.Compare(other.mag, k.mag)
	case k.neg:
		return -1
	case other.neg:
		return 1
	}
	return cmp.Compare(k.mag, other.mag)
}

// step returns the neighbour of k, above it or below it, among numbers with
// the given count of decimals.
func (k key) step(up bool, scale int32) key {
	switch {
	case k.wide != nil || scale > 0 || k.mag == math.MaxUint64:
		if up {
			return decimalKey(k.decimal().Add(decimal.New(1, -scale)))
		}
		return decimalKey(k.decimal().Sub(decimal.New(1, -scale)))
	case k.mag == 0:
		return key{mag: 1, neg: !up}
	case up == k.neg:
		return key{mag: k.mag - 1, neg: k.neg && k.mag > 1}
	}
	return key{mag: k.mag + 1, neg: k.neg}
}

// interval is what a constant may turn into, over all servers and SQL modes:
// a key from lo to hi. When exact, lo and hi are the constant itself.
type interval struct {
	lo, hi key
	exact  bool
}

func exactly(k key) interval { return interval{lo: k, hi: k, exact: true} }
