package placement

import (
	"bytes"
	"time"
)

// zoneSpread is more than any two time zones differ by.
const zoneSpread = 29 * time.Hour

// date is a date and time as MySQL holds it: its month and day may be zero, and
// its day may lie past the end of its month.
type date struct {
	year, month, day, hour, minute, second, micro int
}

// ordinal numbers all dates in their order, from 0 for the zero date.
func (d date) ordinal() uint64 {
	days := (uint64(d.year)*13+uint64(d.month))*32 + uint64(d.day)
	return (days*86400+uint64(d.hour*3600+d.minute*60+d.second))*1e6 + uint64(d.micro)
}

func dateAt(ordinal uint64) date {
	seconds, days := int(ordinal/1e6%86400), int(ordinal/1e6/86400)
	return date{days / 32 / 13, days / 32 % 13, days % 32, seconds / 3600, seconds / 60 % 60, seconds % 60, int(ordinal % 1e6)}
}

func (d date) inRange() bool {
	return d.year <= 9999 && d.month <= 12 && d.day <= 31 && d.hour < 24 && d.minute < 60 && d.second < 60 && d.micro < 1e6
}

func (d date) time() time.Time {
	return time.Date(d.year, time.Month(d.month), d.day, d.hour, d.minute, d.second, d.micro*1000, time.UTC)
}

func dateOfTime(t time.Time) date {
	y, m, d := t.Date()
	hour, minute, second := t.Clock()
	return date{y, int(m), d, hour, minute, second, t.Nanosecond() / 1000}
}

// dateOf returns v as a date, and what follows the date in a string.
func dateOf(v Value) (d date, rest []byte, ok bool) {
	switch {
	case v.kind == kindTemporal:
		return dateAt(v.bits), nil, true
	case v.kind == kindInteger && !v.neg:
		d, ok = numericDate(v.bits)
		return d, nil, ok
	case v.kind == kindString && v.charset != Unknown:
		return parseDate(v.text)
	}
	return date{}, nil, false
}

// numericDate reads YYYYMMDD or YYYYMMDDhhmmss.
func numericDate(n uint64) (date, bool) {
	if n < 1e8 {
		n *= 1e6
	} else if n < 1e13 || n >= 1e14 {
		return date{}, false
	}
	d := date{int(n / 1e10), int(n / 1e8 % 100), int(n / 1e6 % 100), int(n / 1e4 % 100), int(n / 100 % 100), int(n % 100), 0}
	return d, d.year >= 1000 && d.inRange()
}

// parseDate reads the spellings on which all servers agree: the digits of
// numericDate, and YYYY-M-D with an optional h:m, seconds and six decimals.
func parseDate(text []byte) (d date, rest []byte, ok bool) {
	if n := countDigits(text); n != 4 {
		k, _ := parseInteger(text)
		d, ok = numericDate(k.mag)
		return d, nil, ok && n == len(text) && (n == 8 || n == 14) && text[0] != '0'
	}
	d.year, rest = atoi(text[:4]), text[4:]
	fields := 0
	for i, field := range [...]*int{&d.month, &d.day, &d.hour, &d.minute, &d.second} {
		if len(rest) == 0 || bytes.IndexByte([]byte([...]string{"-/.", "-/.", " T", ":", ":"}[i]), rest[0]) < 0 {
			break
		}
		n := countDigits(rest[1:])
		if n == 0 || n > 2 {
			return date{}, nil, false
		}
		*field, rest = atoi(rest[1:1+n]), rest[1+n:]
		fields++
	}
	if fields == 5 && len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		n := min(countDigits(rest[1:]), 6)
		d.micro, rest = atoi(rest[1:1+n])*pow10(6-n), rest[1+n:]
	}
	return d, rest, d.inRange() && (fields == 5 || len(rest) == 0 && (fields == 2 || fields == 4))
}

func atoi(digits []byte) int {
	n := 0
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

func pow10(n int) int { return [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6}[n] }

// isOffset reports whether b is a time zone offset that MySQL accepts.
func isOffset(b []byte) bool {
	return len(b) == 6 && (b[0] == '+' || b[0] == '-') && countDigits(b[1:]) == 2 && b[3] == ':' &&
		countDigits(b[4:]) == 2 && atoi(b[1:3]) < 14 && atoi(b[4:]) < 60 && string(b) != "-00:00"
}

// date returns the keys that v becomes in a DATE or DATETIME column. Surplus
// decimals are cut by MariaDB and rounded by MySQL, unless the SQL mode says
// otherwise. An offset is ignored by MariaDB, while MySQL converts to the
// session's zone. What becomes of an impossible date depends on the SQL mode.
func (t *keyType) date(v Value) (interval, bool) {
	d, rest, ok := dateOf(v)
	if !ok || d == (date{}) {
		return exactly(key{}), ok && len(rest) == 0
	}
	early := d.time()
	if d.year == 0 || d.month == 0 || early.Day() != d.day {
		return interval{}, false
	}
	late := early
	switch {
	case len(rest) == 0:
	case len(rest) <= 3 && countDigits(rest) == len(rest): // nanoseconds
		late = late.Add(time.Microsecond)
	case isOffset(rest):
		early, late = early.Add(-zoneSpread), late.Add(zoneSpread)
	default:
		return interval{}, false
	}
	unit := time.Duration(pow10(6-int(t.scale))) * time.Microsecond
	early, late = early.Truncate(unit), late.Round(unit)
	if t.timeless {
		early, late = early.Truncate(24*time.Hour), late.Truncate(24*time.Hour)
	}
	first, last := dateOfTime(early), dateOfTime(late)
	in := interval{lo: key{mag: first.ordinal()}, hi: key{mag: last.ordinal()}, exact: first == d && last == d && len(rest) == 0}
	return in, first.year > 0 && last.year <= 9999
}
