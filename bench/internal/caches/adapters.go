package caches

import (
	"context"
	"fmt"
	"hash/maphash"
	"strconv"
	"time"

	"github.com/Yiling-J/theine-go"
	"github.com/dgraph-io/ristretto/v2"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/maypok86/otter/v2"
	"github.com/viccon/sturdyc"
	"golang.org/x/sync/singleflight"

	"github.com/levee/levee"
)

// coarseResolution is the tick of otter's CoarseClock.
const coarseResolution = 10 * time.Millisecond

func (c *Cache[K, V]) useLevee(config Config[K, V]) error {
	options := levee.Options[K, V]{Load: config.Load, TTL: ttl, MaxEntries: config.Capacity}
	if config.TuneLevee != nil {
		config.TuneLevee(&options)
	}
	cache, err := levee.New(options)
	if err != nil {
		return err
	}
	ctx := c.Context
	c.Levee = cache
	c.Get = func(key K) (V, error) { return cache.Get(ctx, key) }
	c.GetMany = func(keys []K) (map[K]V, error) { return cache.GetMany(ctx, keys) }
	c.Peek = func(key K) (V, bool) { return cache.Peek(key) }
	c.Set = func(key K, value V) error { return cache.Set(ctx, key, value) }
	c.Invalidate = func(key K) error { return cache.Invalidate(ctx, key) }
	c.Clear = func() error { return cache.Clear(ctx) }
	c.Len = cache.Len
	c.stop = func() { _ = cache.Close() } // it fails only with a tier
	return cache.Ready(ctx)
}

// useOtter leaves statistics off.
func (c *Cache[K, V]) useOtter(config Config[K, V], coarse bool) error {
	options := &otter.Options[K, V]{MaximumSize: config.Capacity, ExpiryCalculator: otter.ExpiryWriting[K, V](ttl)}
	if config.Presize {
		options.InitialCapacity = config.Capacity
	}
	if config.Synchronous {
		options.Executor = func(task func()) { task() }
	}
	stopClock := func() {}
	if coarse {
		clock := otter.NewCoarseClock(coarseResolution)
		options.Clock, stopClock = clock, clock.Stop
	}
	if config.TuneOtter != nil {
		config.TuneOtter(options)
	}
	cache, err := otter.New(options)
	if err != nil {
		return err
	}
	ctx := c.Context
	var loader otter.Loader[K, V] = otter.LoaderFunc[K, V](config.Load)
	var bulkLoader otter.BulkLoader[K, V] = otter.BulkLoaderFunc[K, V](Many(config.Load))
	c.Otter = cache
	c.Get = func(key K) (V, error) { return cache.Get(ctx, key, loader) }
	c.GetMany = func(keys []K) (map[K]V, error) { return cache.BulkGet(ctx, keys, bulkLoader) }
	c.Peek = func(key K) (V, bool) {
		entry, ok := cache.GetEntryQuietly(key)
		return entry.Value, ok
	}
	c.Set = func(key K, value V) error { cache.Set(key, value); return nil }
	c.Invalidate = func(key K) error { cache.Invalidate(key); return nil }
	c.Clear = func() error { cache.InvalidateAll(); return nil }
	c.Len = cache.EstimatedSize
	c.Settle = cache.CleanUp
	c.stop = func() { cache.StopAllGoroutines(); stopClock() }
	return nil
}

// useTheine leaves the entry pool off, since its documentation warns of races.
func (c *Cache[K, V]) useTheine(config Config[K, V]) error {
	loaded := false
	cache, err := theine.NewBuilder[K, V](int64(config.Capacity)).BuildWithLoader(
		func(ctx context.Context, key K) (theine.Loaded[V], error) {
			if config.Synchronous {
				loaded = true
			}
			value, err := config.Load(ctx, key)
			return theine.Loaded[V]{Value: value, Cost: 1, TTL: ttl}, err
		})
	if err != nil {
		return err
	}
	ctx := c.Context
	c.Get = func(key K) (V, error) { return cache.Get(ctx, key) }
	if config.Synchronous {
		c.Get = func(key K) (V, error) {
			value, err := cache.Get(ctx, key)
			if loaded {
				loaded = false
				cache.Wait()
			}
			return value, err
		}
	}
	c.Set = func(key K, value V) error { cache.SetWithTTL(key, value, 1, ttl); return nil }
	c.Invalidate = func(key K) error { cache.Delete(key); return nil }
	c.Len, c.Settle, c.stop = cache.Len, cache.Wait, cache.Close
	return nil
}

// useRistretto does not wait for a loaded value to become visible, so under load ristretto drops some of them.
func (c *Cache[K, V]) useRistretto(config Config[K, V]) error {
	cache, err := ristretto.NewCache(&ristretto.Config[uint64, V]{
		NumCounters: 10 * int64(config.Capacity), MaxCost: int64(config.Capacity), BufferItems: 64,
		IgnoreInternalCost: true,
	})
	if err != nil {
		return err
	}
	ctx, hash, text := c.Context, hashOf[K](), textOf[K]()
	var flights singleflight.Group
	load := func(key K) (V, error) {
		shared, err, _ := flights.Do(text(key), func() (any, error) {
			value, err := config.Load(ctx, key)
			if err == nil {
				cache.SetWithTTL(hash(key), value, 1, ttl)
			}
			return value, err
		})
		return shared.(V), err
	}
	c.Get = func(key K) (V, error) {
		if value, ok := cache.Get(hash(key)); ok {
			return value, nil
		}
		return load(key)
	}
	c.Set = func(key K, value V) error { cache.SetWithTTL(hash(key), value, 1, ttl); return nil }
	c.Invalidate = func(key K) error { cache.Del(hash(key)); return nil }
	c.Settle, c.stop = cache.Wait, cache.Close
	return nil
}

// useSturdyc tries Get before GetOrFetch, which allocates even for a hit. The eviction goroutine is off, since nothing
// can stop it.
func (c *Cache[K, V]) useSturdyc(config Config[K, V]) {
	const shards, evictPercent = 64, 10
	cache := sturdyc.New[V](config.Capacity, shards, ttl, evictPercent, sturdyc.WithNoContinuousEvictions())
	ctx, text := c.Context, textOf[K]()
	load := func(key K, name string) (V, error) {
		return cache.GetOrFetch(ctx, name, func(ctx context.Context) (V, error) { return config.Load(ctx, key) })
	}
	c.Get = func(key K) (V, error) {
		name := text(key)
		if value, ok := cache.Get(name); ok {
			return value, nil
		}
		return load(key, name)
	}
	c.Set = func(key K, value V) error { cache.Set(text(key), value); return nil }
	c.Invalidate = func(key K) error { cache.Delete(text(key)); return nil }
	c.Len = cache.Size
}

func (c *Cache[K, V]) useLRU(config Config[K, V]) error {
	cache, err := lru.New[K, V](config.Capacity)
	if err != nil {
		return err
	}
	c.Get = func(key K) (V, error) {
		if value, ok := cache.Get(key); ok {
			return value, nil
		}
		value, err := config.Load(c.Context, key)
		if err == nil {
			cache.Add(key, value)
		}
		return value, err
	}
	return nil
}

func (c *Cache[K, V]) useMap(config Config[K, V]) {
	values := map[K]V{}
	c.Get = func(key K) (V, error) {
		if value, ok := values[key]; ok {
			return value, nil
		}
		value, err := config.Load(c.Context, key)
		if err == nil {
			values[key] = value
		}
		return value, err
	}
}

// hashOf returns ristretto's key for a K. It keeps hashes in place of keys anyway, and one is cheaper than its two.
func hashOf[K comparable]() func(K) uint64 {
	if identity, ok := any(func(key int64) uint64 { return uint64(key) }).(func(K) uint64); ok {
		return identity
	}
	seed := maphash.MakeSeed()
	return func(key K) uint64 { return maphash.Comparable(seed, key) }
}

// textOf returns the cheapest conversion for sturdyc and singleflight, which take only strings.
func textOf[K comparable]() func(K) string {
	for _, candidate := range []any{
		func(key string) string { return key },
		func(key int64) string { return strconv.FormatUint(uint64(key), 32) },
		func(key Pair) string { return key.Tenant + ":" + strconv.FormatUint(uint64(key.ID), 32) },
	} {
		if text, ok := candidate.(func(K) string); ok {
			return text
		}
	}
	return func(key K) string { return fmt.Sprintf("%#v", key) }
}

// Pair is a struct key.
type Pair struct {
	Tenant string
	ID     int64
}
