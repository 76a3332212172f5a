// Package hotkeys estimates the most read keys from a sample of the reads.
package hotkeys

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
)

const (
	ways     = 8
	minSlots = 32
	// MaxKeys is the most keys that a Tracker follows.
	MaxKeys = 16384

	// Counts halve after so many samples, or so much time. Fewer samples would blur the hundredth key with the
	// hundred-and-tenth; more would follow a shift slowly.
	halfLifeSamples = 32 << 10
	halfLife        = 5 * time.Minute

	// samplesPerSecond is the rate at which a steadily busy cache samples.
	samplesPerSecond = 2000

	// Rarest is the threshold at full load, where one read in 512 is sampled.
	Rarest = math.MaxUint32 / 512
)

// gears thin the sample as samples run ahead of samplesPerSecond, so a quiet cache learns from every read and a busy
// one pays for almost none.
var gears = [...]struct {
	debt      time.Duration
	threshold uint32
}{
	{30 * time.Second, math.MaxUint32},
	{150 * time.Second, math.MaxUint32 / 8},
	{400 * time.Second, math.MaxUint32 / 32},
	{410 * time.Second, Rarest},
}

type slot[K comparable] struct {
	key   K
	hash  uint32
	count uint32
}

// Tracker is a set-associative table of counters in which a newcomer wears down the coldest key of its set.
type Tracker[K comparable] struct {
	threshold atomic.Uint32
	room      atomic.Int32
	_         [64]byte // every hit reads threshold, so the fields below stay off its cache line

	trays [trays]tray[K] // their locks come before mu

	mu        sync.Mutex
	slots     []slot[K]
	paidUntil clock.Time
	samples   int
	halvedAt  clock.Time
}

// New returns an empty Tracker.
func New[K comparable]() *Tracker[K] {
	t := &Tracker[K]{slots: make([]slot[K], minSlots)}
	t.threshold.Store(math.MaxUint32)
	t.room.Store(minSlots / 2)
	return t
}

// Wants reports whether a read with this evenly distributed lot is to be sampled.
func (t *Tracker[K]) Wants(lot uint32) bool { return lot <= t.threshold.Load() }

func (t *Tracker[K]) recordLocked(samples []slot[K], now clock.Time) {
	t.shiftGearLocked(len(samples), now)
	t.samples += len(samples)
	t.decayLocked(now)
	for _, seen := range samples {
		t.countLocked(seen)
	}
}

func (t *Tracker[K]) shiftGearLocked(samples int, now clock.Time) {
	price := time.Duration(samples) * (time.Second / samplesPerSecond)
	t.paidUntil = min(max(t.paidUntil, now).Add(price), now.Add(gears[len(gears)-1].debt))
	for _, gear := range gears {
		if t.paidUntil.Sub(now) <= gear.debt {
			if t.threshold.Load() != gear.threshold {
				t.threshold.Store(gear.threshold)
			}
			return
		}
	}
}

func (t *Tracker[K]) decayLocked(now clock.Time) {
	if t.samples < halfLifeSamples && now.Sub(t.halvedAt) < halfLife {
		return
	}
	halvings := max(1, now.Sub(t.halvedAt)/halfLife)
	t.samples, t.halvedAt = 0, now
	for i := range t.slots {
		if t.slots[i].count >>= halvings; t.slots[i].count == 0 {
			t.slots[i] = slot[K]{}
		}
	}
}

func (t *Tracker[K]) countLocked(seen slot[K]) {
	set := t.slots[int(seen.hash%MaxKeys)*ways&(len(t.slots)-1):][:ways]
	coldest := &set[0]
	for i := range set {
		s := &set[i]
		if s.hash == seen.hash && s.key == seen.key {
			s.count += seen.count
			return
		}
		if s.count < coldest.count {
			coldest = s
		}
	}
	if coldest.count <= seen.count {
		*coldest = seen
	} else {
		coldest.count -= seen.count
	}
}

// Full reports whether the table has its final size, so that Fit need not be called.
func (t *Tracker[K]) Full() bool { return t.room.Load() == MaxKeys/2 }

// Fit grows the table to suit a cache of so many entries. Writers call it, so that readers never allocate.
func (t *Tracker[K]) Fit(entries int) {
	if entries <= int(t.room.Load()) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.slots) < min(2*entries, MaxKeys) {
		old := t.slots
		t.slots = make([]slot[K], 2*len(old))
		for _, s := range old {
			if s.count > 0 {
				t.countLocked(s)
			}
		}
	}
	t.room.Store(int32(len(t.slots) / 2))
}

// Top returns up to n keys, hottest first.
func (t *Tracker[K]) Top(n int, now clock.Time) []K {
	for i := range t.trays {
		t.collect(&t.trays[i], now) // which also brings the counts up to date
	}
	if n = min(n, MaxKeys); n <= 0 {
		return nil
	}
	var ranked []slot[K]
	var floor uint32 // n keys are known to be at least this hot
	rank := func() {
		slices.SortFunc(ranked, func(a, b slot[K]) int { return cmp.Compare(b.count, a.count) })
		ranked = ranked[:min(n, len(ranked))]
	}
	t.mu.Lock()
	for _, s := range t.slots {
		if s.count <= floor {
			continue
		}
		if ranked = append(ranked, s); len(ranked) == 2*n {
			rank()
			floor = ranked[n-1].count
		}
	}
	t.mu.Unlock()

	rank()
	keys := make([]K, len(ranked))
	for i := range keys {
		keys[i] = ranked[i].key
	}
	return keys
}
