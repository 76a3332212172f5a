package levee_test

import (
	"context"
	"database/sql"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestConcurrentMissesShareOneLoad(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{})
		db.hold()
		gets := startGets(t.Context(), c, slices.Repeat([]int{1}, 100))
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), []int{1, 1}) })
		warm := startDo(func() error { return c.Warm(t.Context(), []int{1}) })
		db.release()
		for _, p := range gets {
			assert.Equal(t, row{1, 1}, p.succeeds(t))
		}
		assert.Equal(t, map[int]row{1: {1, 1}}, many.succeeds(t))
		warm.succeeds(t)
		assert.Equal(t, []int{1}, db.asked())
	})
}

func TestMissJoinsARunningRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off})
		get(t, c, 1)
		db.write(1, 2)
		db.hold()
		advance(99 * time.Second)
		get(t, c, 1)
		advance(2 * time.Second)
		p := startGet(t.Context(), c, 1)
		db.release()
		assert.Equal(t, row{1, 2}, p.succeeds(t))
		assert.Equal(t, 2, db.count())
	})
}

func TestValueIsVisibleBeforeGetReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		for key := range 2000 {
			get(t, c, key)
			require.Equal(t, 1, fresh(c, key))
			get(t, c, key)
		}
		assert.Equal(t, 2000, db.count())
	})
}

// ValidKey runs after the look into memory and before the flight, which is where the slow caller must stand.
func TestCallerThatPausedAfterItsMissDoesNotLoadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, key := range []int{1, -1} {
			var paused atomic.Bool
			resume := make(chan struct{})
			c, db := single(t, options{ValidKey: func(int) bool {
				if paused.CompareAndSwap(false, true) {
					<-resume
				}
				return true
			}})
			slow := startGet(t.Context(), c, key)
			want, wantErr := c.Get(t.Context(), key)
			close(resume)
			assert.Equal(t, want, slow.wait().value)
			assert.Equal(t, wantErr, slow.err)
			assert.Equal(t, 1, db.count(), "key %d", key)
		}
	})
}

// pausingContext runs a function when it is first asked for its error, which is just before a caller takes the lock.
type pausingContext struct {
	context.Context
	pause func()
}

func (c pausingContext) Err() error {
	c.pause()
	return c.Context.Err()
}

func TestCallerThatPausedAfterFindingNoNegativeEntryDoesNotLoadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		_, err := c.Get(pausingContext{t.Context(), sync.OnceFunc(func() { notFound(t, c, -1) })}, -1)
		assert.ErrorIs(t, err, levee.ErrNotFound)
		assert.Equal(t, 1, db.count())
	})
}

func TestLandingOfALoadThatItsCallerLeftWakesNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 20 { // the race detector makes a pool forget at random
			slow := open(t, options{TTL: time.Hour, Load: func(_ context.Context, key int) (row, error) {
				time.Sleep(time.Duration(key) * time.Second)
				return row{key, 1}, nil
			}})
			_, err := slow.Get(within(t, time.Millisecond), 1)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, row{2, 1}, get(t, slow, 2))
		}
	})
}

func TestWaitersGetAResultThatIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTLFor: func(int, row) time.Duration { return 0 }})
		db.hold()
		gets := startGets(t.Context(), c, slices.Repeat([]int{1}, 10))
		db.release()
		for _, p := range gets {
			assert.Equal(t, row{1, 1}, p.succeeds(t))
		}
		assert.Equal(t, 1, db.count())
		assert.Zero(t, c.Len())
	})
}

func TestFirstCallerLeavesAndTheOthersGetTheValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.takes(time.Second)
		ctx, leave := leaving(t)
		first, second := startGet(ctx, c, 1), startGet(t.Context(), c, 1)
		leave()
		require.True(t, first.done())
		assert.ErrorIs(t, first.err, context.Canceled)
		assert.Equal(t, row{1, 1}, second.succeeds(t))
		assert.Equal(t, 1, db.count())
	})
}

func TestLaterCallerJoinsTheLoadThatOthersLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.takes(time.Second)
		ctx, leave := leaving(t)
		startGets(ctx, c, []int{1, 1})
		leave()
		assert.Equal(t, row{1, 1}, get(t, c, 1))
		assert.Equal(t, 1, db.count())
	})
}

func TestLoadOutlivesItsCallersDeadlineAndIsCached(t *testing.T) {
	each(t, map[string]func(context.Context, *cache) error{
		"Get":     func(ctx context.Context, c *cache) error { _, err := c.Get(ctx, 1); return err },
		"GetMany": func(ctx context.Context, c *cache) error { _, err := c.GetMany(ctx, []int{1}); return err },
		"Warm":    func(ctx context.Context, c *cache) error { return c.Warm(ctx, []int{1}) },
	}, func(t *testing.T, read func(context.Context, *cache) error) {
		c, db := single(t, options{})
		db.takes(100 * time.Millisecond)
		p := startDo(func() error { return read(within(t, 30*time.Millisecond), c) }).wait()
		assert.ErrorIs(t, p.err, context.DeadlineExceeded)
		assert.Equal(t, 30*time.Millisecond, p.took)
		advance(70 * time.Millisecond)
		assert.Equal(t, 1, fresh(c, 1))
		assert.Equal(t, 1, db.count())
	})
}

func TestEndedContextGetsHitsAndStartsNoLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		get(t, c, 1)
		ctx, leave := leaving(t)
		leave()
		assert.Equal(t, row{1, 1}, startGet(ctx, c, 1).succeeds(t))
		assert.ErrorIs(t, startGet(ctx, c, 2).wait().err, context.Canceled)
		rows, err := c.GetMany(ctx, []int{1, 3})
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, map[int]row{1: {1, 1}}, rows)
		assert.Equal(t, []int{1}, db.asked())
	})
}

func TestLoaderCrashReachesEveryWaiterWithItsStack(t *testing.T) {
	for name, openWith := range loaders {
		t.Run(name, func(t *testing.T) {
			each(t, crashes, func(t *testing.T, crash func()) {
				c, db := openWith(t, options{Guard: slots(1)})
				db.onCall(func(context.Context, []int) error { crash(); return nil })
				db.hold()
				gets := startGets(t.Context(), c, slices.Repeat([]int{1}, 10))
				db.release()
				for _, p := range gets {
					assert.ErrorContains(t, p.wait().err, inStack)
					assert.Zero(t, p.took)
				}
				assert.Zero(t, c.SlotsInUse())
				db.onCall(nil)
				assert.Equal(t, row{1, 1}, get(t, c, 1))
			})
		})
	}
}

func TestCrashInARefreshKeepsTheValueAndTheKey(t *testing.T) {
	each(t, crashes, func(t *testing.T, crash func()) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off, Guard: slots(1)})
		get(t, c, 1)
		db.onCall(func(context.Context, []int) error { crash(); return nil })
		advance(95 * time.Second)
		get(t, c, 1)
		require.Equal(t, 2, db.count())
		assert.Equal(t, 1, fresh(c, 1))
		db.onCall(nil)
		db.write(1, 2)
		advance(5 * time.Second)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestPanicWithNotFoundIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.onCall(func(context.Context, []int) error { panic(sql.ErrNoRows) })
		err := getErr(t, c, 1)
		require.Error(t, err)
		assert.NotErrorIs(t, err, sql.ErrNoRows)
	})
}

func TestHungLoaderIsAbandonedAndItsResultDropped(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{Guard: guard(levee.GuardOptions{MaxLoads: 1, Timeout: time.Second})})
		db.hold()
		for _, p := range startGets(t.Context(), c, []int{1, 1, 1}) {
			assert.ErrorIs(t, p.wait().err, context.DeadlineExceeded)
			assert.Equal(t, time.Second, p.took)
		}
		db.pass()
		db.write(1, 2)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
		db.release()
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestLateResultIsDroppedEvenWithNoOtherValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.hold()
		require.Error(t, getErr(t, c, 1))
		db.release()
		assert.Zero(t, c.Len())
	})
}

func TestErrorIsNeitherCachedNorNotFound(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{})
		for _, cause := range []error{errDown, context.Canceled, context.DeadlineExceeded} {
			db.failWith(cause)
			err := getErr(t, c, 1)
			assert.ErrorIs(t, err, cause)
			assert.NotErrorIs(t, err, levee.ErrNotFound)
			assert.NotErrorIs(t, err, sql.ErrNoRows)
		}
		db.failWith(nil)
		assert.Equal(t, row{1, 1}, get(t, c, 1))
		assert.Equal(t, 4, db.count())
	})
}

func TestValueBesideAnErrorIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, options{Load: func(context.Context, int) (row, error) { return row{1, 1}, errDown }})
		value, err := c.Get(t.Context(), 1)
		assert.ErrorIs(t, err, errDown)
		assert.Zero(t, value)
		assert.Zero(t, c.Len())
	})
}

func TestZeroAndNilAreOrdinaryValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int32
		c := open(t, levee.Options[int, any]{LoadMany: func(_ context.Context, keys []int) (map[int]any, error) {
			loads.Add(1)
			return map[int]any{keys[0]: []any{nil, 0}[keys[0]]}, nil
		}})
		for range 2 {
			assert.Nil(t, get(t, c, 0))
			assert.Equal(t, 0, get(t, c, 1))
		}
		assert.Equal(t, map[int]any{0: nil, 1: 0}, must(c.GetMany(t.Context(), []int{0, 1})))
		assert.EqualValues(t, 2, loads.Load())
	})
}
