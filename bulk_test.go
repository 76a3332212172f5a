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

func TestLargeBulkRequestDoesNotShedItself(t *testing.T) {
	each(t, map[string]levee.GuardOptions{
		"one slot":                 {MaxLoads: 1},
		"default":                  {},
		"wait shorter than a load": {MaxLoads: 2, MaxWait: 100 * time.Millisecond},
		"slow rate":                {LoadsPerSecond: 2},
		"rate and few slots":       {MaxLoads: 4, LoadsPerSecond: 1, MaxWait: time.Second},
	}, func(t *testing.T, limits levee.GuardOptions) {
		for name, openWith := range loaders {
			for _, method := range []string{"GetMany", "Warm"} {
				c, db := openWith(t, options{TTL: levee.Never, MaxBatch: 5, Guard: guard(limits)})
				db.takes(3 * time.Second)
				assert.NoError(t, fillers[method](t.Context(), c, span(0, 500)), "%s with %s", method, name)
				assert.Equal(t, 500, c.Len())
				assert.Len(t, db.asked(), 500)
			}
		}
	})
}

func TestLargeGetManyLeavesRoomForOtherCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(4)})
		db.takes(100 * time.Millisecond)
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), span(0, 2000)) })
		assert.Less(t, c.Stats().Queued, 20)
		one := startGet(t.Context(), c, 5000)
		one.succeeds(t)
		assert.Less(t, one.took, time.Second)
		assert.Len(t, many.succeeds(t), 2000)
	})
}

func TestWarmOutlastsLiveTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(1)})
		db.takes(100 * time.Millisecond)
		live := startDo(func() error { _, err := c.GetMany(t.Context(), span(0, 200)); return err })
		require.NoError(t, c.Warm(t.Context(), span(1000, 1010)))
		live.succeeds(t)
		assert.Equal(t, 210, c.Len())
	})
}

func TestGetManyAsksOnceForEachMissingKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		get(t, c, 1)
		keys := []int{3, 1, -1, 2, 3, -1}
		assert.Equal(t, map[int]row{1: {1, 1}, 2: {2, 1}, 3: {3, 1}}, getMany(t, c, keys))
		assert.Equal(t, []int{3, 1, -1, 2, 3, -1}, keys, "the caller's slice")
		notFound(t, c, -1)
		assert.Empty(t, getMany(t, c, nil))
		require.Equal(t, 2, db.count())
		assert.ElementsMatch(t, []int{-1, 2, 3}, db.log()[1].keys)
	})
}

func TestGetManyReturnsWhatItHasBesideAnError(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{})
		get(t, c, 1)
		db.poison(3)
		rows, err := c.GetMany(t.Context(), []int{1, 2, 3, -1})
		assert.ErrorIs(t, err, errDown)
		assert.Equal(t, map[int]row{1: {1, 1}, 2: {2, 1}}, rows)
	})
}

func TestWarmLoadsOnlyWhatIsNotFreshAndCountsNoReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{StaleWhileRevalidate: time.Hour})
		get(t, c, 1)
		advance(time.Hour)
		get(t, c, 2)
		before := c.Stats()
		require.NoError(t, c.Warm(t.Context(), []int{1, 2, 3, -1}))
		assert.Equal(t, 3, fresh(c, 1, 2, 3))
		assert.ElementsMatch(t, []int{1, 3, -1}, db.asked()[2:])
		assert.Equal(t, before.Hits, c.Stats().Hits)
		assert.Equal(t, before.OriginAnswers, c.Stats().OriginAnswers)
	})
}

func TestKeyWhoseNestedLoadIsShedSparesTheOthers(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		inner, innerDB := single(t, options{Guard: guard(levee.GuardOptions{Cooldown: time.Hour})})
		trip(t, inner, innerDB)
		c, db := openWith(t, options{MaxBatch: 10})
		db.needs(inner, map[int]int{0: 1})
		for range 5 {
			assert.ErrorIs(t, c.Warm(t.Context(), span(0, 1000)), levee.ErrOverloaded)
		}
		assert.Equal(t, 999, c.Len())
	})
}

func TestSlowKeyDoesNotStallTheRestOfABulkRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.takes(time.Millisecond)
		db.onCall(func(ctx context.Context, keys []int) error {
			if keys[0] == 0 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		rows, err := c.GetMany(within(t, time.Second), span(0, 200))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 199, len(rows))
	})
}

func TestOneBadKeyDoesNotShedABulkRequest(t *testing.T) {
	each(t, map[string]levee.GuardOptions{
		"default": {}, "one slot": {MaxLoads: 1}, "two slots": {MaxLoads: 2},
		"slow rate": {LoadsPerSecond: 1}, "rate": {LoadsPerSecond: 5},
	}, func(t *testing.T, limits levee.GuardOptions) {
		for _, method := range []string{"GetMany", "Warm"} {
			for _, bad := range []int{0, 99, 450} {
				c, db := batched(t, options{Guard: guard(limits)})
				db.takes(time.Second)
				db.poison(bad)
				assert.ErrorIs(t, fillers[method](t.Context(), c, span(0, 1000)), errDown, "%s, key %d", method, bad)
				assert.Equal(t, 999, c.Len(), "%s, key %d", method, bad)
			}
		}
	})
}

func TestGetManyBehindAStuckOriginGivesUpAfterOneMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard(levee.GuardOptions{MaxLoads: 1, Timeout: time.Hour})
		c, db := single(t, options{Fallback: placeholder, Guard: g})
		db.hold()
		startGet(t.Context(), c, 5000)
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), span(0, 1000)) })
		assert.Len(t, many.succeeds(t), 1000)
		assert.Equal(t, 5*time.Second, many.took)
	})
}

func TestGetManyBesideSlowCallersDoesNotShedItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(8)
		other, slow := single(t, options{Guard: g})
		slow.hold()
		startGets(t.Context(), other, span(0, 7))
		c, db := single(t, options{Guard: g})
		db.takes(time.Second)
		assert.Len(t, getMany(t, c, span(0, 50)), 50)
	})
}

func TestWarmOutlastsARateSlowerThanMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{Guard: guard(levee.GuardOptions{LoadsPerSecond: 0.1})})
		assert.NoError(t, c.Warm(t.Context(), span(0, 10)))
	})
}
