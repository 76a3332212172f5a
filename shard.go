package levee

import (
	"github.com/levee/levee/internal/store"
)

// The lock order, outermost first:
//
//  1. A store's eviction lock. It is taken by Settle and Clear, so neither is called under a shard lock.
//  2. A shard lock of the values store. It guards the shard below too, so a key's entries, flights and pin change in one
//     step. No two are held at once.
//  3. Any one of: a shard lock of the absent or the failures store; the guard's lock.
//
// Nothing else is locked under the locks of the gate, the tier, the clock, the log, the hot keys, a bulk request or the
// graph of nested loads. No user code runs under any lock.

// shard is what a cache knows of its keys besides their entries.
type shard[K comparable, V any] struct {
	flights flightTable[K, V]
	pins    map[K]*pin
	sets    []*pendingSet
	lag     lagTable
}

// edit is one hold of a key's shard lock. Its methods are the only way in which the key's entries change.
type edit[K comparable, V any] struct {
	c     *Cache[K, V]
	shard *shard[K, V]
	key   K
	hash  uint64

	// What the stores must settle once the lock is released.
	values, absent, failures store.Debt
}

func (c *Cache[K, V]) lock(key K, hash uint64) edit[K, V] {
	c.values.Lock(hash)
	return edit[K, V]{c: c, shard: &c.shards[store.ShardOf(hash)], key: key, hash: hash}
}

func (e *edit[K, V]) unlock() {
	c := e.c
	c.values.Unlock(e.hash)
	c.values.Settle(e.values)
	c.absent.Settle(e.absent)
	c.failures.Settle(e.failures)
	if !c.hot.Full() {
		c.hot.Fit(c.values.Len())
	}
}

// replace makes value or absence, at most one of which is not nil, the key's only entry but for its failure. It is
// called at most once in an edit.
func (e *edit[K, V]) replace(value *store.Entry[K, V], weight int64, absence *store.Entry[K, struct{}]) {
	c := e.c
	if value == nil {
		e.values = c.values.DeleteLocked(e.hash, e.key)
	} else {
		pin := e.pin()
		if pin != nil {
			pin.weight = weight
		}
		e.values = c.values.PutLocked(e.hash, value, weight, pin != nil)
	}
	e.absent = assign(c.absent, e.key, e.hash, absence)
}

// assign stores entry, or deletes the key if entry is nil.
func assign[K comparable, V any](s *store.Store[K, V], key K, hash uint64, entry *store.Entry[K, V]) store.Debt {
	if entry == nil && (s.Vacant(hash) || s.Find(hash, key) == nil) {
		return store.Debt{}
	}
	s.Lock(hash)
	defer s.Unlock(hash)
	if entry == nil {
		return s.DeleteLocked(hash, key)
	}
	return s.PutLocked(hash, entry, 0, false)
}

// eachShard calls fn with each shard in turn, under its lock.
func (c *Cache[K, V]) eachShard(fn func(*shard[K, V])) {
	for i := range c.shards {
		hash := store.HashIn(i)
		c.values.Lock(hash)
		fn(&c.shards[i])
		c.values.Unlock(hash)
	}
}

// closeShards fails every flight and drops every pin. The cache is closing, so no more can come.
func (c *Cache[K, V]) closeShards() {
	var flights []*flight[K, V]
	c.eachShard(func(s *shard[K, V]) {
		s.flights.each(func(f *flight[K, V]) { flights = append(flights, f) })
		for _, pin := range s.pins {
			pin.stop()
		}
		s.pins = nil
	})
	for _, f := range flights {
		f.Fail(ErrClosed)
	}
}
