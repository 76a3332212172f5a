package main

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/origin"
)

const (
	capacity     = 100_000 // levee's default
	maxBatch     = 100     // levee's default
	staleWindow  = time.Minute
	retryAfter   = time.Second            // a peer's pause after a failed refresh
	gatherWindow = 100 * time.Millisecond // the longest that sturdyc holds a refresh back for a batch
)

// needs is what a scenario asks of a cache. Each peer meets it as well as its options allow.
type needs struct {
	origin origin.Config
	ttl    time.Duration
	// batches lets a peer use the query for many keys. When keys are asked for singly, only sturdyc gains by it.
	batches bool
	// stale lets a cache answer with an expired value.
	stale bool
	// tune sets the levee options that the scenario names.
	tune func(o *levee.Options[int64, origin.Row], db *origin.Origin)
}

// client is a cache in front of its own origin.
type client struct {
	db  *origin.Origin
	get func(ctx context.Context, id int64) (origin.Row, error)
	// put and has reach the cache alone, and serve to fill it and to count what it lost.
	put   func(row origin.Row) error
	has   func(id int64) bool
	close func()
	// loading ends the peers' loads when the scenario is over.
	loading context.Context
	stop    context.CancelFunc
}

func newClient(name string, n needs) (*client, error) {
	c := &client{db: origin.New(n.origin), close: func() {}}
	c.loading, c.stop = context.WithCancel(context.Background())
	var err error
	switch name {
	case caches.Levee:
		err = c.useLevee(n)
	case caches.Otter:
		err = c.useOtter(n)
	case caches.Sturdyc:
		c.useSturdyc(n)
	case caches.Theine:
		err = c.useTheine(n)
	case caches.LRU:
		err = c.useLRU(n)
	default:
		err = fmt.Errorf("no cache is named %q", name)
	}
	return c, err
}

// using builds a client for each play of a scenario, and closes it afterwards.
func using(n needs, play func(*client) (figures, error)) func(cache string) (figures, error) {
	return func(cache string) (figures, error) {
		c, err := newClient(cache, n)
		defer c.close()
		defer c.stop()
		if err != nil {
			return nil, err
		}
		return play(c)
	}
}

// load is a peer's loader. It ignores the caller's deadline, so that a load which outlasts it is still cached.
func (c *client) load(_ context.Context, id int64) (origin.Row, error) {
	return c.db.Load(c.loading, id)
}

// spread returns a random time from half the TTL to the given end, to keep keys from falling due together.
func (n needs) spread(end time.Duration) time.Duration { return n.ttl/2 + rand.N(end-n.ttl/2) }

// expiry is when a peer must stop answering with a value.
func (n needs) expiry() time.Duration {
	if n.stale {
		return n.ttl + staleWindow
	}
	return n.ttl
}

// lastRefresh is the latest start of a refresh that comfortably ends before the value expires.
func (n needs) lastRefresh() time.Duration { return min(n.ttl, n.expiry()-2*n.origin.Query) }

func (c *client) useLevee(n needs) error {
	options := levee.Options[int64, origin.Row]{Load: c.db.Load, TTL: n.ttl, Logger: slog.New(slog.DiscardHandler)}
	if n.tune != nil {
		n.tune(&options, c.db)
	}
	cache, err := levee.New(options)
	if err != nil {
		return err
	}
	c.get = cache.Get
	c.put = func(row origin.Row) error { return cache.Set(context.Background(), row.ID, row) }
	c.has = func(id int64) bool { _, ok := cache.Peek(id); return ok }
	c.close = func() { _ = cache.Close() } // it fails only with a tier
	return cache.Ready(context.Background())
}
