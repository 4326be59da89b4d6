package partition

import (
	"math"
	"time"
)

// calendar places a date by the period that it falls in.
type calendar struct {
	format    format
	precision int
	zone      zone
	// period numbers the periods in their order, given an instant in seconds.
	period func(instant int64) int64
	// first returns the first of a period's shards, or None.
	first func(period int64) int
	group int // the shards of each period
	// Periods below least are placed as it is, and so are those above most.
	least, most int64
}

// ofDate makes f a function of dates. As it is returned, the calendar has no
// zone and gives period n to shard n.
func (f *Function) ofDate(p *params) *calendar {
	c := &calendar{format: readFormat(p), zone: zone{location: time.UTC}, first: index, group: 1, least: -1, most: int64(p.shards)}
	c.precision = c.format.precision()
	f.Input, f.Run, f.calendar = Dates, 1024, c
	f.shard = func(k Key) int {
		if d, ok := c.format.parse(k.units()); ok {
			return c.shard(d)
		}
		return Unreadable
	}
	return c
}

func (c *calendar) shard(d Date) int {
	t := c.zone.instant(d.wall())
	first := c.first(c.period(t))
	if first == None || c.group == 1 {
		return first
	}
	return first + guavaJump(uint64(t*1000), c.group)
}

// read returns the instant of a key that holds a date in the calendar's format.
func (c *calendar) read(p *params, key string) int64 {
	k := KeyOf([]byte(required[string](p, key, "a date in quotes, written as format says")))
	d, ok := c.format.parse(k.units())
	if !ok {
		p.fail(key, "does not match format; write the date as format says")
	}
	return c.zone.instant(d.wall())
}

// cycle makes the periods take n shards in turn.
func (c *calendar) cycle(p *params, n int64, shard func(period, n int64) int64) {
	if n < 1 {
		p.fail("end", "lies before start; correct one of them")
	}
	c.most, c.first = math.MaxInt64, func(period int64) int { return index(shard(period, n)) }
}

// cut drops the fields that the format lacks.
func (c *calendar) cut(d Date) Date {
	copy(d[c.precision:], unixEpoch[c.precision:])
	return d
}

func readDays(p *params, key string, least int64) int64 {
	return p.int(key, least, 1_000_000) * daySeconds
}

// countDays makes the periods runs of days, each of 86,400 seconds, from start.
func (c *calendar) countDays(p *params) (start int64) {
	c.zone = readZone(p)
	start, length := c.read(p, "start"), readDays(p, "days", 1)
	c.period = func(t int64) int64 { return (t - start) / length }
	return start
}

func days(f *Function, p *params) {
	c := f.ofDate(p)
	if start := c.countDays(p); p.has("end") && start > 0 { // Mycat ignores the end otherwise
		c.cycle(p, c.period(c.read(p, "end"))+1, func(period, n int64) int64 {
			if period < 0 {
				return None
			}
			return period % n
		})
	}
}

func daysHash(f *Function, p *params) {
	c := f.ofDate(p)
	c.countDays(p)
	c.group = int(p.int("group", 1, maxShards))
	c.first = func(period int64) int { return index(period * int64(c.group)) }
}

func hotDays(f *Function, p *params) {
	c := f.ofDate(p)
	hot, length := readDays(p, "hot", 0), readDays(p, "days", 1)
	f.Drifts, c.zone = true, readZone(p)
	c.period = func(t int64) int64 {
		age := p.now().Unix() - t
		if age/daySeconds*daySeconds < hot {
			return 0
		}
		return (age-hot)/length + 1
	}
}

func dayOfMonth(f *Function, p *params) {
	c := f.ofDate(p)
	c.least, c.most = math.MinInt64, math.MaxInt64
	c.period = func(t int64) int64 { return floorDiv(t, daySeconds) }
	c.first = func(period int64) int {
		_, _, day := civil(period * daySeconds)
		return int(day - 1)
	}
}

func months(f *Function, p *params) {
	c := f.ofDate(p)
	var start int64
	c.period = func(t int64) int64 {
		year, month, _ := civil(t)
		return year*12 + month - 1 - start
	}
	length := int64(12)
	if p.has("start") || p.has("end") {
		start = c.period(c.read(p, "start"))
	}
	if p.has("end") {
		length = c.period(c.read(p, "end")) + 1
	}
	switch early := p.choice("before_start", "none", "first"); {
	case p.has("end") || !p.has("start"):
		c.least = math.MinInt64
		c.cycle(p, length, floorMod)
	case early == "first":
		c.first = func(period int64) int { return index(max(period, 0)) }
	}
}

// TakesDates reports whether Date and Dates can be used: the function places
// dates, by a format that has every field from the year down to its finest.
func (f *Function) TakesDates() bool { return f.calendar != nil && f.calendar.precision > 0 }

// Date returns the shard of a date as written in the function's format, or None.
func (f *Function) Date(d Date) int { return f.existing(f.calendar.shard(f.calendar.cut(d))) }

// maxPeriods is how many periods Dates goes through before it settles for all shards.
const maxPeriods = 2 * maxShards

// Dates calls add with runs of shards that cover the real dates from lo to hi,
// and the zero date if lo is that. It reports false if they may be anywhere.
func (f *Function) Dates(lo, hi Date, add func(first, last int)) bool {
	c := f.calendar
	if lo[0] == 0 {
		f.add(f.Date(Date{}), 1, add)
	}
	if lo[0] <= 1582 { // the days that the change of calendar skipped are out of order
		lo, hi[0] = Date{1, 1, 1}, max(hi[0], 1583)
	}
	// So are the times that a change of offset skips.
	from, to := c.cut(lo).wall(), c.cut(hi).wall()
	before, after := c.zone.around(from)
	first := min(max(c.period(from-max(before, after)), c.least), c.most)
	before, after = c.zone.around(to)
	last := min(max(c.period(to-min(before, after)), c.least), c.most)
	if f.Drifts || last-first > maxPeriods {
		return false
	}
	for period := first; period <= last; period++ {
		f.add(c.first(period), c.group, add)
	}
	return true
}
