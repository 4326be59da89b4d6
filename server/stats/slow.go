package stats

import (
	"log/slog"
	"slices"
	"time"
)

const (
	keptSlow       = 100 // by each loop
	linesPerSecond = 5   // that each loop logs
)

// Slow is a statement that took long.
type Slow struct {
	ShapeKey
	ID           uint32 // of the client's connection
	User, Client string
	Took         time.Duration
	Code         uint16 // of its error, or 0

	// RecordSlow fills in the rest.
	Began  time.Time
	Way    Way
	Shards int
	Host   string // of the first shard that it used
}

type slowLog struct {
	log     *slog.Logger
	latest  []Slow
	second  time.Time // in which lines were logged
	lines   int
	omitted int // since the last line
}

// RecordSlow keeps a statement that ended at the given time, and logs it unless
// too many others have just been.
func (r *Recorder) RecordSlow(s Slow, trace *Trace, now time.Time) {
	r.Slow++
	if s.Began, s.Way, s.Shards = now.Add(-s.Took), trace.way, len(trace.shards); s.Shards > 0 {
		s.Host = trace.shards[0].Host
	}
	l := &r.slow
	if len(l.latest) == keptSlow {
		l.latest = slices.Delete(l.latest, 0, 1)
	}
	l.latest = append(l.latest, s)
	if now.Sub(l.second) >= time.Second {
		l.second, l.lines = now, 0
	}
	if l.lines++; l.lines > linesPerSecond {
		l.omitted++
		return
	}
	l.log.Warn("slow statement", "took", s.Took.Round(time.Microsecond), "id", s.ID, "user", s.User, "client", s.Client,
		"database", s.Database, "way", s.Way.String(), "shards", s.Shards, "code", s.Code, "shape", s.Text, "omitted", l.omitted)
	l.omitted = 0
}

// Latest returns the slow statements that are kept, until the next is recorded.
func (r *Recorder) Latest() []Slow { return r.slow.latest }
