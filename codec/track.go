package codec

import (
	"iter"
	"slices"
)

// SessionState is the session-tracking data of an OK packet.
type SessionState []byte

// Track says what a [Change] is about.
type Track byte

// The trackers, and what each puts in [Change.Value].
const (
	TrackVariable         Track = iota // the new value of the variable Name
	TrackSchema                        // the current database
	TrackStateChanged                  // "1": something changed, without saying what
	TrackGTIDs                         // a GTID set
	TrackCharacteristics               // SQL that would start the same kind of transaction
	TrackTransactionState              // eight letters or underscores, such as "T___W___"

	// TrackMalformed stands for data that cannot be decoded, and ends it. The
	// session's state is then unknown.
	TrackMalformed Track = 0xFF
)

// Change is one report of a session tracker. An unknown tracker's data is
// passed on undecoded as Value.
type Change struct {
	Track Track
	Name  []byte
	Value []byte
}

// Changes iterates over the reports, without allocating.
func (s SessionState) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		for r := (reader{rest: s}); r.more(); {
			if !yield(r.change()) {
				return
			}
		}
	}
}

func (r *reader) change() Change {
	c := Change{Track: Track(r.u8())}
	data := reader{rest: r.lenBytes()}
	switch c.Track {
	case TrackVariable:
		c.Name, c.Value = data.lenBytes(), data.lenBytes()
	case TrackGTIDs:
		data.u8() // the encoding; text is the only one
		c.Value = data.lenBytes()
	case TrackSchema, TrackCharacteristics, TrackTransactionState:
		c.Value = data.lenBytes()
	default:
		c.Value, data.rest = data.rest, nil
	}
	if r.bad || data.bad || data.more() || c.Track == TrackMalformed {
		r.fail()
		return Change{Track: TrackMalformed}
	}
	return c
}

// Append returns s with one more report.
func (s SessionState) Append(c Change) SessionState {
	s = append(s, byte(c.Track))
	start := len(s)
	switch c.Track {
	case TrackVariable:
		s = AppendLenBytes(AppendLenBytes(s, c.Name), c.Value)
	case TrackGTIDs:
		s = AppendLenBytes(append(s, 0), c.Value)
	case TrackSchema, TrackCharacteristics, TrackTransactionState:
		s = AppendLenBytes(s, c.Value)
	default:
		s = append(s, c.Value...)
	}
	var length [9]byte
	return slices.Insert(s, start, AppendLenInt(length[:0], uint64(len(s)-start))...)
}
