package levee_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// needs makes the load of each key in deps Get that key's dependency from next.
func (o *origin) needs(next *cache, deps map[int]int) {
	o.onCall(func(ctx context.Context, keys []int) error {
		for _, key := range keys {
			if dep, ok := deps[key]; ok {
				if _, err := next.Get(ctx, dep); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func TestLoaderMayGetOtherKeysWithOneSlot(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{Guard: slots(1)})
		db.needs(c, map[int]int{1: 2, 2: 3, 3: 4})
		p := startGet(t.Context(), c, 1)
		require.True(t, p.done())
		p.succeeds(t)
		assert.Equal(t, 4, c.Len())
	})
}

func TestLoaderMayGetFromACacheThatSharesTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(1)
		orders, orderDB := single(t, options{Guard: g})
		users, userDB := batched(t, options{Guard: g})
		userDB.takes(time.Millisecond)
		orderDB.onCall(func(ctx context.Context, keys []int) error {
			_, err := users.GetMany(ctx, span(keys[0]*100, keys[0]*100+250))
			return err
		})
		allSucceed(t, startGets(t.Context(), orders, span(0, 10)))
		assert.Equal(t, 1, userDB.mostAtOnce())
	})
}

func TestLoaderThatFansOutStaysWithinMaxLoads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(2)
		outer, outerDB := single(t, options{Guard: g})
		inner, innerDB := single(t, options{Guard: g})
		innerDB.takes(time.Millisecond)
		outerDB.onCall(func(ctx context.Context, keys []int) error {
			var children sync.WaitGroup
			for key := range 20 {
				children.Go(func() {
					_, err := inner.Get(ctx, keys[0]*10+key)
					assert.NoError(t, err)
				})
			}
			children.Wait()
			return nil
		})
		allSucceed(t, startGets(t.Context(), outer, span(0, 10)))
		assert.LessOrEqual(t, innerDB.mostAtOnce(), 2)
	})
}

func TestNestedGetPromotesTheQueuedLoadThatItJoins(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{Guard: slots(1)})
		db.needs(c, map[int]int{1: 2})
		db.hold()
		gets := []*pending[row]{startGet(t.Context(), c, 1), startGet(t.Context(), c, 3), startGet(t.Context(), c, 2)}
		db.release()
		require.True(t, gets[0].done())
		allSucceed(t, gets)
		assert.ElementsMatch(t, []int{1, 2, 3}, db.asked())
	})
}

func TestCycleFailsAtOnce(t *testing.T) {
	each(t, map[string]map[int]int{"a a": {1: 1}, "a b a": {1: 2, 2: 1}, "a b c b": {1: 2, 2: 3, 3: 2}},
		func(t *testing.T, deps map[int]int) {
			for _, openWith := range loaders {
				c, db := openWith(t, options{})
				db.needs(c, deps)
				p := startGet(t.Context(), c, 1)
				require.True(t, p.done())
				assert.ErrorContains(t, p.err, "cycle")
				db.onCall(nil)
				get(t, c, 1)
			}
		})
}

func TestCycleAcrossCachesFailsAtOnce(t *testing.T) {
	each(t, map[string]bool{"one guard": true, "two guards": false}, func(t *testing.T, shared bool) {
		guards := map[bool]*levee.Guard{true: slots(1), false: slots(1)}
		a, aDB := single(t, options{Guard: guards[true]})
		b, bDB := single(t, options{Guard: guards[shared]})
		aDB.needs(b, map[int]int{1: 1, 2: 2})
		bDB.needs(a, map[int]int{1: 1, 2: 3})
		p := startGet(t.Context(), a, 1)
		require.True(t, p.done())
		assert.ErrorContains(t, p.err, "cycle")

		p = startGet(t.Context(), a, 2)
		require.True(t, p.done(), "a chain that returns to its first guard is no cycle")
		p.succeeds(t)
	})
}

func TestCycleThatTwoCallersCloseEndsByTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.needs(c, map[int]int{1: 2, 2: 1})
		db.hold()
		gets := startGets(t.Context(), c, []int{1, 2})
		db.release()
		for _, p := range gets {
			assert.Error(t, p.wait().err)
			assert.LessOrEqual(t, p.took, 10*time.Second)
		}
	})
}

// A row and its parent are of one table, so batching can put both in one call, though neither needs itself.
func TestLoaderMayGetAKeyOfItsOwnBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.needs(c, map[int]int{2: 1, 3: 2})
		assert.Len(t, getMany(t, c, []int{1, 2, 3}), 3)
	})
}

func TestNestedLoadSurvivesItsAbandonedParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{MaxLoads: 1, Timeout: time.Second})})
		db.takes(600 * time.Millisecond)
		db.needs(c, map[int]int{1: 2})
		assert.ErrorIs(t, getErr(t, c, 1), context.DeadlineExceeded)
		assert.Equal(t, row{2, 1}, get(t, c, 2))
		assert.Equal(t, []int{1, 2}, db.asked())
	})
}

func TestContextKeptAfterItsLoadLendsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(1)})
		kept := make(chan context.Context, 1)
		db.onCall(func(ctx context.Context, _ []int) error { kept <- context.WithoutCancel(ctx); return nil })
		get(t, c, 1)
		db.onCall(nil)
		require.NoError(t, c.Invalidate(t.Context(), 1))
		db.takes(time.Millisecond)
		startGet(t.Context(), c, 0)
		allSucceed(t, startGets(<-kept, c, span(1, 5)))
		assert.Equal(t, 1, db.mostAtOnce())
	})
}

func TestLoaderMayWriteItsOwnCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(1)})
		db.onCall(func(ctx context.Context, _ []int) error {
			return errors.Join(c.Set(ctx, 2, row{2, 7}), c.Invalidate(ctx, 1))
		})
		assert.Equal(t, row{1, 1}, get(t, c, 1))
		assert.Zero(t, fresh(c, 1))
		assert.Equal(t, row{2, 7}, get(t, c, 2))
	})
}

func TestNestedLoadsCountTowardsLoadsPerSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{LoadsPerSecond: 10})})
		db.needs(c, map[int]int{0: 10, 1: 11, 2: 12, 3: 13, 4: 14, 10: 20, 11: 21, 12: 22})
		getMany(t, c, span(0, 10))
		assert.Equal(t, 18, db.count())
		assert.LessOrEqual(t, busiestSecond(db.log()), 10)
	})
}

// Key 2 needs 5, which needs 1. That is no cycle, though 1 and 2 share a call.
func TestBatchingMakesUpNoCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		db.needs(c, map[int]int{2: 5, 5: 1})
		db.hold()
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), []int{1, 2}) })
		one := startGet(t.Context(), c, 5)
		db.releaseOne()
		db.release()
		assert.Len(t, many.succeeds(t), 2)
		one.succeeds(t)
	})
}

func TestTreeWhoseRowsLoadTheirParentsLoadsWhole(t *testing.T) {
	each(t, map[string]int{"one slot": 1, "three": 3, "default": 0}, func(t *testing.T, maxLoads int) {
		parents := map[int]int{}
		for key := 1; key < 500; key++ {
			parents[key] = key / 2
		}
		for name, openWith := range loaders {
			c, db := openWith(t, options{MaxBatch: 10, Guard: slots(maxLoads)})
			db.takes(time.Millisecond)
			db.needs(c, parents)
			for key, p := range startGets(t.Context(), c, rand.New(rand.NewPCG(1, 2)).Perm(500)) {
				require.NoError(t, p.wait().err, "%s, Get %d", name, key)
			}
		}
	})
}

func TestCyclesInsideBatchesFailPromptlyAndSpareOtherKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{MaxBatch: 10, Guard: slots(2)})
		db.needs(c, map[int]int{1: 2, 2: 1, 5: 5, 7: 15, 15: 25, 25: 7})
		many := start(func() (map[int]row, error) { return c.GetMany(t.Context(), span(0, 30)) }).wait()
		assert.ErrorContains(t, many.err, "cycle")
		assert.Len(t, many.value, 24)
		assert.Less(t, many.took, time.Second)
		assert.Less(t, db.count(), 200)
	})
}

func TestLoadManyMayGetTheParentsOfItsKeysTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{MaxBatch: 20, Guard: slots(2)})
		db.takes(time.Millisecond)
		db.onCall(func(ctx context.Context, keys []int) error {
			var parents []int
			for _, key := range keys {
				if key > 0 {
					parents = append(parents, key/3)
				}
			}
			_, err := c.GetMany(ctx, parents)
			return err
		})
		assert.Len(t, getMany(t, c, rand.New(rand.NewPCG(1, 2)).Perm(300)), 300)
		assert.Equal(t, 300, c.Len())
		assert.Less(t, len(db.asked()), 600)
	})
}
