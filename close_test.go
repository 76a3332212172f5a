package levee_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// A bubble fails its test if a goroutine is left in it, so each of these also shows that Close leaves none.

// methods are the calls that return an error.
var methods = map[string]func(ctx context.Context, c *cache, key int) error{
	"Get":    func(ctx context.Context, c *cache, key int) error { _, err := c.Get(ctx, key); return err },
	"Lookup": func(ctx context.Context, c *cache, key int) error { _, err := c.Lookup(ctx, key); return err },
	"GetMany": func(ctx context.Context, c *cache, key int) error {
		return fillers["GetMany"](ctx, c, span(key, key+9))
	},
	"Warm":       func(ctx context.Context, c *cache, key int) error { return c.Warm(ctx, span(key, key+9)) },
	"SetPinned":  func(ctx context.Context, c *cache, key int) error { return c.SetPinned(ctx, []int{key}) },
	"Set":        func(ctx context.Context, c *cache, key int) error { return c.Set(ctx, key, row{key, 1}) },
	"Invalidate": func(ctx context.Context, c *cache, key int) error { return c.Invalidate(ctx, key) },
	"Clear":      func(ctx context.Context, c *cache, _ int) error { return c.Clear(ctx) },
	"Ready":      func(ctx context.Context, c *cache, _ int) error { return c.Ready(ctx) },
}

func TestCallsAfterCloseReturnErrClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Fallback: placeholder, Gate: levee.Bitmap(scanOf(1, -1), levee.GateOptions{})})
		getMany(t, c, []int{1, -1})
		require.NoError(t, c.Close())
		for name, method := range methods {
			for _, key := range []int{1, -1, 2} {
				assert.ErrorIs(t, method(t.Context(), c, key), levee.ErrClosed, name)
			}
		}
		assert.NoError(t, c.Close())
		assert.Zero(t, fresh(c, 1)+c.Len())
		assert.EqualValues(t, 2, c.Stats().Loads)
		assert.Equal(t, 2, db.count())
	})
}

func TestCloseFailsWaitersAtEveryStageAndCancelsLoaders(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{Guard: slots(2), Gate: levee.Bloom(func(ctx context.Context, _ func(int)) error {
			<-ctx.Done()
			return ctx.Err()
		}, levee.GateOptions{})})
		db.takes(time.Hour)
		var waiters []*pending[struct{}]
		call := func(name string, key int) {
			waiters = append(waiters, startDo(func() error { return methods[name](t.Context(), c, key) }))
		}
		for range 3 { // two that run, and one that waits for them
			call("Get", 1)
			require.NoError(t, c.Invalidate(t.Context(), 1))
		}
		for i, name := range []string{"Get", "GetMany", "Warm", "SetPinned", "SetPinned", "Ready"} {
			call(name, 10+10*i)
		}
		require.True(t, startDo(c.Close).done())
		for i, p := range waiters {
			require.True(t, p.done(), i)
			assert.ErrorIs(t, p.err, levee.ErrClosed, i)
		}
		assert.Equal(t, 2, db.count())
	})
}

func TestCloseWaitsASecondForUserCodeThatIgnoresIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bloom"], noRechecks, (*origin).hold)
		g.db.hold()
		waiter := startGet(t.Context(), g.cache, 1)
		first, second := startDo(g.Close), startDo(g.Close)
		assert.True(t, waiter.done())
		assert.Equal(t, time.Second, first.wait().took)
		assert.Equal(t, time.Second, second.wait().took)
		g.db.release()
		assert.Zero(t, g.Len())
	})
}

func TestCloseStopsRefreshesPinsAndRebuilds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		scans := newOrigin(t)
		c, db := batched(t, options{TTL: 100 * time.Second, Jitter: levee.Off, Gate: levee.Bloom(
			func(ctx context.Context, add func(int)) error {
				_, err := scans.load(ctx, 0)
				return errors.Join(err, scanOf(1, 2, 3)(ctx, add))
			}, levee.GateOptions{})})
		getMany(t, c, []int{1, 2})
		advance(91 * time.Second)
		pin(t, c, 3)
		getMany(t, c, []int{1, 2})
		require.NoError(t, c.Close())
		loads, scanned := db.count(), scans.count()
		advance(24 * time.Hour)
		assert.Equal(t, loads, db.count())
		assert.Equal(t, scanned, scans.count())
	})
}

// A timer that is still armed would keep the cache alive.
func TestClosedCacheCanBeCollectedThoughItsGuardLives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, db := slots(2), newOrigin(t)
		other, _ := single(t, options{Guard: g})
		c := must(levee.New(options{
			Load: db.load, TTL: time.Hour, Guard: g, Gate: levee.Bloom(scanOf(1, 2, -1), levee.GateOptions{}),
		}))
		get(t, other, 1)
		advance(time.Second)
		pin(t, c, 1, 2, -1)
		require.NoError(t, c.Close())
		closed := weak.Make(c)
		advance(time.Minute)
		liveHeap()
		assert.True(t, closed.Value() == nil)
	})
}

func TestClosingOneCacheLeavesItsGuardToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(1)
		closing, hung := single(t, options{Guard: g})
		other, _ := single(t, options{Guard: g})
		hung.hold()
		startGets(t.Context(), closing, span(0, 5))
		queued := startGet(t.Context(), other, 1)
		require.NoError(t, closing.Close())
		queued.succeeds(t)

		require.NoError(t, other.Close())
		later, _ := single(t, options{Guard: g})
		get(t, later, 1)
	})
}

func TestLoaderMayCloseItsCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		closed := make(chan error)
		db.onCall(func(context.Context, []int) error { closed <- c.Close(); return nil })
		assert.ErrorIs(t, getErr(t, c, 1), levee.ErrClosed)
		assert.NoError(t, <-closed)
	})
}

func TestCloseRacesWithEveryMethod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for round := range 100 {
			gate := levee.Bloom(scanOf(span(0, 99)...), noRechecks)
			c, _ := batched(t, options{MaxEntries: 10, Guard: slots(2), Gate: gate})
			var users sync.WaitGroup
			for name, method := range methods {
				users.Go(func() {
					for key := range 10 {
						if err := method(t.Context(), c, key); err != nil {
							assert.ErrorIs(t, err, levee.ErrClosed, name)
						}
						runtime.Gosched()
					}
				})
			}
			for range 2 {
				users.Go(func() {
					for range round % 20 {
						runtime.Gosched()
					}
					assert.NoError(t, c.Close())
					assert.ErrorIs(t, getErr(t, c, 0), levee.ErrClosed)
				})
			}
			users.Wait()
			require.Zero(t, c.Len())
		}
	})
}
