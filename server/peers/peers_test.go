package peers

import (
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/reactor"
)

func TestIDsWrapAroundThoseInUse(t *testing.T) {
	r := &Registry{inUse: map[uint32]struct{}{}, prefix: prefixes - 1, until: reactor.After(time.Hour)}
	held := r.TakeID()
	r.serial = serials - 2
	for range 5 {
		if id := r.TakeID(); id == held || id>>serialBits != r.prefix || id >= unleased {
			t.Fatalf("got id %d while %d is in use", id, held)
		}
	}
	r.until = reactor.Never
	if id := r.TakeID(); id < unleased || id >= 1<<31 {
		t.Errorf("without a lease, got id %d", id)
	}
}
