// Package budget bounds what all clients hold together of one resource.
package budget

import "sync/atomic"

// Budget counts bytes against a limit. It is safe from any goroutine.
type Budget struct{ used, limit atomic.Int64 }

// SetLimit changes the limit. What is held above a lower one stays held.
func (b *Budget) SetLimit(bytes int) { b.limit.Store(int64(bytes)) }

// Limit returns what SetLimit was given.
func (b *Budget) Limit() int64 { return b.limit.Load() }

// Share is one holder's part of a budget. The zero value holds nothing.
type Share struct{ held int64 }

// Resize makes the share the given size, or reports false and leaves it as it
// was. Shrinking never fails. A share always goes with the same budget.
func (s *Share) Resize(b *Budget, bytes int64) bool {
	more := bytes - s.held
	if more == 0 {
		return true
	}
	if used := b.used.Add(more); more > 0 && used > b.limit.Load() {
		b.used.Add(-more)
		return false
	}
	s.held = bytes
	return true
}

// Size returns what the share holds.
func (s *Share) Size() int64 { return s.held }
