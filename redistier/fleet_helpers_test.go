package redistier_test

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

type (
	cache        = levee.Cache[string, string]
	cacheOptions = levee.Options[string, string]
)

// origin is a table that counts its loads.
type origin struct {
	loads atomic.Int64

	mu    sync.Mutex
	rows  map[string]string
	pause func() // runs once, in the next load, after the row is read
}

// newOrigin makes a row "v1" for each key.
func newOrigin(keys ...string) *origin {
	o := &origin{rows: map[string]string{}}
	for _, key := range keys {
		o.rows[key] = "v1"
	}
	return o
}

func (o *origin) set(key, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rows[key] = value
}

func (o *origin) load(_ context.Context, key string) (string, error) {
	o.loads.Add(1)
	o.mu.Lock()
	value, found := o.rows[key]
	pause := o.pause
	o.pause = nil
	o.mu.Unlock()
	if pause != nil {
		pause()
	}
	if !found {
		return "", levee.ErrNotFound
	}
	return value, nil
}

func (o *origin) scan(_ context.Context, add func(string)) error {
	o.mu.Lock()
	rows := maps.Clone(o.rows)
	o.mu.Unlock()
	for key := range rows {
		add(key)
	}
	return nil
}

// blockedGet starts a Get whose load stops after reading the row. The result lets it go on, and returns its answer.
func (o *origin) blockedGet(t *testing.T, c *cache, key string) (finish func() (string, error)) {
	reached, proceed := make(chan struct{}), make(chan struct{})
	o.mu.Lock()
	o.pause = func() {
		close(reached)
		<-proceed
	}
	o.mu.Unlock()
	answer := getLater(t, c, key)
	<-reached
	return func() (string, error) {
		close(proceed)
		return answer()
	}
}

func getLater(t *testing.T, c *cache, key string) (answer func() (string, error)) {
	var value string
	var err error
	var done sync.WaitGroup
	done.Go(func() { value, err = c.Get(t.Context(), key) })
	return func() (string, error) {
		done.Wait()
		return value, err
	}
}

func (o *origin) withGate(options *cacheOptions) {
	options.Gate = levee.Bloom(o.scan, levee.GateOptions{RechecksPerSecond: levee.Off, FalsePositiveRate: 1e-6})
}

// open makes a cache of the origin, and does not wait for its tier.
func (o *origin) open(t *testing.T, shared tierOptions, adjust ...func(*cacheOptions)) *cache {
	t.Helper()
	options := cacheOptions{Load: o.load, TTL: time.Hour, NotFoundTTL: time.Hour, Tier: newTier(t, shared)}
	for _, f := range adjust {
		f(&options)
	}
	return openCache(t, options)
}

func openCache[K comparable, V any](t *testing.T, options levee.Options[K, V]) *levee.Cache[K, V] {
	t.Helper()
	c, err := levee.New(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// ready returns when c has seen every write so far.
func ready[K comparable, V any](t *testing.T, c *levee.Cache[K, V]) *levee.Cache[K, V] {
	t.Helper()
	require.Eventually(t, func() bool { return c.Ready(t.Context()) == nil }, ages, tick)
	return c
}

func (o *origin) fleet(t *testing.T, addr string, n int, adjust ...func(*cacheOptions)) []*cache {
	t.Helper()
	caches := make([]*cache, n)
	for i := range caches {
		caches[i] = ready(t, o.open(t, optionsFor(t, addr), adjust...))
	}
	return caches
}

func mustGet[K comparable, V any](t *testing.T, c *levee.Cache[K, V], key K) V {
	t.Helper()
	value, err := c.Get(t.Context(), key)
	require.NoError(t, err)
	return value
}

func awaitDrop[K comparable, V any](t *testing.T, c *levee.Cache[K, V], key K) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, held := c.Peek(key)
		return !held
	}, ages, tick)
}

// writeWays are the ways to announce that the row of "k" is now "v2".
func writeWays(t *testing.T) map[string]func(c *cache, addr string) error {
	ctx := t.Context()
	return map[string]func(*cache, string) error{
		"Invalidate":     func(c *cache, _ string) error { return c.Invalidate(ctx, "k") },
		"Set":            func(c *cache, _ string) error { return c.Set(ctx, "k", "v2") },
		"Clear":          func(c *cache, _ string) error { return c.Clear(ctx) },
		"job Invalidate": func(_ *cache, addr string) error { return newTier(t, optionsFor(t, addr)).Invalidate(ctx, "k") },
		"job Clear":      func(_ *cache, addr string) error { return newTier(t, optionsFor(t, addr)).Clear(ctx) },
	}
}
