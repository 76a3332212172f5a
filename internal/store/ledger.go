package store

import (
	"sync"
	"sync/atomic"
)

// area is the queue of the policy that an entry is in.
type area uint8

const (
	nowhere area = iota
	probationArea
	protectedArea
	pinnedArea
	areas
)

func (a area) bits() uint32 { return uint32(a) << areaShift }

func entrance(pinned bool) area {
	if pinned {
		return pinnedArea
	}
	return probationArea
}

// Debt is a change to a shard that the policy has yet to hear of. The zero Debt is no change. Debts are sums, so they
// may be settled in any order.
type Debt struct {
	ref            ref // joins the queue of route.to, unless the entry stays in its area
	route          route
	removed, added int64 // the entry's weight before and after
}

type route struct {
	epoch    uint32
	from, to area
}

// load is an amount of entries.
type load struct{ count, weight int64 }

func (l *load) add(count, weight int64) {
	l.count += count
	l.weight += weight
}

// residents is the policy's view of the tables.
type residents interface {
	// peek returns the entry of r, or nil if r is stale. It takes no lock.
	peek(r ref) *header
	// move puts the entry of r into another area, or removes it for nowhere. It returns its weight, or 0 if r is stale.
	move(r ref, to area) (weight int64)
}

// policy keeps the books of the whole store and holds it within its bounds.
type policy struct {
	residents residents
	limit     load

	mu     sync.Mutex
	epoch  uint32 // counts Clears
	total  load
	loads  [areas]load
	queues [areas]queue
	newest queue // the young end of probation, whose hits do not count yet

	now     tick
	history history
	tuning  tuning

	// shown is what may be read without the lock.
	shown struct {
		count, weight atomic.Int64
		evictions     atomic.Uint64
	}
}

// Settle tells the policy of a change and evicts down to the bounds. The caller must hold no shard's lock.
func (s *Store[K, V]) Settle(d Debt) {
	if d.removed|d.added != 0 {
		s.policy.settle(d)
	}
}

func (p *policy) settle(d Debt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.route.epoch == p.epoch {
		p.bookLocked(d)
	}
	// If the books are stuck over the bounds, or are below zero, a debt that is on its way will correct them.
	for p.overLocked() {
		if !p.evictLocked() {
			return
		}
	}
	show(&p.shown.count, p.total.count)
	show(&p.shown.weight, p.total.weight)
}

func show(shown *atomic.Int64, n int64) {
	if n = max(n, 0); shown.Load() != n {
		shown.Store(n)
	}
}

func (p *policy) overLocked() bool {
	return p.total.count > p.limit.count || p.total.weight > p.limit.weight
}

func (p *policy) bookLocked(d Debt) {
	from, to := d.route.from, d.route.to
	p.countLocked(from, -1, -d.removed)
	p.countLocked(to, 1, d.added)
	if from == to {
		return
	}
	if to == probationArea {
		p.admitLocked(d.ref)
	} else if to != nowhere {
		p.queues[to].push(d.ref, p.now)
	}
	if from != nowhere {
		p.tidyLocked(from)
	}
}

func (p *policy) countLocked(a area, count, weight int64) {
	if a != nowhere {
		p.loads[a].add(count, weight)
		p.total.add(count, weight)
	}
}

// tidyLocked gives memory back after an entry left an area without being popped from its queue.
func (p *policy) tidyLocked(a area) {
	if q, live := &p.queues[a], max(p.loads[a].count, 0); q.len > live+live/4+4*chunkRefs {
		q.compact(p.residents)
	}
	if p.total.count < p.history.entries/4 {
		p.history = history{}
	}
}

// moveLocked moves the entry of r, which is in no queue, if it is still there.
func (p *policy) moveLocked(r ref, from, to area) {
	weight := p.residents.move(r, to)
	if weight == 0 {
		return
	}
	p.countLocked(from, -1, -weight)
	p.countLocked(to, 1, weight)
	if to == nowhere {
		p.shown.evictions.Add(1)
	} else {
		p.queues[to].push(r, p.now)
	}
}

// evictLocked takes a step towards an eviction, and reports false if there is none to take.
func (p *policy) evictLocked() bool {
	pins := p.loads[pinnedArea]
	tooHeavy := p.total.weight > p.limit.weight && pins.weight > p.limit.weight/2
	if q := &p.queues[pinnedArea]; q.len > 0 && (tooHeavy || pins.count > p.limit.count) {
		p.moveLocked(q.pop(), pinnedArea, nowhere)
		return true
	}
	return p.evictUnpinnedLocked()
}

func (p *policy) resetLocked() {
	p.epoch++
	p.total, p.loads, p.queues, p.newest = load{}, [areas]load{}, [areas]queue{}, queue{}
	p.history, p.tuning = history{}, newTuning()
	p.shown.count.Store(0)
	p.shown.weight.Store(0)
}
