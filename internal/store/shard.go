package store

import (
	"sync"
	"sync/atomic"

	"github.com/levee/levee/internal/clock"
)

// shard is what the writers of one table share.
type shard struct {
	mu       sync.Mutex
	earliest clock.Time // no entry can be freed before this
	count    int
	tickets  uint32 // the last one given out
	epoch    uint32 // the policy's, as of the last Clear
	closed   bool
	_        [31]byte // to a cache line
}

func (sh *shard) newRef(c code) ref {
	sh.tickets++
	return ref{code: c, ticket: sh.tickets}
}

// Lock locks the shard of hash. The methods whose names end in Locked need it.
func (s *Store[K, V]) Lock(hash uint64) { s.shards[ShardOf(hash)].mu.Lock() }

// Unlock undoes Lock.
func (s *Store[K, V]) Unlock(hash uint64) { s.shards[ShardOf(hash)].mu.Unlock() }

// PutLocked stores e, which takes over the standing of an older entry of its key. A weight below 1 counts as 1. An
// entry heavier than MaxWeight only removes the older one.
func (s *Store[K, V]) PutLocked(hash uint64, e *Entry[K, V], weight int64, pinned bool) Debt {
	c := codeOf(hash)
	sh := &s.shards[c.shard()]
	switch {
	case sh.closed:
		return Debt{}
	case !s.weighted() || weight < 1:
		weight = 1
	case weight > s.cfg.MaxWeight:
		return s.DeleteLocked(hash, e.key)
	}
	s.expectLocked(c.shard(), e.end(s.cfg.Grace))

	t := s.tables[c.shard()].Load()
	old, at := s.find(c, e.key)
	if old == nil {
		return s.insertLocked(c, e, weight, pinned)
	}
	e.ticket = old.ticket
	e.state |= atomic.LoadUint32(&old.state) & standingMask
	oldWeight := t.weight(at)
	t.set(at, &e.header, weight)
	return sh.restate(c, &e.header, oldWeight, weight, pinned)
}

// expectLocked makes sure that a shard is swept after an entry's end.
func (s *Store[K, V]) expectLocked(shard int, end clock.Time) {
	if sh := &s.shards[shard]; end < sh.earliest {
		sh.earliest = end
		s.sweeper.expect(end)
	}
}

func (s *Store[K, V]) insertLocked(c code, e *Entry[K, V], weight int64, pinned bool) Debt {
	sh := &s.shards[c.shard()]
	r, to := sh.newRef(c), entrance(pinned)
	e.ticket = r.ticket
	e.state |= to.bits()
	sh.count++
	t := s.tables[c.shard()].Load()
	if t == s.empty || crowded(sh.count, len(t.buckets)) {
		t = s.resizeLocked(c.shard())
	}
	t.insert(c, &e.header, weight)
	return Debt{ref: r, route: route{epoch: sh.epoch, to: to}, added: weight}
}

// PinLocked pins or unpins the entry of key, if there is one. Pinned entries still expire. They are evicted only when
// the store is full and they outnumber MaxEntries or weigh more than half of MaxWeight.
func (s *Store[K, V]) PinLocked(hash uint64, key K, pinned bool) Debt {
	c := codeOf(hash)
	t := s.tables[c.shard()].Load()
	e, at := s.find(c, key)
	if e == nil {
		return Debt{}
	}
	return s.shards[c.shard()].restate(c, &e.header, t.weight(at), t.weight(at), pinned)
}

// restate returns the debt for a resident entry whose weight or pin may have changed.
func (sh *shard) restate(c code, h *header, oldWeight, weight int64, pinned bool) Debt {
	from := h.area()
	d := Debt{route: route{epoch: sh.epoch, from: from, to: from}, removed: oldWeight, added: weight}
	switch {
	case pinned != (from == pinnedArea):
		d.ref, d.route.to = sh.newRef(c), entrance(pinned)
		atomic.StoreUint32(&h.ticket, d.ref.ticket)
		h.set(areaMask, d.route.to.bits())
	case weight == oldWeight:
		return Debt{}
	}
	return d
}

// DeleteLocked removes the entry of key, if there is one.
func (s *Store[K, V]) DeleteLocked(hash uint64, key K) Debt {
	c := codeOf(hash)
	t := s.tables[c.shard()].Load()
	e, at := s.find(c, key)
	if e == nil {
		return Debt{}
	}
	d := s.removeLocked(t, c, &e.header, at)
	s.shrinkLocked(c.shard())
	return d
}

func (s *Store[K, V]) removeLocked(t *table, c code, e *header, at position) Debt {
	sh := &s.shards[c.shard()]
	sh.count--
	t.remove(c, at)
	return Debt{route: route{epoch: sh.epoch, from: e.area()}, removed: t.weight(at)}
}

// peek implements residents.
func (s *Store[K, V]) peek(r ref) *header {
	e, _ := s.tables[r.code.shard()].Load().resolve(r)
	return e
}

// move implements residents.
func (s *Store[K, V]) move(r ref, to area) (weight int64) {
	sh := &s.shards[r.code.shard()]
	sh.mu.Lock()
	t := s.tables[r.code.shard()].Load()
	if e, at := t.resolve(r); e != nil {
		weight = t.weight(at)
		if to == nowhere {
			s.removeLocked(t, r.code, e, at)
			s.shrinkLocked(r.code.shard())
		} else {
			e.set(areaMask, to.bits())
		}
	}
	sh.mu.Unlock()
	return weight
}
