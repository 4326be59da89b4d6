package partition

import (
	"time"
	_ "time/tzdata" // so that a host without zone files places rows all the same
)

const (
	daySeconds = 86400
	// gregorianStart is 1582-10-15 in days from 1970. Java's calendar is Julian before it.
	gregorianStart = -141427
	// julianEpoch is March 1 of the Julian year 0, in days from 1970.
	julianEpoch = -719470
	// zoneHistory is 1900 in seconds from 1970. Before it Java uses a zone's present standard offset.
	zoneHistory = -2208988800
)

func floorDiv(a, b int64) int64 { return (a - floorMod(a, b)) / b }

func floorMod(a, b int64) int64 { return (a%b + b) % b }

// wall returns the seconds from 1970 to d on a clock that knows no zone.
func (d Date) wall() int64 {
	seconds := d[3]*3600 + d[4]*60 + d[5]
	days := time.Date(int(d[0]), time.Month(d[1]), int(d[2]), 0, 0, 0, 0, time.UTC).Unix() / daySeconds
	if days+floorDiv(seconds, daySeconds) < gregorianStart {
		months := d[0]*12 + d[1] - 3
		days = julianEpoch + floorDiv(floorDiv(months, 12)*1461, 4) + (153*floorMod(months, 12)+2)/5 + d[2] - 1
	}
	return days*daySeconds + seconds
}

// civil returns the year, month and day of a time on the clock of wall. Years BC count upward.
func civil(wall int64) (year, month, day int64) {
	days := floorDiv(wall, daySeconds)
	if days >= gregorianStart {
		y, m, d := time.Unix(wall, 0).UTC().Date()
		return int64(y), int64(m), int64(d)
	}
	year = floorDiv(4*(days-julianEpoch)+3, 1461)
	day = days - julianEpoch - floorDiv(year*1461, 4)
	month = (5*day + 2) / 153 // from March
	year += (month + 2) / 12
	return max(year, 1-year), (month+2)%12 + 1, day - (153*month+2)/5 + 1
}

// zone turns wall times into instants as Java does.
type zone struct {
	location *time.Location
	standard int64
}

func readZone(p *params) zone {
	const want = `the zone of Mycat's JVM, such as "Asia/Shanghai" or "+08:00"`
	name := required[string](p, "time_zone", want)
	location, err := time.LoadLocation(name)
	if fixed, fixedErr := time.Parse("-07:00", name); fixedErr == nil {
		_, offset := fixed.Zone()
		location, err = time.FixedZone(name, offset), nil
	}
	if err != nil || name == "" || name == "Local" {
		p.fail("time_zone", "%q is not a time zone; give %s", name, want)
		location = time.UTC
	}
	z := zone{location: location}
	z.standard = min(z.offset(Date{2025, 1, 1}.wall()), z.offset(Date{2025, 7, 1}.wall()))
	return z
}

func (z zone) offset(instant int64) int64 {
	if instant < zoneHistory {
		return z.standard
	}
	_, offset := time.Unix(instant, 0).In(z.location).Zone()
	return int64(offset)
}

// around returns the offsets before and after any change near a wall time.
func (z zone) around(wall int64) (before, after int64) {
	return z.offset(wall - daySeconds), z.offset(wall + daySeconds)
}

// instant takes the old offset for a skipped time, and the new one for a repeated time.
func (z zone) instant(wall int64) int64 {
	before, after := z.around(wall)
	if before == after || z.offset(wall-after) == after {
		return wall - after
	}
	return wall - before
}
