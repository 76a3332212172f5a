package levee_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestLoneMissWaitsForNoTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		for key := range 20 {
			db.takes(time.Second)
			p := startGet(t.Context(), c, key)
			assert.Equal(t, key+1, db.count())
			p.succeeds(t)
		}
	})
}

func TestMissesThatWaitTogetherLeaveAsBatches(t *testing.T) {
	each(t, map[string][2]int{"default": {0, 100}, "seven": {7, 7}}, func(t *testing.T, size [2]int) {
		c, db := batched(t, options{MaxBatch: size[0], Guard: slots(1)})
		db.hold()
		startGet(t.Context(), c, 5000)
		gets := startGets(t.Context(), c, span(0, 700))
		db.release()
		for key, p := range gets {
			require.Equal(t, row{key, 1}, p.succeeds(t))
		}
		for _, call := range db.log()[1:] {
			assert.Len(t, call.keys, size[1])
		}
	})
}

func TestColdStartOfSingleGetsIsAFewQueries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.takes(2 * time.Millisecond)
		allSucceed(t, startGets(t.Context(), c, span(0, 3000)))
		assert.LessOrEqual(t, db.count(), 60)
	})
}

func TestSlowCallsHoldNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.takes(2 * time.Millisecond)
		for key := range 20 {
			get(t, c, key)
		}
		db.hold()
		traffic(t, c, 100, 100*time.Millisecond)
		db.pass()
		p := startGet(t.Context(), c, 200)
		p.succeeds(t)
		assert.Less(t, p.took, 100*time.Millisecond)
	})
}

func TestKeysThatFallDueTogetherAreRefreshedInBatches(t *testing.T) {
	each(t, map[string]time.Duration{"at once": 0, "in a steady stream": 100 * time.Microsecond},
		func(t *testing.T, gap time.Duration) {
			c, db := batched(t, options{TTL: 100 * time.Second, Jitter: levee.Off})
			db.takes(2 * time.Millisecond)
			keys := span(0, 1000)
			getMany(t, c, keys)
			before := db.count()
			advance(91 * time.Second)
			for _, key := range keys {
				get(t, c, key)
				time.Sleep(gap)
			}
			advance(10 * time.Second)
			assert.Equal(t, 1000, fresh(c, keys...))
			assert.LessOrEqual(t, db.count()-before, 60)
		})
}

func TestLoadGetsLoneKeysAndLoadManyTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, many := newOrigin(t), newOrigin(t)
		c := open(t, options{Load: one.load, LoadMany: many.loadMany})
		get(t, c, 1)
		getMany(t, c, []int{2, 3})
		assert.Equal(t, []int{1}, one.asked())
		assert.ElementsMatch(t, []int{2, 3}, many.asked())
	})
}

func TestLoadManyMayReorderItsKeysAndReturnOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, options{LoadMany: func(_ context.Context, keys []int) (map[int]row, error) {
			slices.Reverse(keys)
			rows := map[int]row{99: {99, 1}}
			for _, key := range keys {
				rows[key] = row{key, 1}
			}
			clear(keys)
			return rows, nil
		}})
		assert.Equal(t, map[int]row{1: {1, 1}, 2: {2, 1}}, getMany(t, c, []int{1, 2}))
		assert.Equal(t, 2, c.Len())
	})
}

func TestNotFoundFromLoadManyHidesNoRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.onCall(func(_ context.Context, keys []int) error {
			if slices.Contains(keys, -1) {
				return fmt.Errorf("one of the rows: %w", sql.ErrNoRows)
			}
			return nil
		})
		_, _ = c.GetMany(t.Context(), []int{1, -1, 2})
		assert.Equal(t, row{1, 1}, get(t, c, 1))
		notFound(t, c, -1)
	})
}

func TestBadKeyDoesNotKeepFailingItsNeighbours(t *testing.T) {
	each(t, map[string][]int{
		"first": {0}, "middle": {57}, "last": {299}, "a few": {3, 50, 51, 170, 240},
		"one in ten": slices.DeleteFunc(span(0, 300), func(key int) bool { return key%10 != 0 }),
	}, func(t *testing.T, bad []int) {
		c, db := batched(t, options{})
		db.takes(time.Millisecond)
		db.poison(bad...)
		for range 5 {
			_, err := c.GetMany(t.Context(), span(0, 300))
			require.Error(t, err)
			advance(time.Second)
		}
		assert.Equal(t, 300-len(bad), c.Len())
	})
}

func TestKnownBadKeyStopsSpoilingBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.poison(0)
		for round := range 50 {
			rows, err := c.GetMany(t.Context(), append(span(1+round*50, 51+round*50), 0))
			require.ErrorIs(t, err, errDown)
			require.Len(t, rows, 50, "round %d", round)
		}
		assert.Less(t, db.count(), 150)
	})
}

func TestHookThatPanicsForOneKeySparesItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{TTLFor: func(key int, _ row) time.Duration {
			if key == 5 {
				crashByPanic()
			}
			return time.Hour
		}})
		rows, err := c.GetMany(t.Context(), span(0, 10))
		assert.ErrorContains(t, err, inStack)
		assert.Len(t, rows, 9)
	})
}

func TestSplittingDoesNotMultiplyAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{Guard: noBreaker()})
		db.failWith(errDown)
		_, err := c.GetMany(t.Context(), span(0, 10_000))
		assert.ErrorIs(t, err, errDown)
		assert.Less(t, db.count(), 300, "100 batches, and a budget of retries")
	})
}

func TestModerateTrafficIsBatchedThoughSlotsAreFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.takes(20 * time.Millisecond)
		for key := range 1000 {
			startGet(t.Context(), c, key)
			advance(time.Millisecond)
		}
		assert.Less(t, db.count(), 300)
	})
}

func TestKeyThatHangsItsBatchIsIsolated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.onCall(func(ctx context.Context, keys []int) error {
			if slices.Contains(keys, 7) {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		for range 8 {
			_, err := c.GetMany(t.Context(), span(0, 100))
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, 99, c.Len())
	})
}

func TestGatheringNeverShedsAMissWhileSlotsAreFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{Guard: guard(levee.GuardOptions{MaxWait: 5 * time.Millisecond})})
		db.takes(100 * time.Millisecond)
		allSucceed(t, traffic(t, c, 0, time.Second))
	})
}
