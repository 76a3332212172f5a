package levee

import (
	"context"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/counter"
	"github.com/levee/levee/internal/safe"
	"github.com/levee/levee/internal/store"
)

// Get returns the value of key, from memory or else from a load that it starts or joins. It returns when ctx ends, but
// a load that has begun goes on and is cached. For a key that does not exist the error matches both ErrNotFound and
// Options.NotFound.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (value V, err error) {
	// A hit is Hash, Find and plainHit, taken apart into pieces that the compiler inlines: each call would cost a tenth.
	var hash uint64
	switch {
	case c.hasher.IsWord():
		hash = c.hasher.Word(key)
	case c.hasher.IsText():
		hash = c.hasher.Text(key)
	case c.hasher.IsSpans():
		addressable := key
		hash = c.hasher.Spans(&addressable)
	default:
		if hash, err = c.hasher.Hash(key); err != nil {
			return value, err
		}
	}
	entry := c.values.Guess(c.values.Spot(hash), hash)
	if entry == nil || !c.hasher.IsText() || !entry.HasText(key) {
		if entry == nil || !entry.Has(key) {
			if entry = c.values.Find(hash, key); entry == nil {
				return c.getSlowly(ctx, key, hash, nil)
			}
		}
	}
	if entry.Due() <= c.hitClock.Horizon() {
		return c.getSlowly(ctx, key, hash, entry)
	}
	entry.Touch()
	if lot := c.counts.Inc(countHits); c.hot.Wants(lot) {
		c.sample(key, hash, lot)
	}
	return entry.Value(), nil
}

func (c *Cache[K, V]) getSlowly(ctx context.Context, key K, hash uint64, entry *store.Entry[K, V]) (V, error) {
	result, err := c.resolve(ctx, key, hash, entry)
	return result.Value, err
}

// Lookup is Get, and also says where the value came from and whether it is stale.
func (c *Cache[K, V]) Lookup(ctx context.Context, key K) (Result[V], error) {
	hash, err := c.hasher.Hash(key)
	if err != nil {
		return Result[V]{}, err
	}
	return c.resolve(ctx, key, hash, c.values.Find(hash, key))
}

// Peek returns the value of key if it is in memory and fresh. It loads, refreshes and counts nothing.
func (c *Cache[K, V]) Peek(key K) (value V, ok bool) {
	hash, err := c.hasher.Hash(key)
	if err != nil {
		return value, false
	}
	c.count(countOthers)
	entry := c.values.Find(hash, key)
	if entry == nil || !c.clock.Before(entry.Expires()) {
		return value, false
	}
	value, err = c.copyOf(entry.Value())
	return value, err == nil
}

// plainHit counts a hit if the entry's value, or its copy, is the answer and there is nothing else to do.
func (c *Cache[K, V]) plainHit(entry *store.Entry[K, V], key K, hash uint64) bool {
	if !c.clock.Before(entry.Due()) {
		return false
	}
	entry.Touch()
	c.countRead(countHits, key, hash)
	return true
}

// plainHits is plainHit for a run of keys, whose values it puts in the map. It returns the length of the run.
func (c *Cache[K, V]) plainHits(keys []K, found []store.Found[K, V], now clock.Time, values map[K]V) (n int) {
	if c.opts.Clone != nil || values == nil {
		return 0
	}
	for ; n < len(keys) && found[n].Entry != nil && found[n].Entry.Due() > now; n++ {
		found[n].Entry.Touch()
		values[keys[n]] = found[n].Entry.Value()
	}
	if n > 0 {
		lot := c.counts.Add(countHits, n)
		for i, key := range keys[:n] {
			if c.hot.Wants(lot) {
				c.sample(key, found[i].Hash, lot)
			}
			lot = counter.Previous(lot)
		}
	}
	return n
}

func (c *Cache[K, V]) copyOf(value V) (V, error) {
	if c.opts.Clone == nil {
		return value, nil
	}
	var clone V
	err := safe.Call("Clone", func() error {
		clone = c.opts.Clone(value)
		return nil
	})
	return clone, err
}
