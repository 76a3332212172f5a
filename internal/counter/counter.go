// Package counter counts events from many cores without making them share a cache line.
package counter

import (
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/levee/levee/internal/stripe"
)

// Kinds is how many things one Set counts: a stripe fills two cache lines, which processors fetch as a pair.
const Kinds = 16

// Kind is an index below Kinds.
type Kind uint8

// Set is Kinds exact counters.
type Set struct {
	stripes [][Kinds]atomic.Uint64
}

// New returns a Set with enough stripes that two running goroutines seldom meet in one.
func New() Set {
	n := 1 << bits.Len(uint(8*runtime.GOMAXPROCS(0)-1))
	return Set{stripes: make([][Kinds]atomic.Uint64, min(max(n, 64), 256))}
}

// Inc counts one event and returns its lot: over many events lots spread evenly, in step with no periodic workload, so
// comparing them to a threshold samples fairly.
func (s *Set) Inc(kind Kind) (lot uint32) { return s.Add(kind, 1) }

// Add counts n events and returns the lot of the last.
func (s *Set) Add(kind Kind, n int) (lot uint32) {
	return uint32(s.stripes[int(stripe.Index())&(len(s.stripes)-1)][kind%Kinds].Add(uint64(n))) * stripe.Golden
}

// Previous returns the lot of the event before, among those of one Add.
func Previous(lot uint32) uint32 { return lot - stripe.Golden }

// Sum returns the number of events of one kind.
func (s *Set) Sum(kind Kind) (sum uint64) {
	for i := range s.stripes {
		sum += s.stripes[i][kind].Load()
	}
	return sum
}
