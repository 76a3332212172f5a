package main

import (
	"context"
	"strconv"
	"time"

	"github.com/Yiling-J/theine-go"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/maypok86/otter/v2"
	"github.com/viccon/sturdyc"
	"golang.org/x/sync/singleflight"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/origin"
)

// pausingRefresh keeps otter from retrying a failed refresh at the very next read.
type pausingRefresh struct {
	otter.RefreshCalculator[int64, origin.Row]
}

func (pausingRefresh) RefreshAfterReloadFailure(otter.Entry[int64, origin.Row], error) time.Duration {
	return retryAfter
}

func (c *client) useOtter(n needs) error {
	cache, err := otter.New(&otter.Options[int64, origin.Row]{
		MaximumSize:      capacity,
		ExpiryCalculator: otter.ExpiryWriting[int64, origin.Row](n.expiry()),
		RefreshCalculator: pausingRefresh{otter.RefreshWritingFunc(func(otter.Entry[int64, origin.Row]) time.Duration {
			return n.spread(n.lastRefresh())
		})},
		Logger: &otter.NoopLogger{},
	})
	if err != nil {
		return err
	}
	loader := otter.LoaderFunc[int64, origin.Row](c.load)
	c.get = func(ctx context.Context, id int64) (origin.Row, error) { return cache.Get(ctx, id, loader) }
	c.put = func(row origin.Row) error { cache.Set(row.ID, row); return nil }
	c.has = func(id int64) bool { _, ok := cache.GetEntryQuietly(id); return ok }
	c.close = func() { cache.StopAllGoroutines() }
	return nil
}

func (c *client) useSturdyc(n needs) {
	const shards, evictPercent = 16, 10
	lastRefresh := n.lastRefresh()
	if n.batches && !n.stale {
		// Only refreshes leave in batches, so as few keys as possible should expire unrefreshed.
		lastRefresh = n.ttl * 55 / 100
	}
	options := []sturdyc.Option{
		sturdyc.WithNoContinuousEvictions(), // nothing can stop that goroutine
		sturdyc.WithEarlyRefreshes(n.ttl/2, lastRefresh, n.expiry(), retryAfter),
	}
	if n.batches {
		options = append(options, sturdyc.WithRefreshCoalescing(maxBatch, gatherWindow))
	}
	// It evicts a tenth of a shard when that shard is full, so it gets room for uneven shards.
	cache := sturdyc.New[origin.Row](caches.Roomy(capacity), shards, n.expiry(), evictPercent, options...)
	key := func(id string) string { return "row-ID-" + id } // the form of its BatchKeyFn
	c.get = func(ctx context.Context, id int64) (origin.Row, error) {
		fetch := func(ctx context.Context) (origin.Row, error) { return c.load(ctx, id) }
		return cache.GetOrFetch(ctx, key(text(id)), fetch)
	}
	c.put = func(row origin.Row) error { cache.Set(key(text(row.ID)), row); return nil }
	c.has = func(id int64) bool { _, ok := cache.Get(key(text(id))); return ok }
	if n.batches {
		c.get = func(ctx context.Context, id int64) (origin.Row, error) {
			rows, err := cache.GetOrFetchBatch(ctx, []string{text(id)}, key, c.loadTexts)
			return rows[text(id)], err
		}
	}
}

func text(id int64) string { return strconv.FormatInt(id, 10) }

func (c *client) loadTexts(_ context.Context, texts []string) (_ map[string]origin.Row, err error) {
	ids := make([]int64, len(texts))
	for i, text := range texts {
		if ids[i], err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, err
		}
	}
	rows, err := c.db.LoadMany(c.loading, ids)
	byText := make(map[string]origin.Row, len(rows))
	for id, row := range rows {
		byText[text(id)] = row
	}
	return byText, err
}

func (c *client) useTheine(n needs) error {
	type peeking struct{} // a loading cache has no other way to look without loading
	cache, err := theine.NewBuilder[int64, origin.Row](capacity).BuildWithLoader(
		func(ctx context.Context, id int64) (theine.Loaded[origin.Row], error) {
			if ctx.Value(peeking{}) != nil {
				return theine.Loaded[origin.Row]{}, levee.ErrNotFound
			}
			row, err := c.load(ctx, id)
			return theine.Loaded[origin.Row]{Value: row, Cost: 1, TTL: n.spread(n.ttl)}, err
		})
	if err != nil {
		return err
	}
	c.get, c.close = cache.Get, cache.Close
	c.put = func(row origin.Row) error { cache.SetWithTTL(row.ID, row, 1, n.spread(n.ttl)); return nil }
	c.has = func(id int64) bool {
		_, err := cache.Get(context.WithValue(context.Background(), peeking{}, true), id)
		return err == nil
	}
	return nil
}

// useLRU is cache-aside written with care: jitter, a second look inside the flight, and callers that can leave.
func (c *client) useLRU(n needs) error {
	type entry struct {
		row     origin.Row
		expires time.Time
	}
	cache, err := lru.New[int64, entry](capacity)
	if err != nil {
		return err
	}
	fresh := func(id int64) (origin.Row, bool) {
		e, ok := cache.Get(id)
		return e.row, ok && time.Now().Before(e.expires)
	}
	c.put = func(row origin.Row) error { cache.Add(row.ID, entry{row, time.Now().Add(n.spread(n.ttl))}); return nil }
	c.has = func(id int64) bool { _, ok := fresh(id); return ok }
	var flights singleflight.Group
	c.get = func(ctx context.Context, id int64) (origin.Row, error) {
		if row, ok := fresh(id); ok {
			return row, nil
		}
		flight := flights.DoChan(text(id), func() (any, error) {
			if row, ok := fresh(id); ok {
				return row, nil
			}
			row, err := c.load(ctx, id)
			if err == nil {
				err = c.put(row)
			}
			return row, err
		})
		select {
		case result := <-flight:
			return result.Val.(origin.Row), result.Err
		case <-ctx.Done():
			return origin.Row{}, ctx.Err()
		}
	}
	return nil
}
