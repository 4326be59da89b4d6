package budget

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceCollector keeps garbage from taking the process past three quarters of
// b's limit; by itself, Go lets it grow as large as what is in use. If more than
// that is in use, garbage gets a quarter on top, since a fixed ceiling would have
// the collector run without pause. It lasts as long as the process, and does
// nothing under GOMEMLIMIT.
func PaceCollector(b *Budget) {
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		pace(b)
	}
}

func pace(b *Budget) {
	const runtimesOwn = 32 << 20
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	used := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	debug.SetMemoryLimit(max(b.Limit()/4*3, used+used/4+runtimesOwn))
	runtime.AddCleanup(new(*byte), pace, b) // which runs after the next collection
}
