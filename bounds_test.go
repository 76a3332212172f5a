package levee_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func weighing(n int64) func(int, row) int64 { return func(int, row) int64 { return n } }

func byVersion(_ int, r row) int64 { return int64(r.Version) }

func TestMaxEntriesBoundsTheCache(t *testing.T) {
	each(t, fillers, func(t *testing.T, fill filler) {
		for _, limit := range []int{1, 10, 1000} {
			c, _ := batched(t, options{MaxEntries: limit})
			require.NoError(t, fill(t.Context(), c, span(0, limit)))
			assert.Equal(t, limit, c.Len())
			require.NoError(t, fill(t.Context(), c, span(limit, 3*limit)))
			assert.Equal(t, limit, c.Len())
		}
	})
}

func TestMaxEntriesIsAHundredThousandByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{})
		require.NoError(t, fillers["Set"](t.Context(), c, span(0, 101_000)))
		assert.InDelta(t, 99_500, c.Len(), 500)
	})
}

func TestMaxWeightAndMaxEntriesBothHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{MaxWeight: 1000, MaxEntries: 50, Weigh: byVersion})
		for key := range 2000 {
			require.NoError(t, c.Set(t.Context(), key%300, row{key, 1 + key/20}))
			require.LessOrEqual(t, c.Stats().Weight, int64(1000))
			require.LessOrEqual(t, c.Len(), 50)
		}
		assert.Greater(t, c.Stats().Weight, int64(800))
	})
}

func TestValueHeavierThanTheCacheIsReturnedAndEvictsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{MaxWeight: 100, Weigh: byVersion})
		getMany(t, c, span(0, 50))
		db.write(50, 101)
		assert.Equal(t, row{50, 101}, get(t, c, 50))
		require.NoError(t, c.Set(t.Context(), 0, row{0, 101}))
		assert.Zero(t, fresh(c, 0, 50), "nor does the older value stay")
		assert.Equal(t, 49, c.Len())
	})
}

func TestNegativeWeightIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{MaxWeight: 100, Weigh: weighing(-1)})
		assert.ErrorContains(t, getErr(t, c, 1), "Weigh")
		assert.ErrorContains(t, c.Set(t.Context(), 1, row{}), "Weigh")
		assert.Zero(t, c.Len())
	})
}

func TestScanOfColdKeysDoesNotFlushTheHotOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{MaxEntries: 1000})
		hot := span(0, 500)
		for range 5 {
			getMany(t, c, hot)
		}
		getMany(t, c, span(1000, 6000))
		assert.GreaterOrEqual(t, fresh(c, hot...), 475)
	})
}

func TestExpiredEntriesAreFreedWithoutBeingRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{TTL: time.Minute, StaleIfError: time.Hour})
		getMany(t, c, span(-1000, 1000))
		advance(time.Hour)
		assert.Zero(t, c.Stats().NegativeEntries)
		assert.Equal(t, 1000, c.Len(), "still within the stale window")
		advance(time.Hour)
		assert.Zero(t, c.Len())
	})
}

func TestValueThatLeftTheCacheCanBeCollected(t *testing.T) {
	type blob = [1 << 10]byte
	type blobs = levee.Cache[int, *blob]
	each(t, map[string]func(*blobs){
		"Invalidate": func(c *blobs) { check(c.Invalidate(context.Background(), 1)) },
		"Set":        func(c *blobs) { check(c.Set(context.Background(), 1, nil)) },
		"Clear":      func(c *blobs) { check(c.Clear(context.Background())) },
		"Close":      func(c *blobs) { check(c.Close()) },
		"expiry":     func(*blobs) { advance(2 * time.Hour) },
	}, func(t *testing.T, remove func(*blobs)) {
		c := open(t, levee.Options[int, *blob]{
			Load: func(context.Context, int) (*blob, error) { return new(blob), nil },
		})
		value := weak.Make(get(t, c, 1))
		remove(c)
		advance(time.Minute)
		runtime.GC()
		assert.True(t, value.Value() == nil)
	})
}

func TestEmptyCacheIsSmallWhateverItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const caches = 50
		before := liveHeap()
		for range caches {
			single(t, options{MaxEntries: 1 << 30, ReplicaLag: time.Second})
		}
		assert.Less(t, (liveHeap()-before)/caches, int64(64<<10))
	})
}

func TestMemoryFollowsUse(t *testing.T) {
	each(t, map[string]func(*cache){
		"Clear":  func(c *cache) { check(c.Clear(context.Background())) },
		"expiry": func(*cache) { advance(2 * time.Hour) },
	}, func(t *testing.T, empty func(*cache)) {
		c, _ := single(t, options{})
		before := liveHeap()
		require.NoError(t, fillers["Set"](t.Context(), c, span(0, 60_000)))
		full := liveHeap() - before
		empty(c)
		advance(time.Minute)
		assert.Less(t, liveHeap()-before, full/5)
	})
}

func TestFailuresOfEverNewKeysTakeBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, options{MaxEntries: 100, Guard: noBreaker(),
			LoadMany: func(context.Context, []int) (map[int]row, error) { return nil, errDown }})
		before := liveHeap()
		assert.ErrorIs(t, c.Warm(t.Context(), span(0, 30_000)), errDown)
		synctest.Wait()
		assert.Less(t, liveHeap()-before, int64(512<<10))
	})
}

func TestWeightlessValuesAreBoundedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{MaxWeight: 100, Weigh: weighing(0)})
		require.NoError(t, fillers["Set"](t.Context(), c, span(0, 150_000)))
		assert.LessOrEqual(t, c.Len(), 100_000)
	})
}
