package levee_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func pin(t *testing.T, c *cache, keys ...int) {
	t.Helper()
	require.NoError(t, c.SetPinned(t.Context(), keys))
}

func TestPinnedKeysAreLoadedAndNotEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{MaxEntries: 100})
		getMany(t, c, span(0, 25))
		pin(t, c, span(0, 50)...)
		for range 20 {
			getMany(t, c, span(1000, 1100))
		}
		assert.Equal(t, 50, fresh(c, span(0, 50)...))
		assert.Equal(t, 100, c.Len())
	})
}

func TestPinnedKeysStayFreshWithoutBeingRead(t *testing.T) {
	each(t, map[string]options{"default": {}, "RefreshAhead Off": exact(options{})}, func(t *testing.T, o options) {
		for _, openWith := range loaders {
			o.TTL = 10 * time.Second
			c, db := openWith(t, o)
			db.takes(50 * time.Millisecond)
			keys := span(0, 40)
			getMany(t, c, keys[:20])
			pin(t, c, keys...)
			for range 1000 {
				advance(100 * time.Millisecond)
				require.Equal(t, 40, fresh(c, keys...))
			}
			assert.Less(t, len(db.asked()), 40*16)
		}
	})
}

func TestPinnedKeyIsReloadedAfterAWrite(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		c, db := single(t, options{TTL: levee.Never})
		pin(t, c, 1, -1)
		for _, key := range []int{1, -1} {
			w.commit(t, c, db, key, 2)
			advance(time.Second)
			value, _ := c.Peek(key)
			assert.Equal(t, row{key, 2}, value)
		}
	})
}

func TestPinDoesNotExtendALifeAndRecoversFromAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: time.Minute})
		pin(t, c, 1)
		db.failWith(errDown)
		assert.ErrorIs(t, c.SetPinned(t.Context(), []int{1, 2}), errDown)
		advance(time.Minute)
		assert.Zero(t, fresh(c, 1, 2))
		assert.Less(t, db.count(), 50, "retries back off")
		db.failWith(nil)
		advance(10 * time.Second)
		assert.Equal(t, 2, fresh(c, 1, 2))
	})
}

func TestSetPinnedReplacesTheSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: time.Minute})
		pin(t, c, 1, 2, 2)
		pin(t, c, 2, 3)
		assert.Equal(t, 3, db.count())
		advance(time.Hour)
		assert.Zero(t, fresh(c, 1))
		assert.Equal(t, 2, fresh(c, 2, 3))
		pin(t, c)
		advance(time.Hour)
		assert.Zero(t, c.Len())
	})
}

func TestPinnedSetBeyondHalfTheCapacityIsRefused(t *testing.T) {
	each(t, map[string]options{"MaxEntries": {MaxEntries: 10}, "MaxWeight": {MaxWeight: 100, Weigh: weighing(10)}},
		func(t *testing.T, o options) {
			c, _ := single(t, o)
			pin(t, c, span(0, 5)...)
			assert.ErrorContains(t, c.SetPinned(t.Context(), span(10, 16)), caseName(t))
			advance(3 * time.Hour)
			assert.Equal(t, 5, fresh(c, span(0, 5)...), "the earlier set stays")
			assert.Zero(t, fresh(c, span(10, 16)...))
		})
}

func TestPinThatCannotBeKeptDoesNotHammerTheOrigin(t *testing.T) {
	each(t, map[string]options{
		"not cached":       {TTLFor: func(int, row) time.Duration { return 0 }},
		"absence not kept": {NotFoundTTL: levee.Off},
		"absent":           {},
	}, func(t *testing.T, o options) {
		c, db := single(t, o)
		pin(t, c, 1, -1)
		advance(time.Minute)
		assert.LessOrEqual(t, db.count(), 2*61)
	})
}

func TestSetPinnedReturnsWithItsContextAndStillPins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(1)})
		db.takes(time.Second)
		first := startDo(func() error { return c.SetPinned(within(t, 100*time.Millisecond), span(0, 3)) })
		assert.ErrorIs(t, c.SetPinned(within(t, time.Millisecond), []int{9}), context.DeadlineExceeded)
		assert.ErrorIs(t, first.wait().err, context.DeadlineExceeded)
		advance(time.Minute)
		assert.Equal(t, 3, fresh(c, span(0, 10)...))
	})
}

func TestPinningTheHotKeysKeepsThemFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{TTL: time.Minute})
		zipf(t, c, 0, 3000)
		pin(t, c, c.HotKeys(20)...)
		advance(time.Hour)
		assert.Equal(t, 5, fresh(c, span(0, 5)...))
		assert.Equal(t, 20, c.Len())
	})
}

func TestPinnedSetThatIsTooHeavyIsRefusedEarlyAndCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{MaxWeight: 1000, Weigh: weighing(10), Guard: slots(1)})
		require.NoError(t, c.SetPinned(t.Context(), span(0, 10)))
		var heaviest int64
		db.onCall(func(context.Context, []int) error { heaviest = max(heaviest, c.Stats().Weight); return nil })
		assert.ErrorContains(t, c.SetPinned(t.Context(), span(100, 5100)), "MaxWeight")
		assert.LessOrEqual(t, heaviest, int64(1000))
		assert.Less(t, db.count(), 500)
		assert.Equal(t, 10, fresh(c, span(0, 10)...), "the earlier set stays")
	})
}

func TestPinnedValuesThatGrowStayWithinMaxWeight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{MaxWeight: 1000, Weigh: func(_ int, r row) int64 { return int64(r.Version) }})
		require.NoError(t, c.SetPinned(t.Context(), span(0, 100)))
		for key := range 100 {
			require.NoError(t, c.Set(t.Context(), key, row{key, 100}))
		}
		assert.LessOrEqual(t, c.Stats().Weight, int64(1000))
	})
}
