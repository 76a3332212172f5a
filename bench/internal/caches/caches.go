// Package caches puts levee and its peers behind one set of functions, each with its fastest settings.
package caches

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/levee/levee"
)

// The names of the caches.
const (
	Levee       = "levee"
	Otter       = "otter"
	OtterCoarse = "otter-coarse" // otter with its CoarseClock
	Theine      = "theine"
	Ristretto   = "ristretto" // with singleflight
	Sturdyc     = "sturdyc"
	LRU         = "lru" // hashicorp's, without expiry
	Map         = "map" // no lock, bound or expiry: safe for many readers or one writer
)

// ttl is long enough that nothing expires or refreshes in a run, while every cache still checks.
const ttl = time.Hour

// Config describes a read-through cache.
type Config[K comparable, V any] struct {
	Capacity int
	Load     func(ctx context.Context, key K) (V, error)
	// Presize lets a peer allocate its table at once, which is faster and may take more memory.
	Presize bool
	// Synchronous makes a peer's eviction policy finish with one request before the next.
	Synchronous bool

	TuneLevee func(*levee.Options[K, V])
	TuneOtter func(*otter.Options[K, V])
}

// Cache holds a cache's operations, each one indirect call away. Those that the cache lacks are nil.
type Cache[K comparable, V any] struct {
	Get        func(key K) (V, error)
	GetMany    func(keys []K) (map[K]V, error)
	Peek       func(key K) (V, bool)
	Set        func(key K, value V) error
	Invalidate func(key K) error
	Clear      func() error
	Len        func() int
	// Settle waits for work that the cache has put off.
	Settle func()

	// Context is the cancellable context of all operations.
	Context context.Context
	// Levee and Otter are the cache itself, if it is of that kind.
	Levee *levee.Cache[K, V]
	Otter *otter.Cache[K, V]

	stop   func()
	cancel context.CancelFunc
}

// New builds the named cache.
func New[K comparable, V any](name string, config Config[K, V]) (*Cache[K, V], error) {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cache[K, V]{Context: ctx, Settle: func() {}, stop: func() {}, cancel: cancel}
	var err error
	switch name {
	case Levee:
		err = c.useLevee(config)
	case Otter, OtterCoarse:
		err = c.useOtter(config, name == OtterCoarse)
	case Theine:
		err = c.useTheine(config)
	case Ristretto:
		err = c.useRistretto(config)
	case Sturdyc:
		c.useSturdyc(config)
	case LRU:
		err = c.useLRU(config)
	case Map:
		c.useMap(config)
	default:
		err = errors.New("no such cache")
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

// Close stops the cache's goroutines.
func (c *Cache[K, V]) Close() {
	c.cancel()
	c.stop()
}

// Read gets every key.
func (c *Cache[K, V]) Read(keys []K) error {
	return c.each(keys, func(key K) error { _, err := c.Get(key); return err })
}

// Fill stores a zero value for every key.
func (c *Cache[K, V]) Fill(keys []K) error {
	if c.Set == nil {
		return c.Read(keys)
	}
	var zero V
	return c.each(keys, func(key K) error { return c.Set(key, zero) })
}

// each lets the cache settle often enough that it drops no write.
func (c *Cache[K, V]) each(keys []K, do func(K) error) error {
	const settleEvery = 8192 // a quarter of ristretto's write buffer
	for i, key := range keys {
		if err := do(key); err != nil {
			return err
		}
		if i%settleEvery == settleEvery-1 {
			c.Settle()
		}
	}
	c.Settle()
	return nil
}

// Zero is an instant loader of zero values.
func Zero[K comparable, V any](context.Context, K) (zero V, _ error) { return zero, nil }

// Instant describes a cache of integers whose loader is Zero.
func Instant(capacity int) Config[int64, int64] {
	return Config[int64, int64]{Capacity: capacity, Load: Zero[int64, int64]}
}

// Counting returns a loader like Zero that counts its calls.
func Counting[K comparable, V any](loads *atomic.Int64) func(context.Context, K) (V, error) {
	return func(context.Context, K) (zero V, _ error) {
		loads.Add(1)
		return zero, nil
	}
}

// Roomy returns a capacity at which no cache evicts any of n entries, however unevenly its shards fill.
func Roomy(n int) int { return n + max(n/2, 1000) }

// Scan returns a gate's scan of the first n keys.
func Scan(n int, key func(i int) int64) func(context.Context, func(int64)) error {
	return func(_ context.Context, add func(int64)) error {
		for i := range n {
			add(key(i))
		}
		return nil
	}
}

// Many turns a loader of one key into a loader of many.
func Many[K comparable, V any](load func(context.Context, K) (V, error)) func(context.Context, []K) (map[K]V, error) {
	return func(ctx context.Context, keys []K) (map[K]V, error) {
		values := make(map[K]V, len(keys))
		for _, key := range keys {
			value, err := load(ctx, key)
			if err != nil {
				return nil, err
			}
			values[key] = value
		}
		return values, nil
	}
}
