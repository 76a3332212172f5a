package proof

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// Random histories take thousands of runs to reach this, so the short form would often miss it.
func TestOvertakenKeyOfAFailedBatchIsLoadedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, err := levee.NewGuard(levee.GuardOptions{MaxLoads: 1})
		require.NoError(t, err)
		var batches [][]int
		cache, err := levee.New(levee.Options[int, int]{
			TTL: time.Hour, Guard: guard,
			LoadMany: func(_ context.Context, keys []int) (map[int]int, error) {
				time.Sleep(time.Second)
				if batches = append(batches, slices.Clone(keys)); len(batches) == 1 {
					return nil, errOrigin
				}
				return map[int]int{1: 1, 2: 2}, nil
			},
		})
		require.NoError(t, err)
		defer cache.Close()

		var earlier sync.WaitGroup
		earlier.Go(func() {
			values, err := cache.GetMany(t.Context(), []int{1, 2})
			assert.NoError(t, err)
			assert.Len(t, values, 2)
		})
		synctest.Wait()
		require.NoError(t, cache.Invalidate(t.Context(), 1))
		_, err = cache.Get(t.Context(), 1)
		require.NoError(t, err)
		earlier.Wait()
		require.ElementsMatch(t, []int{1, 2}, slices.Concat(batches[1:]...))
	})
}
