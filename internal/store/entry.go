package store

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
)

// Life is when an entry expires and when it is due for a refresh.
type Life struct {
	Expires clock.Time    // may be clock.Forever, and is then never due
	Lead    time.Duration // due this long before Expires; rounded down by under 1%
	Strict  bool          // not kept for the store's Grace
}

// Entry is a key and its value. Only OverwriteLocked changes its value and life. It is put into a store at most once.
type Entry[K comparable, V any] struct {
	header
	key   K // never handed out: its strings may point into the entry, and would keep the value alive
	value V
}

// header is the part of an Entry that does not depend on its types. Its words are plain integers so that they can be
// filled in cheaply before the entry is published; after that, access is atomic.
type header struct {
	_      [0]atomic.Int64 // aligns due
	due    clock.Time
	state  uint32
	ticket uint32 // tells the entry's place in a queue from the stale places of the same key
}

// The fields of header.state.
const (
	hitBit      = 1 << 0 // read since the policy last looked
	returnedBit = 1 << 1 // the history knew the key
	trustedBit  = 1 << 2 // to be protected for its history alone, which no hit has borne out yet
	provenBit   = 1 << 3 // read while protected
	creditShift = 4      // laps of the protected queue that it may go unread
	creditMask  = 7 << creditShift
	areaShift   = 7
	areaMask    = 3 << areaShift

	marksMask    = 1<<areaShift - 1
	standingMask = marksMask | areaMask // what a replacement inherits

	pointerBit   = 1 << 13 // the value is one pointer
	strictBit    = 1 << 14
	claimedBit   = 1 << 15
	leadShift    = 16 // the lead as a float: a mantissa, and above it an exponent
	mantissaBits = 10

	lifeMask = strictBit | 0xffff<<leadShift
)

// NewEntry returns an entry for PutLocked.
func (s *Store[K, V]) NewEntry(key K, value V, life Life) *Entry[K, V] {
	e := s.allocate(key)
	e.value = value
	e.due, e.state = life.pack()
	if s.word == pointerWord {
		e.state |= pointerBit
	}
	return e
}

// pack returns the life as a header holds it.
func (life Life) pack() (due clock.Time, state uint32) {
	due = life.Expires
	if life.Lead > 0 && life.Expires > 0 && life.Expires != clock.Forever {
		exponent := max(bits.Len64(uint64(life.Lead))-mantissaBits, 0)
		mantissa := life.Lead >> exponent
		state = (uint32(exponent)<<mantissaBits | uint32(mantissa)) << leadShift
		due -= clock.Time(mantissa << exponent)
	}
	if life.Strict {
		state |= strictBit
	}
	return due, state
}

// Due returns when the entry should be refreshed. It is never after Expires.
func (h *header) Due() clock.Time { return clock.Time(atomic.LoadInt64((*int64)(&h.due))) }

// Expires returns Life.Expires exactly.
func (h *header) Expires() clock.Time {
	due, lead := h.Due(), atomic.LoadUint32(&h.state)>>leadShift
	// Add cannot overflow, even if an overwrite has paired a due time of Forever with its lead.
	return due.Add(time.Duration(lead&(1<<mantissaBits-1)) << (lead >> mantissaBits))
}

// Strict returns Life.Strict.
func (h *header) Strict() bool { return atomic.LoadUint32(&h.state)&strictBit != 0 }

// Touch records a hit. Only the first one since the policy last looked writes to the entry.
func (h *header) Touch() {
	if atomic.LoadUint32(&h.state)&hitBit == 0 {
		atomic.OrUint32(&h.state, hitBit)
	}
}

// Claim marks the entry as being refreshed, and reports whether this call did so.
func (h *header) Claim() bool {
	return atomic.LoadUint32(&h.state)&claimedBit == 0 && atomic.OrUint32(&h.state, claimedBit)&claimedBit == 0
}

// Unclaim undoes Claim.
func (h *header) Unclaim() { atomic.AndUint32(&h.state, ^uint32(claimedBit)) }

func (h *header) marks() uint32 { return atomic.LoadUint32(&h.state) & marksMask }

func (h *header) area() area { return area(atomic.LoadUint32(&h.state) & areaMask >> areaShift) }

// set replaces the bits of the state that are under mask.
func (h *header) set(mask, value uint32) {
	for {
		state := atomic.LoadUint32(&h.state)
		if atomic.CompareAndSwapUint32(&h.state, state, state&^mask|value) {
			return
		}
	}
}
