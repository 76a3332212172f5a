package store

import (
	"sync"
	"time"
	"weak"

	"github.com/levee/levee/internal/clock"
)

// A sweep reads whole shards, so sweeps keep a distance. It doubles after a sweep that freed little of what it read,
// and halves after one that freed much, within limits that grow with the store.
const (
	minRest         = time.Second
	maxRest         = time.Minute
	minRestPerEntry = 2 * time.Microsecond
	maxRestPerEntry = 60 * time.Microsecond
	fairYield       = 8 // one entry freed out of this many
)

// sweepStride is how many buckets are swept in one hold of a shard's lock.
const sweepStride = 32

// harvest is the outcome of a sweep.
type harvest struct{ read, freed int }

// sweeper decides when expired entries are freed. Its timer is armed only while something will expire.
type sweeper struct {
	clock *clock.Clock
	sweep func()

	mu        sync.Mutex
	timer     *time.Timer
	earliest  clock.Time // the first end of an entry that no sweep under way will report
	notBefore clock.Time
	rest      time.Duration
	running   bool
	closed    bool
}

func (w *sweeper) init(c *clock.Clock, sweep func()) { w.clock, w.sweep = c, sweep }

// expect asks for a sweep at or after end.
func (w *sweeper) expect(end clock.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if end < w.earliest {
		w.earliest = end
		w.armLocked()
	}
}

func (w *sweeper) armLocked() {
	if w.running || w.closed || w.earliest == clock.Forever {
		return
	}
	wait := max(w.earliest, w.notBefore).Sub(w.clock.Now())
	if w.timer == nil {
		w.timer = time.AfterFunc(wait, w.sweep)
	} else {
		w.timer.Reset(wait)
	}
}

// begin reports whether a sweep may start. If so, finish must follow.
func (w *sweeper) begin() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running || w.closed {
		return false
	}
	w.running, w.earliest = true, clock.Forever
	return true
}

func (w *sweeper) finish(h harvest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.freed*fairYield < h.read {
		w.rest *= 2
	} else {
		w.rest /= 2
	}
	left := time.Duration(h.read - h.freed)
	w.rest = min(max(w.rest, minRest, left*minRestPerEntry), max(maxRest, left*maxRestPerEntry))
	w.running, w.notBefore = false, w.clock.Now().Add(w.rest)
	w.armLocked()
}

func (w *sweeper) reset(closing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.earliest, w.notBefore, w.rest = clock.Forever, 0, 0
	w.closed = w.closed || closing
	if w.timer != nil {
		w.timer.Stop()
	}
}

// weakSweep returns s.sweep in a form that lets a store that nobody closed be collected while its timer is armed.
func weakSweep[K comparable, V any](s *Store[K, V]) func() {
	pointer := weak.Make(s)
	return func() {
		if s := pointer.Value(); s != nil {
			s.sweep()
		}
	}
}

// end returns when the entry can be freed.
func (h *header) end(grace time.Duration) clock.Time {
	if grace == 0 || h.Strict() {
		return h.Expires()
	}
	return h.Expires().Add(grace)
}

func (s *Store[K, V]) sweep() {
	if !s.sweeper.begin() {
		return
	}
	var h harvest
	now := s.cfg.Clock.Now()
	for i := range s.shards {
		sh := &s.shards[i]
		sh.mu.Lock()
		if sh.earliest <= now {
			h.read += sh.count
			h.freed += s.sweepShardLocked(i, now)
		}
		s.sweeper.expect(sh.earliest)
		sh.mu.Unlock()
	}
	s.sweeper.finish(h)
}

// sweepShardLocked frees the entries that ended by now. It lets go of the lock after each stride.
func (s *Store[K, V]) sweepShardLocked(shard int, now clock.Time) (freed int) {
	sh := &s.shards[shard]
	sh.earliest = clock.Forever
	var debts []Debt
	t := s.tables[shard].Load()
	for next := 0; next < len(t.buckets); {
		stop := min(next+sweepStride, len(t.buckets))
		t.each(next, stop, func(e *header, at position) {
			if end := e.end(s.cfg.Grace); end > now {
				sh.earliest = min(sh.earliest, end)
			} else {
				debts = append(debts, s.removeLocked(t, s.codeOfEntry(e), e, at))
			}
		})
		sh.mu.Unlock()
		for _, d := range debts {
			s.Settle(d)
		}
		freed, debts, next = freed+len(debts), debts[:0], stop
		sh.mu.Lock()
		if current := s.tables[shard].Load(); current != t {
			t, next = current, 0
		}
	}
	s.shrinkLocked(shard)
	return freed
}
