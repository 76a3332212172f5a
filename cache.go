package levee

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/counter"
	"github.com/levee/levee/internal/hotkeys"
	"github.com/levee/levee/internal/keyhash"
	"github.com/levee/levee/internal/statelog"
	"github.com/levee/levee/internal/store"
	"github.com/levee/levee/internal/tier"
)

// Cache is a bounded read-through cache in front of one loader. It is safe for concurrent use.
//
// A key that is not equal to itself (NaN) or cannot be hashed (an interface that holds a slice) is refused with an
// error.
type Cache[K comparable, V any] struct {
	values *store.Store[K, V]
	clock  *clock.Clock
	// hitClock is clock, or with Clone one that is never busy, which sends every Get the slow way at no cost to others.
	hitClock *clock.Clock
	counts   counter.Set
	hot      *hotkeys.Tracker[K]
	opts     Options[K, V]

	hasher   keyhash.Hasher[K]
	absent   *store.Store[K, struct{}]
	failures *store.Store[K, failure]
	notFound *notFoundError
	log      *statelog.Log
	gate     *gate           // nil without one
	exactID  func(K) uint64  // nil unless the gate knows keys by more than their hash
	link     tier.Link[K, V] // nil without a tier

	lane       *admit.Lane
	guardEpoch clock.Time // the zero of the guard's times
	window     int        // the most keys of one bulk request that load at once

	spareBells *sync.Pool // a cache's own, since a channel must stay in its synctest bubble
	shards     *[store.Shards]shard[K, V]
	pinning    *semaphore.Weighted // one SetPinned at a time
	pinned     map[K]uint64        // keys and their hashes; under pinning

	closing atomic.Bool
	closed  chan struct{}
}

// New returns an empty cache, or an error that names each bad field. It does not wait for the gate or the tier. Call
// Close when done with it.
func New[K comparable, V any](o Options[K, V]) (*Cache[K, V], error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	if o.Gate != nil && !o.Gate.spec().taken.CompareAndSwap(false, true) {
		return nil, errGateTaken
	}
	if o.Guard == nil {
		o.Guard = newGuard(GuardOptions{})
	}
	guard := o.Guard.admit
	c := &Cache[K, V]{
		clock:      clock.New(),
		counts:     counter.New(),
		hot:        hotkeys.New[K](),
		opts:       o,
		hasher:     keyhash.New[K](),
		notFound:   &notFoundError{o.NotFound},
		log:        statelog.New(o.Logger),
		window:     bulkWindow(guard.Config(), o.MaxBatch),
		shards:     new([store.Shards]shard[K, V]),
		spareBells: newSpareBells(),
		pinning:    semaphore.NewWeighted(1),
		closed:     make(chan struct{}),
	}
	if c.hitClock = c.clock; o.Clone != nil {
		c.hitClock = clock.New()
	}
	c.guardEpoch = c.clock.At(guard.Epoch())
	c.values = store.New[K, V](c.hasher, store.Config{
		MaxEntries: o.MaxEntries,
		MaxWeight:  o.MaxWeight,
		Grace:      max(o.StaleWhileRevalidate, o.StaleIfError),
		Clock:      c.clock,
	})
	aside := store.Config{MaxEntries: max(cmp.Or(o.MaxEntries, defaultMaxEntries)/10, 1000), Clock: c.clock}
	c.absent = store.New[K, struct{}](c.hasher, aside)
	c.failures = store.New[K, failure](c.hasher, aside)
	if o.Gate != nil {
		c.gate = c.newGate()
	}
	if o.Tier != nil {
		if err := c.attachTier(guard.Config()); err != nil {
			if o.Gate != nil {
				o.Gate.spec().taken.Store(false)
			}
			return nil, fmt.Errorf("levee: Options.Tier: %w", err)
		}
	}
	c.lane = guard.Join(admit.LaneConfig{MaxBatch: o.MaxBatch, Run: c.runCall, BreakerMoved: c.logBreaker})
	if c.gate != nil {
		go c.gate.keepFresh()
	}
	return c, nil
}

// HotKeys returns up to n of the keys whose values were read most lately, hottest first. It is an estimate from a
// sample of the reads, and follows at most 16,384 keys.
func (c *Cache[K, V]) HotKeys(n int) []K { return c.hot.Top(n, c.clock.Now()) }

// Len returns the number of values in memory, among them expired ones that have yet to be freed.
func (c *Cache[K, V]) Len() int { return c.values.Len() }

// Ready waits until the tier answers and the gate has a complete scan. If the tier is unreachable or the last scan
// failed it returns that error; both keep trying, so it may be called again. Get never needs it.
func (c *Cache[K, V]) Ready(ctx context.Context) error {
	var err error
	if c.link != nil {
		err = c.link.Sync(ctx)
	}
	if err == nil && c.gate != nil {
		err = c.gate.ready(ctx)
	}
	if c.closing.Load() {
		return ErrClosed
	}
	return err
}

// closePatience is how long Close waits for user code that it has cancelled.
const closePatience = time.Second

// Close fails the waiting callers with ErrClosed, cancels running loaders and scans, replays deferred writes, and frees
// the cache's memory, goroutines and timers. It waits up to a second for loaders that ignore their context. Its error
// says that deferred writes were lost. Closing again returns nil; other methods return ErrClosed.
func (c *Cache[K, V]) Close() (err error) {
	if !c.closing.CompareAndSwap(false, true) {
		<-c.closed
		return nil
	}
	defer close(c.closed)
	stopped := []<-chan struct{}{c.lane.Close()}
	if c.gate != nil {
		stopped = append(stopped, c.gate.close())
	}
	c.closeShards()
	if c.link != nil {
		err = c.link.Close()
	}
	c.values.Close()
	c.absent.Close()
	c.failures.Close()
	c.clock.Close()

	stopped = append(stopped, c.log.Flushed())
	patience, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	for _, done := range stopped {
		select {
		case <-done:
		case <-patience.Done():
		}
	}
	return err
}
