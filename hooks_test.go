package levee_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

type contextKey string

const tenant, trace = contextKey("tenant"), contextKey("trace")

// request returns a context with a tenant, which must stay out of loads, and a trace, which copyTrace lets in.
func request(t *testing.T, name string) context.Context {
	return context.WithValue(context.WithValue(t.Context(), tenant, name), trace, name)
}

func copyTrace(load, caller context.Context) context.Context {
	return context.WithValue(load, trace, caller.Value(trace))
}

func TestLoaderContextHasTheGuardsTimeoutAndNoCallerValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{Timeout: 3 * time.Second})})
		db.onCall(func(ctx context.Context, _ []int) error {
			assert.Nil(t, ctx.Value(tenant))
			deadline, _ := ctx.Deadline()
			assert.Equal(t, 3*time.Second, time.Until(deadline))
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			<-child.Done()
			assert.Zero(t, time.Until(deadline))
			assert.ErrorIs(t, context.Cause(child), context.DeadlineExceeded)
			return ctx.Err()
		})
		assert.ErrorIs(t, startGet(request(t, "a"), c, 1).wait().err, context.DeadlineExceeded)
		assert.Equal(t, 1, db.count())
	})
}

// database/sql holds a connection until the context of an unclosed Rows ends.
func TestLoaderContextEndsWhenTheLoaderReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		contexts := make(chan context.Context, 2)
		db.onCall(func(ctx context.Context, _ []int) error { contexts <- ctx; return ctx.Err() })
		get(t, c, 1)
		get(t, c, 2)
		synctest.Wait()
		for range 2 {
			ctx := <-contexts
			require.Error(t, ctx.Err())
			<-ctx.Done()
		}
	})
}

func TestLoadContextCopiesChosenValuesForOneRequestOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{LoadContext: copyTrace, Guard: slots(1)})
		var traces []any
		db.onCall(func(ctx context.Context, _ []int) error {
			assert.Nil(t, ctx.Value(tenant))
			traces = append(traces, ctx.Value(trace))
			return nil
		})
		db.hold()
		gets := []*pending[row]{
			startGet(request(t, "alone"), c, 1), startGet(request(t, "b"), c, 2), startGet(request(t, "c"), c, 3),
		}
		db.release()
		allSucceed(t, gets)
		must(c.GetMany(request(t, "many"), []int{4, 5}))
		assert.Equal(t, []any{"alone", nil, "many"}, traces)
	})
}

func TestLoadContextCannotTieALoadToItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{LoadContext: func(_, caller context.Context) context.Context { return caller }})
		db.takes(time.Second)
		ctx, leave := leaving(t)
		startGet(ctx, c, 1)
		second := startGet(t.Context(), c, 1)
		leave()
		second.succeeds(t)
	})
}

// hooked gives, for each hook, options in which it calls run.
var hooked = map[string]func(run func()) options{
	"LoadContext": func(run func()) options {
		return options{LoadContext: func(load, _ context.Context) context.Context { run(); return load }}
	},
	"TTLFor": func(run func()) options {
		return options{TTLFor: func(int, row) time.Duration { run(); return time.Hour }}
	},
	"Weigh": func(run func()) options {
		return options{MaxWeight: 1000, Weigh: func(int, row) int64 { run(); return 1 }}
	},
	"ValidKey": func(run func()) options { return options{ValidKey: func(int) bool { run(); return true }} },
	"Clone":    func(run func()) options { return options{Clone: func(r row) row { run(); return r }} },
}

// once returns a function that calls fn the first time. Unlike sync.Once it lets other calls by meanwhile.
func once(fn func()) func() {
	var called atomic.Bool
	return func() {
		if called.CompareAndSwap(false, true) {
			fn()
		}
	}
}

func TestHookPanicBecomesAnError(t *testing.T) {
	each(t, hooked, func(t *testing.T, with func(func()) options) {
		c, _ := single(t, with(once(crashByPanic)))
		assert.ErrorContains(t, getErr(t, c, 1), inStack)
		assert.Equal(t, row{1, 1}, get(t, c, 1))

		c, _ = batched(t, with(once(crashByPanic)))
		rows, err := c.GetMany(t.Context(), []int{1})
		assert.ErrorContains(t, err, inStack)
		assert.Empty(t, rows)
	})
}

// A hook that runs on the caller's goroutine takes that goroutine with it. Any other gives the caller an error.
func TestHookGoexitLeavesTheCacheIntact(t *testing.T) {
	each(t, hooked, func(t *testing.T, with func(func()) options) {
		for _, use := range []func(*cache) error{
			func(c *cache) error { return getErr(t, c, 1) },
			func(c *cache) error { _, err := c.GetMany(t.Context(), span(0, 10)); return err },
			func(c *cache) error { return c.Set(t.Context(), 1, row{1, 1}) },
		} {
			c, _ := batched(t, with(once(crashByGoexit)))
			p := startDo(func() error { return use(c) })
			require.True(t, p.done())
			if p.err != nil {
				assert.ErrorContains(t, p.err, inStack)
			}
			startGet(t.Context(), c, 99).wait() // spends the crash if Set did not
			assert.Len(t, getMany(t, c, span(0, 10)), 10)
		}
	})
}

func TestNoHookRunsUnderALock(t *testing.T) {
	each(t, hooked, func(t *testing.T, with func(func()) options) {
		for _, use := range []func(*cache){
			func(c *cache) { get(t, c, 1) },
			func(c *cache) { check(c.Set(t.Context(), 1, row{1, 1})); get(t, c, 1) },
		} {
			var c *cache
			var ran atomic.Bool
			c, _ = single(t, with(once(func() {
				ran.Store(true)
				assert.NoError(t, errors.Join(c.Invalidate(t.Context(), 1), c.Clear(t.Context())))
				assert.NoError(t, c.Set(t.Context(), 1, row{1, 1}))
				assert.Equal(t, 1, c.Stats().Entries)
			})))
			use(c)
			get(t, c, 2)
			assert.True(t, ran.Load())
		}
	})
}

func TestSetWhoseHookPanicsStillInvalidates(t *testing.T) {
	each(t, map[string]string{"TTLFor": "TTLFor", "Weigh": "Weigh", "Clone": "Clone"}, func(t *testing.T, hook string) {
		var broken atomic.Bool
		c, db := single(t, hooked[hook](func() {
			if broken.Swap(false) {
				crashByPanic()
			}
		}))
		get(t, c, 1)
		db.write(1, 2)
		broken.Store(true)
		assert.ErrorContains(t, c.Set(t.Context(), 1, row{1, 2}), inStack)
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestCloneGivesEachCallerItsOwnCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := newOrigin(t)
		c := open(t, levee.Options[int, []int]{
			Load: func(ctx context.Context, key int) ([]int, error) {
				_, err := db.load(ctx, key)
				return []int{7}, err
			},
			Clone:        slices.Clone[[]int],
			StaleIfError: time.Hour,
		})
		spoil := func(value []int) {
			assert.Equal(t, []int{7}, value)
			value[0] = 0
		}
		db.hold()
		missed := start(func() ([]int, error) { return c.Get(t.Context(), 1) })
		joined := start(func() ([]int, error) { return c.Get(t.Context(), 1) })
		many := start(func() (map[int][]int, error) { return c.GetMany(t.Context(), []int{1}) })
		db.release()
		spoil(missed.succeeds(t))
		spoil(joined.succeeds(t))
		spoil(many.succeeds(t)[1])
		given := []int{7}
		require.NoError(t, c.Set(t.Context(), 2, given))
		spoil(given)
		for _, key := range []int{1, 2, 1, 2} {
			peeked, _ := c.Peek(key)
			spoil(peeked)
			spoil(get(t, c, key))
			spoil(must(c.Lookup(t.Context(), key)).Value)
			spoil(must(c.GetMany(t.Context(), []int{key}))[key])
		}
		db.failWith(errDown)
		advance(time.Hour)
		spoil(get(t, c, 1))
		spoil(get(t, c, 1))
	})
}

func TestValuesAreSharedWithoutClone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, levee.Options[int, *row]{Load: func(context.Context, int) (*row, error) { return &row{}, nil }})
		assert.Same(t, get(t, c, 1), get(t, c, 1))
	})
}

func TestLoaderContextPrintsLikeAnyOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.onCall(func(ctx context.Context, _ []int) error {
			assert.Implements(t, (*fmt.Stringer)(nil), ctx, "a mock prints its arguments, and would race on the fields")
			return nil
		})
		get(t, c, 1)
	})
}
