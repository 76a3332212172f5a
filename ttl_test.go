package levee_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// fillers are the ways in which entries get into a cache.
var fillers = map[string]func(ctx context.Context, c *cache, keys []int) error{
	"Get": func(ctx context.Context, c *cache, keys []int) (err error) {
		for _, key := range keys {
			_, failure := c.Get(ctx, key)
			err = errors.Join(err, failure)
		}
		return err
	},
	"GetMany": func(ctx context.Context, c *cache, keys []int) error { _, err := c.GetMany(ctx, keys); return err },
	"Warm":    func(ctx context.Context, c *cache, keys []int) error { return c.Warm(ctx, keys) },
	"Set": func(ctx context.Context, c *cache, keys []int) (err error) {
		for _, key := range keys {
			err = errors.Join(err, c.Set(ctx, key, row{key, 1}))
		}
		return err
	},
}

type filler = func(context.Context, *cache, []int) error

func TestTTLCountsFromTheStartOfTheLoaderCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, exact(options{TTL: 10 * time.Second, Guard: slots(1)}))
		db.takes(3 * time.Second)
		startGet(t.Context(), c, 0)
		get(t, c, 1) // queued for 3 s, then loading for 3 s
		advance(7*time.Second - 1)
		assert.Equal(t, 1, fresh(c, 1))
		advance(1)
		assert.Zero(t, fresh(c, 1))
		db.write(1, 2)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestLoadSlowerThanTheTTLAnswersAndIsNotServedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: time.Second})
		db.takes(2 * time.Second)
		get(t, c, 1)
		db.write(1, 2)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestExpiryIsExactInABusyCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, ttl := range []time.Duration{time.Millisecond, time.Second, 1001 * time.Millisecond, time.Hour} {
			c, db := single(t, exact(options{TTL: ttl, StaleIfError: time.Hour})) // so that no sweep removes it
			get(t, c, 1)
			db.write(1, 2)
			for _, step := range []time.Duration{ttl - 1, 1} {
				for range 5000 {
					require.Equal(t, 1, must(c.Get(t.Context(), 1)).Version)
				}
				time.Sleep(step)
			}
			assert.Equal(t, row{1, 2}, get(t, c, 1), "TTL %v", ttl)
		}
	})
}

func TestJitterSpreadsEveryLifetimeEvenly(t *testing.T) {
	each(t, fillers, func(t *testing.T, fill filler) {
		keys := span(0, 2000)
		for _, tc := range []struct {
			o        options
			shortest time.Duration
		}{
			{options{TTL: 100 * time.Second}, 80 * time.Second},
			{options{TTL: 100 * time.Second, Jitter: 0.6}, 40 * time.Second},
			{options{TTLFor: func(int, row) time.Duration { return 100 * time.Second }}, 80 * time.Second},
		} {
			c, _ := batched(t, tc.o)
			require.NoError(t, fill(t.Context(), c, keys))
			advance(tc.shortest - 1)
			assert.Equal(t, 2000, fresh(c, keys...))
			advance(1)
			for quarter := 3; quarter >= 0; quarter-- {
				advance((100*time.Second - tc.shortest) / 4)
				assert.InDelta(t, 500*quarter, fresh(c, keys...), 150)
			}
			assert.Zero(t, fresh(c, keys...))
		}
	})
}

func TestNeverMeansNoExpiryAndNoRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: levee.Never, StaleIfError: levee.Never, StaleWhileRevalidate: levee.Never})
		get(t, c, 1)
		advance(100 * 365 * 24 * time.Hour)
		assert.Equal(t, result{Value: row{1, 1}, Source: levee.SourceMemory}, lookup(t, c, 1))
		assert.Equal(t, 1, db.count())
	})
}

func TestTTLForReplacesTheTTL(t *testing.T) {
	each(t, fillers, func(t *testing.T, fill filler) {
		lives := []time.Duration{-1, 0, time.Second, time.Hour, levee.Never}
		lifeOf := func(_ int, r row) time.Duration { return lives[r.ID] }
		c, _ := batched(t, exact(options{TTL: time.Minute, TTLFor: lifeOf}))
		require.NoError(t, fill(t.Context(), c, span(0, 5)))
		assert.Equal(t, 3, c.Len())
		for i, step := range []time.Duration{0, time.Second, time.Hour} {
			advance(step)
			assert.Equal(t, 3-i, fresh(c, span(0, 5)...))
		}
	})
}

func TestUncacheableValueRemovesTheOlderOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Jitter: levee.Off, TTLFor: func(_ int, r row) time.Duration {
			return time.Duration(2-r.Version) * 100 * time.Second
		}})
		getMany(t, c, []int{1, 2})
		require.NoError(t, c.Set(t.Context(), 1, row{1, 2}))
		db.write(2, 2)
		advance(95 * time.Second)
		get(t, c, 2)
		synctest.Wait()
		assert.Zero(t, fresh(c, 1, 2))
	})
}
