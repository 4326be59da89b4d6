package merge

import (
	"bytes"
	"math/big"
	"slices"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
)

const (
	// wordDigits is how many digits the servers keep in each word of a decimal.
	wordDigits = 9
	// chunkDigits is how many always fit 64 bits.
	chunkDigits = 18
)

// sum adds up decimals of one scale, in units of their last digit. It reuses its
// numbers, so that a row costs no allocation.
type sum struct{ total, addend, operand, product big.Int }

func (s *sum) reset() { s.total.SetUint64(0) }

func (s *sum) add(text []byte, scale byte) error {
	text, minus := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	s.addend.SetUint64(0)
	if len(whole) == 0 || len(fraction) > int(scale) || !s.appendDigits(whole) || !s.appendDigits(fraction) {
		return errUnreadable
	}
	if s.shift(&s.addend, int(scale)-len(fraction)); minus {
		s.addend.Neg(&s.addend)
	}
	s.total.Add(&s.total, &s.addend)
	return nil
}

func (s *sum) appendDigits(digits []byte) bool {
	for len(digits) > 0 {
		size := min(len(digits), chunkDigits)
		n, ok := codec.ParseDigits(digits[:size])
		if !ok {
			return false
		}
		s.shift(&s.addend, size)
		s.addend.Add(&s.addend, s.operand.SetUint64(n))
		digits = digits[size:]
	}
	return true
}

// shift multiplies n by a power of ten.
func (s *sum) shift(n *big.Int, digits int) {
	for digits > 0 {
		power := uint64(1)
		for range min(digits, chunkDigits) {
			power *= 10
		}
		n.Set(s.product.Mul(n, s.operand.SetUint64(power)))
		digits -= chunkDigits
	}
}

func (s *sum) appendTotal(dst []byte, scale byte) []byte {
	return appendDecimal(dst, s.total.Sign() < 0, s.addend.Abs(&s.total), int(scale))
}

// appendAverage divides as the servers do: they compute whole words of digits,
// and round half away from zero if that leaves them any to spare.
func (s *sum) appendAverage(dst []byte, count uint64, from, to byte) []byte {
	quotient := s.addend.Abs(&s.total)
	s.shift(quotient, int(to-from))
	quotient.QuoRem(quotient, s.operand.SetUint64(count), &s.product)
	if rest := s.product.Uint64(); to%wordDigits != 0 && rest >= count-rest {
		quotient.Add(quotient, s.operand.SetUint64(1))
	}
	return appendDecimal(dst, s.total.Sign() < 0 && quotient.Sign() > 0, quotient, int(to))
}

func appendDecimal(dst []byte, minus bool, units *big.Int, scale int) []byte {
	if minus {
		dst = append(dst, '-')
	}
	start := len(dst)
	if units.IsUint64() {
		dst = strconv.AppendUint(dst, units.Uint64(), 10)
	} else {
		dst = units.Append(dst, 10)
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	if scale > 0 {
		dst = slices.Insert(dst, len(dst)-scale, '.')
	}
	return dst
}
