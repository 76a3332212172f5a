package levee

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
)

const (
	recheckSets = 4096
	recheckWays = 4

	// A mark is 20 bits of a key's hash above 12 bits of the time of its rejection, in ticks.
	recheckTick = time.Second / 8
	tickMask    = 1<<12 - 1
	// recheckAfter is a second: a flood seldom repeats a key, while a client whose row exists tries again.
	recheckAfter = 8
	// markLife is how long a mark is safe from being replaced by a flood.
	markLife = 3 * recheckAfter
)

// rechecks decides which of the gate's rejections go to the origin all the same. It forgets keys when it is crowded;
// the next rebuild finds their rows.
type rechecks struct {
	perSecond int // zero: off
	// eager is set once a row is known to have gone unannounced. First asks are then rechecked too.
	eager atomic.Bool
	marks atomic.Pointer[[recheckSets][recheckWays]atomic.Uint32] // made by the first rejection
	// dryUntil spares a flood the lock.
	dryUntil atomic.Int64

	mu sync.Mutex
	// granted has the times of the last second's rechecks. A token bucket would either allow twice the rate in one
	// second, or refuse the second of two rows that are asked for together.
	granted []clock.Time
}

// grant reports whether a rejected key is to be rechecked now.
func (r *rechecks) grant(hash uint64, now clock.Time) bool {
	if r.perSecond == 0 || !r.askedBefore(hash, now) && !r.eager.Load() || int64(now) < r.dryUntil.Load() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.granted) > 0 && now.Sub(r.granted[0]) >= time.Second {
		r.granted = r.granted[1:]
	}
	if len(r.granted) == r.perSecond {
		r.dryUntil.Store(int64(r.granted[0].Add(time.Second)))
		return false
	}
	r.granted = append(r.granted, now)
	return true
}

// askedBefore reports whether the key was rejected a second or more ago, and marks it if it is new.
func (r *rechecks) askedBefore(hash uint64, now clock.Time) bool {
	marks := r.marks.Load()
	if marks == nil {
		r.marks.CompareAndSwap(nil, new([recheckSets][recheckWays]atomic.Uint32))
		marks = r.marks.Load()
	}
	set := &marks[hash%recheckSets]
	tick := uint32(now/clock.Time(recheckTick)) & tickMask
	fingerprint := uint32(hash>>16)&^tickMask | (tickMask + 1) // never zero, which is an empty way
	var victim *atomic.Uint32
	oldest := uint32(markLife)
	for i := range set {
		mark := set[i].Load()
		age := (tick - mark) & tickMask
		switch {
		case mark&^tickMask == fingerprint:
			return age >= recheckAfter && age != tickMask // a mark may be a tick ahead of a cached time
		case mark == 0:
			victim, oldest = &set[i], tickMask
		case age > oldest && age != tickMask:
			victim, oldest = &set[i], age
		}
	}
	if victim != nil {
		victim.Store(fingerprint | tick)
	}
	return false
}
