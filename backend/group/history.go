package group

import (
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/backend/gtid"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// maxSamples bounds a History. Past it the older samples are thinned out.
const maxSamples = 128

// History is what a primary had executed, heartbeat by heartbeat. It turns a
// replica's GTIDs into a time, with no write and no clock but our own.
type History struct{ samples []sample }

type sample struct {
	executed    gtid.Set
	first, last reactor.Instant // when the heartbeats that saw it began
}

// Add records what a heartbeat that began at the given time has found.
func (h *History) Add(executed gtid.Set, began reactor.Instant) {
	if n := len(h.samples); n > 0 && h.samples[n-1].executed.Contains(executed) {
		h.samples[n-1].last = began
		return
	}
	if len(h.samples) == maxSamples {
		for i := 1; i <= maxSamples/4; i++ {
			h.samples = slices.Delete(h.samples, i, i+1)
		}
	}
	h.samples = append(h.samples, sample{executed, began, began})
}

// Place returns the time before which every commit is among the applied ones,
// or Never; and for how long a commit has been missing from them.
func (h *History) Place(applied gtid.Set, now reactor.Instant) (asOf reactor.Instant, lag time.Duration) {
	for _, s := range slices.Backward(h.samples) {
		if applied.Contains(s.executed) {
			return s.last, lag
		}
		lag = max(0, now.Sub(s.first))
	}
	return reactor.Never, lag
}
