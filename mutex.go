package levee

import (
	"errors"
	"sync/atomic"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/tier"
)

// maxFlights is how many loads of one key may run at once. One more waits, parked, and gathers all later callers, so a
// key that is written faster than it loads neither floods the origin nor starves its readers.
const maxFlights = 2

// errDropped ends a flight that nobody waits for, so no caller sees it.
var errDropped = errors.New("levee: the load was dropped")

// flight is one load of one key, and the mutex that makes it the only one: callers who miss join it and wait.
//
// A write fences the flights of its key. Without that:
//
//  1. A load reads v1.
//  2. The row becomes v2, and Invalidate finds nothing to remove.
//  3. The load stores v1, for a whole TTL.
type flight[K comparable, V any] struct {
	cache    *Cache[K, V]
	key      K
	hash     uint64
	ticket   admit.Ticket
	starter  *starter // nil without LoadContext, or if no request started the flight
	phase    atomic.Int32
	nested   atomic.Bool // a loader waits for it
	verdict  verdict
	refresh  bool
	skipTier bool

	// Under the shard lock.
	parked  bool
	discard bool // its result is not to be stored
	wanted  bool // it runs even if nobody waits
	urgent  bool // it has a caller's priority
	landed  bool
	waiters int32
	lag     lag
	bells   bells
	next    *flight[K, V]
	lease   *tier.Request[K, V] // set, before the ticket is submitted, if the flight holds the tier's lease

	// Set before ended is.
	value  V
	err    error
	source Source // zero if the flight failed
	shed   bool   // by this cache's guard, and not by one that the loader met
	ended  atomic.Bool
}

// The phases of a flight.
const (
	// phaseWaiting is before the flight asks the tier or the loader. Its result will be newer than any write so far.
	phaseWaiting = iota
	phaseBegun
	// phaseOvertaken is after a write: the flight answers those who joined, and takes no more.
	phaseOvertaken
	// phaseSidelined is phaseOvertaken for a flight that cannot end before another load of its key has, and so is not
	// among the maxFlights.
	phaseSidelined
)

func (f *flight[K, V]) begin() { f.phase.CompareAndSwap(phaseWaiting, phaseBegun) }

// Rewind implements admit.Job.
func (f *flight[K, V]) Rewind() bool { return f.phase.CompareAndSwap(phaseBegun, phaseWaiting) }

// current returns the flight of the key that a caller may join, if any, and the number of its others.
func (e *edit[K, V]) current() (joinable *flight[K, V], overtaken int) {
	for f := e.shard.flights.first(e.hash); f != nil; f = f.next {
		switch {
		case f.hash != e.hash || f.key != e.key || f.phase.Load() == phaseSidelined:
		case f.phase.Load() == phaseOvertaken:
			overtaken++
		default:
			joinable = f
		}
	}
	return joinable, overtaken
}

// flight returns the key's current flight, which is new if there was none. The maker of a new one launches it once the
// lock is released, unless it is parked.
func (e *edit[K, V]) flight(by *starter, background bool) (f *flight[K, V], isNew bool) {
	f, overtaken := e.current()
	if f != nil {
		return f, false
	}
	c := e.c
	f = &flight[K, V]{cache: c, key: e.key, hash: e.hash, starter: by}
	f.parked, f.urgent = overtaken >= maxFlights, !background
	f.ticket.Job, f.ticket.ID, f.ticket.Background = f, e.hash, background
	f.ticket.Limit = c.lastFailure(e.key, e.hash).batchLimit
	if c.opts.ReplicaLag > 0 {
		f.lag = e.shard.lag.of(e.hash, c.clock.Now())
	}
	e.shard.flights.add(f)
	return f, true
}

// fence applies a write to a flight of its key. stored says that the write left a value, which the flight is not to
// replace.
func (f *flight[K, V]) fence(stored bool, lagUntil clock.Time) {
	overtaken := f.phase.CompareAndSwap(phaseBegun, phaseOvertaken)
	f.discard = f.discard || overtaken || stored
	f.lag = lag{until: lagUntil}
}

// sideline makes way for a new flight of the key.
func (f *flight[K, V]) sideline() {
	e := f.cache.lock(f.key, f.hash)
	defer e.unlock()
	f.phase.Store(phaseSidelined)
	f.discard = true
}

// launch sends new flights on their way, together so that they can share a batch.
func (c *Cache[K, V]) launch(flights ...*flight[K, V]) {
	if c.link != nil {
		c.askTier(flights)
	} else {
		c.submit(flights)
	}
}

func (c *Cache[K, V]) submit(flights []*flight[K, V]) {
	if len(flights) == 0 {
		return
	}
	tickets := make([]*admit.Ticket, 0, 1)
	for _, f := range flights {
		tickets = append(tickets, &f.ticket)
	}
	c.lane.Submit(tickets...)
}

// leave takes a waiter off the flight, which is dropped if it is still queued and nobody else wants it.
func (f *flight[K, V]) leave() {
	f.dropIf(func() bool {
		f.waiters--
		return f.unwanted() && (f.parked || f.cache.lane.Withdraw(&f.ticket))
	})
}

// leaveRunning takes a waiter off the flight, which goes on as background work if that was the last.
func (f *flight[K, V]) leaveRunning() {
	e := f.cache.lock(f.key, f.hash)
	defer e.unlock()
	f.wanted = true
	if f.waiters--; f.waiters == 0 {
		f.urgent = false
		f.cache.lane.Relax(&f.ticket)
	}
}

func (f *flight[K, V]) unwanted() bool { return f.waiters == 0 && !f.wanted && !f.landed }

// dropIf ends the flight if the test, which runs under the shard lock, says so.
func (f *flight[K, V]) dropIf(test func() bool) bool {
	e := f.cache.lock(f.key, f.hash)
	if !test() {
		e.unlock()
		return false
	}
	f.discard = true
	e.land(f, &outcome[K, V]{err: errDropped})
	return true
}

// Fail implements admit.Job.
func (f *flight[K, V]) Fail(err error) {
	f.cache.commit(f, &outcome[K, V]{err: err, shed: errors.Is(err, ErrOverloaded)})
}

// Rerun implements admit.Job.
func (f *flight[K, V]) Rerun() func() {
	c, key, hash := f.cache, f.key, f.hash
	return func() { c.witness(key, hash) }
}
