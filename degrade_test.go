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

var staleAnswer = result{Value: row{1, 1}, Source: levee.SourceMemory, Stale: true}

// expired returns a cache whose value of key 1 has just expired, and whose origin has a newer one.
func expired(t *testing.T, o options) (*cache, *origin) {
	o.TTL = time.Minute
	c, db := single(t, exact(o))
	get(t, c, 1)
	db.write(1, 2)
	advance(time.Minute)
	return c, db
}

func placeholder(_ context.Context, key int, _ error) (row, error) { return row{key, -1}, nil }

func TestStaleWhileRevalidateAnswersAtOnceAndReloadsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := expired(t, options{StaleWhileRevalidate: time.Minute})
		db.hold()
		for range 10 {
			assert.Equal(t, staleAnswer, lookup(t, c, 1))
		}
		assert.Equal(t, map[int]row{1: {1, 1}}, getMany(t, c, []int{1}))
		assert.Zero(t, fresh(c, 1))
		db.release()
		assert.Equal(t, result{Value: row{1, 2}, Source: levee.SourceMemory}, lookup(t, c, 1))
		assert.Equal(t, 2, db.count())
	})
}

func TestStaleIfErrorAnswersOnlyWhenTheLoadFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := expired(t, options{StaleIfError: time.Minute})
		assert.Equal(t, result{Value: row{1, 2}, Source: levee.SourceOrigin}, lookup(t, c, 1))

		c, db := expired(t, options{StaleIfError: time.Minute, Fallback: placeholder})
		db.failWith(errDown)
		assert.Equal(t, staleAnswer, lookup(t, c, 1))
		assert.Equal(t, map[int]row{1: {1, 1}, 2: {2, -1}}, getMany(t, c, []int{1, 2}))
	})
}

var staleWindows = map[string]options{
	"StaleIfError":         {StaleIfError: time.Minute},
	"StaleWhileRevalidate": {StaleWhileRevalidate: time.Minute},
	"both":                 {StaleIfError: time.Minute, StaleWhileRevalidate: time.Second},
}

func TestStaleWindowEndsThoughTheLoaderKeepsFailing(t *testing.T) {
	each(t, staleWindows, func(t *testing.T, o options) {
		o.Guard = noBreaker()
		c, db := expired(t, o)
		db.failWith(errDown)
		for range 60 {
			require.Equal(t, staleAnswer, lookup(t, c, 1))
			advance(time.Second)
		}
		assert.ErrorIs(t, getErr(t, c, 1), errDown)
	})
}

func TestStaleEntryIsRetriedAFewTimesAndRecovers(t *testing.T) {
	each(t, staleWindows, func(t *testing.T, o options) {
		o.Guard = noBreaker()
		c, db := expired(t, o)
		db.failWith(errDown)
		for range 1000 {
			get(t, c, 1)
			advance(10 * time.Millisecond)
		}
		assert.InDelta(t, 8, db.count()-1, 6, "retries")
		db.failWith(nil)
		advance(30 * time.Second)
		get(t, c, 1)
		synctest.Wait()
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestStaleWindowThatEndsDuringTheLoadGivesTheError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := expired(t, options{StaleIfError: time.Second, SoftTimeout: 2 * time.Second})
		db.takes(3 * time.Second)
		db.failWith(errDown)
		assert.ErrorIs(t, getErr(t, c, 1), errDown)
	})
}

func TestStaleWhileRevalidateEndsBeforeALongerStaleIfError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := expired(t, options{StaleWhileRevalidate: time.Second, StaleIfError: time.Hour})
		advance(time.Second)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestDeletedRowIsNotServedStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := expired(t, options{StaleIfError: time.Hour, NotFoundTTL: levee.Off})
		db.write(1, 0)
		notFound(t, c, 1)
		db.failWith(errDown)
		assert.ErrorIs(t, getErr(t, c, 1), errDown)
	})
}

func TestSoftTimeoutAnswersStaleAndLetsTheLoadFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := expired(t, options{StaleIfError: time.Hour, SoftTimeout: 50 * time.Millisecond})
		db.takes(time.Second)
		one := start(func() (result, error) { return c.Lookup(t.Context(), 1) })
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), []int{1}) })
		cold := startGet(t.Context(), c, 2)
		assert.Equal(t, staleAnswer, one.succeeds(t))
		assert.Equal(t, map[int]row{1: {1, 1}}, many.succeeds(t))
		assert.Equal(t, 50*time.Millisecond, one.took)
		assert.Equal(t, 50*time.Millisecond, many.took)
		assert.Equal(t, row{2, 1}, cold.succeeds(t), "with no stale value the caller waits")
		synctest.Wait()
		assert.Equal(t, result{Value: row{1, 2}, Source: levee.SourceMemory}, lookup(t, c, 1))
	})
}

func TestSoftTimeoutBoundsAWholeGetMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{StaleIfError: time.Hour, SoftTimeout: 50 * time.Millisecond, Guard: slots(2)})
		getMany(t, c, span(0, 500))
		advance(time.Hour)
		db.takes(time.Second)
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), span(0, 500)) })
		assert.Len(t, many.succeeds(t), 500)
		assert.Equal(t, 50*time.Millisecond, many.took)
	})
}

func TestShedLoadIsAnsweredStaleOrByFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := expired(t, options{
			StaleIfError: time.Hour, Fallback: placeholder,
			Guard: guard(levee.GuardOptions{MaxLoads: 1, MaxWait: time.Second}),
		})
		db.hold()
		startGet(t.Context(), c, 0)
		assert.Equal(t, staleAnswer, lookup(t, c, 1))
		assert.Equal(t, result{Value: row{2, -1}, Source: levee.SourceFallback}, lookup(t, c, 2))
	})
}

func TestFallbackGetsTheCallersContextAndTheCauseAndIsNotCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Fallback: func(ctx context.Context, key int, cause error) (row, error) {
			assert.Equal(t, "a", ctx.Value(tenant))
			assert.ErrorIs(t, cause, errDown)
			return placeholder(ctx, key, cause)
		}})
		db.failWith(errDown)
		assert.Equal(t, row{1, -1}, startGet(request(t, "a"), c, 1).succeeds(t))
		assert.Zero(t, c.Len())
		db.failWith(nil)
		assert.Equal(t, row{1, 1}, get(t, c, 1))
	})
}

func TestFallbackIsNotForNotFoundCancellationWarmOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Fallback: placeholder})
		notFound(t, c, -1)
		db.failWith(errDown)
		assert.ErrorIs(t, c.Warm(t.Context(), []int{1}), errDown)
		db.takes(time.Second)
		assert.ErrorIs(t, startGet(within(t, time.Millisecond), c, 2).wait().err, context.DeadlineExceeded)
		waiter := startGet(t.Context(), c, 3)
		require.NoError(t, c.Close())
		assert.ErrorIs(t, waiter.wait().err, levee.ErrClosed)
	})
}

func TestFallbackMayFailOrPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errOwn := errors.New("no default either")
		c, db := single(t, options{Fallback: func(_ context.Context, key int, _ error) (row, error) {
			if key == 2 {
				crashByPanic()
			}
			return row{key, -1}, errOwn
		}})
		db.failWith(errDown)
		r, err := c.Lookup(t.Context(), 1)
		assert.ErrorIs(t, err, errOwn)
		assert.Zero(t, r)
		assert.ErrorContains(t, getErr(t, c, 2), inStack)
	})
}

func TestGetManyPastItsSoftTimeoutDoesNotCrowdOutCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{StaleIfError: time.Hour, SoftTimeout: 50 * time.Millisecond, Guard: slots(4)})
		getMany(t, c, span(0, 1000))
		advance(time.Hour)
		db.takes(100 * time.Millisecond)
		getMany(t, c, span(0, 1000))
		cold := startGet(t.Context(), c, 5000)
		cold.succeeds(t)
		assert.Less(t, cold.took, time.Second)
	})
}

func TestCallerLeavesASlowFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Fallback: func(context.Context, int, error) (row, error) {
			<-t.Context().Done()
			return row{}, nil
		}})
		db.failWith(errDown)
		p := start(func() (map[int]row, error) { return c.GetMany(within(t, time.Second), []int{1, 2}) }).wait()
		assert.ErrorIs(t, p.err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, p.took)
	})
}
