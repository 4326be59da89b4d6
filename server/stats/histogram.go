package stats

import "time"

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// Bounds are the upper ends of a histogram's buckets. One more bucket takes the rest.
var Bounds = [...]time.Duration{
	50 * us, 100 * us, 250 * us, 500 * us, ms, 2500 * us, 5 * ms, 10 * ms, 25 * ms, 50 * ms,
	100 * ms, 250 * ms, 500 * ms, 1000 * ms, 2500 * ms, 10_000 * ms, time.Minute,
}

// Histogram counts durations.
type Histogram struct {
	Buckets [len(Bounds) + 1]uint64
	Count   uint64
	Seconds float64 // in all; a Duration would overflow within months on a busy instance
}

func (h *Histogram) observe(d time.Duration) {
	i := 0
	for i < len(Bounds) && d > Bounds[i] {
		i++
	}
	h.Buckets[i]++
	h.Count++
	h.Seconds += float64(d) * 1e-9
}

// Add adds another histogram's durations.
func (h *Histogram) Add(other *Histogram) {
	for i, n := range other.Buckets {
		h.Buckets[i] += n
	}
	h.Count += other.Count
	h.Seconds += other.Seconds
}

// Since returns what has been counted after an earlier reading.
func (h Histogram) Since(earlier Histogram) Histogram {
	for i, n := range earlier.Buckets {
		h.Buckets[i] -= n
	}
	h.Count -= earlier.Count
	h.Seconds -= earlier.Seconds
	return h
}

// Quantile estimates the duration that a share q of them did not exceed, as
// Prometheus does. It is 0 for an empty histogram.
func (h Histogram) Quantile(q float64) time.Duration {
	if h.Count == 0 {
		return 0
	}
	rank, lower := q*float64(h.Count), time.Duration(0)
	for i, upper := range Bounds {
		n := float64(h.Buckets[i])
		if n > 0 && rank <= n {
			return lower + time.Duration(float64(upper-lower)*rank/n)
		}
		rank, lower = rank-n, upper
	}
	return lower
}
