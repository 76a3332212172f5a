package levee_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// write announces that the row of key is now at version.
type write func(ctx context.Context, c *cache, key, version int) error

var writes = map[string]write{
	"Invalidate": func(ctx context.Context, c *cache, key, _ int) error { return c.Invalidate(ctx, key) },
	"Clear":      func(ctx context.Context, c *cache, _, _ int) error { return c.Clear(ctx) },
	"Set": func(ctx context.Context, c *cache, key, version int) error {
		return c.Set(ctx, key, row{key, version})
	},
}

// commit changes a row and announces it.
func (w write) commit(t *testing.T, c *cache, db *origin, key, version int) {
	t.Helper()
	db.write(key, version)
	require.NoError(t, w(t.Context(), c, key, version))
}

var invalidate = writes["Invalidate"]

func TestWriteReplacesAValueAndANotFound(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		c, db := single(t, options{})
		get(t, c, 1)
		w.commit(t, c, db, 1, 2)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
		notFound(t, c, -1)
		w.commit(t, c, db, -1, 1)
		assert.Equal(t, row{-1, 1}, get(t, c, -1))
	})
}

func TestWriteHoldsThoughItsContextHasEnded(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		c, db := single(t, options{})
		get(t, c, 1)
		db.write(1, 2)
		ctx, leave := leaving(t)
		leave()
		require.NoError(t, w(ctx, c, 1, 2))
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestInvalidateTouchesOnlyItsKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		getMany(t, c, span(0, 1000))
		require.NoError(t, c.Invalidate(t.Context()))
		require.NoError(t, c.Invalidate(t.Context(), span(500, 1500)...))
		assert.Equal(t, 500, c.Len())
		assert.Equal(t, 500, fresh(c, span(0, 500)...))
		assert.Equal(t, 1000, db.count())
	})
}

func TestOvertakenLoadAnswersItsCallersAndIsNotStored(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		for _, openWith := range loaders {
			c, db := openWith(t, options{})
			db.hold()
			earlier := startGets(t.Context(), c, []int{1, 1})
			w.commit(t, c, db, 1, 2)
			db.release()
			for _, p := range earlier {
				assert.Equal(t, row{1, 1}, p.succeeds(t))
			}
			assert.Equal(t, row{1, 2}, get(t, c, 1))
		}
	})
}

func TestCallerAfterAWriteDoesNotWaitForTheOvertakenLoad(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		for _, openWith := range loaders {
			c, db := openWith(t, options{})
			db.hold()
			startGet(t.Context(), c, 1)
			db.pass()
			w.commit(t, c, db, 1, 2)
			later := startGet(t.Context(), c, 1)
			require.True(t, later.done())
			assert.Equal(t, row{1, 2}, later.value)
			db.release()
			assert.Equal(t, row{1, 2}, get(t, c, 1))
		}
	})
}

func TestOvertakenNotFoundIsNotRemembered(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		c, db := single(t, options{})
		db.hold()
		earlier := startGet(t.Context(), c, -1)
		w.commit(t, c, db, -1, 1)
		db.release()
		assert.ErrorIs(t, earlier.wait().err, levee.ErrNotFound)
		assert.Equal(t, row{-1, 1}, get(t, c, -1))
	})
}

func TestOvertakenRefreshIsNotStored(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off})
		get(t, c, 1)
		advance(95 * time.Second)
		db.hold()
		get(t, c, 1)
		require.Equal(t, 2, db.count())
		w.commit(t, c, db, 1, 2)
		db.release()
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestWriteToOneKeyOfABatchKeepsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.hold()
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), span(0, 10)) })
		invalidate.commit(t, c, db, 3, 2)
		db.release()
		assert.Len(t, many.succeeds(t), 10)
		assert.Equal(t, 9, c.Len())
		assert.Equal(t, row{3, 2}, get(t, c, 3))
	})
}

func TestWriteEndsTheStaleWindows(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		for _, o := range []options{{StaleIfError: time.Hour}, {StaleWhileRevalidate: time.Hour}} {
			c, db := single(t, o)
			get(t, c, 1)
			advance(time.Hour)
			db.failWith(errDown)
			require.True(t, lookup(t, c, 1).Stale)
			w.commit(t, c, db, 1, 2)
			value, _ := c.Get(t.Context(), 1)
			assert.NotEqual(t, row{1, 1}, value)
		}
	})
}

func TestOftenWrittenKeyRunsTwoLoadsAtMostAndStarvesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.takes(100 * time.Millisecond)
		var gets []*pending[row]
		for version := 1; version <= 1000; version++ {
			invalidate.commit(t, c, db, 1, version)
			gets = append(gets, startGet(t.Context(), c, 1))
			advance(time.Millisecond)
		}
		for i, p := range gets {
			require.Greater(t, p.succeeds(t).Version, i)
			require.LessOrEqual(t, p.took, 200*time.Millisecond)
		}
		assert.Equal(t, 2, db.mostAtOnce())
	})
}

func TestThirdLoadOfAKeySurvivesTheLossOfTheOtherTwo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{Timeout: time.Second})})
		db.hold()
		for version := 2; version <= 3; version++ {
			startGet(t.Context(), c, 1)
			invalidate.commit(t, c, db, 1, version)
		}
		db.pass()
		ctx, leave := leaving(t)
		startGet(ctx, c, 1)
		leave()
		third := startGet(t.Context(), c, 1)
		assert.Equal(t, 2, db.count())
		assert.Equal(t, row{1, 3}, third.succeeds(t))
	})
}

func TestGetAfterAWriteIsNeverOlderUnderRacingReaders(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		c, db := batched(t, options{Guard: slots(2)})
		var announced atomic.Int64
		var readers sync.WaitGroup
		const last = 300
		for range 4 {
			readers.Go(func() {
				for floor := 0; floor < last; runtime.Gosched() {
					floor = int(announced.Load())
					value, err := c.Get(t.Context(), 1)
					if !assert.NoError(t, err) || !assert.GreaterOrEqual(t, value.Version, floor) {
						return
					}
				}
			})
		}
		for version := 2; version <= last; version++ {
			w.commit(t, c, db, 1, version)
			announced.Store(int64(version))
			runtime.Gosched()
		}
		readers.Wait()
	})
}

func TestReplicaLagKeepsAnEarlyResultOnlyUntilTheLagIsUp(t *testing.T) {
	each(t, map[string]write{"Invalidate": invalidate, "Clear": writes["Clear"]}, func(t *testing.T, w write) {
		c, db := single(t, options{
			ReplicaLag: 2 * time.Millisecond, StaleWhileRevalidate: time.Hour, StaleIfError: time.Hour,
		})
		require.NoError(t, errors.Join(w(t.Context(), c, 1, 2), w(t.Context(), c, -1, 1)))
		advance(time.Millisecond)
		assert.Equal(t, row{1, 1}, get(t, c, 1), "the replica is behind")
		notFound(t, c, -1)
		assert.Equal(t, 1, fresh(c, 1))
		db.write(1, 2)
		db.write(-1, 1)
		advance(time.Millisecond)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
		assert.Equal(t, row{-1, 1}, get(t, c, -1))
		advance(time.Minute)
		assert.Equal(t, 2, fresh(c, 1, -1), "later results have a whole life")
	})
}

func TestReplicaLagSparesSetValuesAndOtherKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{ReplicaLag: time.Second})
		require.NoError(t, c.Set(t.Context(), 0, row{0, 2}))
		getMany(t, c, span(1, 100))
		advance(time.Minute)
		assert.Equal(t, 1, fresh(c, 0))
		assert.GreaterOrEqual(t, fresh(c, span(1, 100)...), 95)
	})
}

func TestReplicaLagErrsOnTheSafeSideInBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{ReplicaLag: time.Second})
		const many = 300_000
		require.NoError(t, c.Invalidate(t.Context(), span(0, many)...))
		full := liveHeap()
		require.NoError(t, c.Invalidate(t.Context(), span(many, 2*many)...))
		assert.Less(t, liveHeap()-full, int64(many), "bytes for as many writes again")
		keys := append(span(0, 500), span(2*many-500, 2*many)...)
		getMany(t, c, keys)
		advance(time.Second)
		assert.Zero(t, fresh(c, keys...))
	})
}

func TestLaggedResultHasNoStaleWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{
			ReplicaLag: 10 * time.Millisecond, StaleWhileRevalidate: time.Hour, StaleIfError: time.Hour,
		})
		// The first key's expiry sets off a sweep. The next is a second away, so the second key stays in memory.
		for _, key := range []int{0, 1} {
			require.NoError(t, c.Invalidate(t.Context(), key))
			get(t, c, key)
			advance(10 * time.Millisecond)
		}
		db.failWith(errDown)
		require.Equal(t, 1, c.Len())
		assert.ErrorIs(t, getErr(t, c, 1), errDown)
	})
}
