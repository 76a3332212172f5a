package caches_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/workload"
)

func TestEveryCacheReadsThrough(t *testing.T) {
	for _, name := range []string{
		caches.Levee, caches.Otter, caches.OtterCoarse, caches.Theine, caches.Ristretto, caches.Sturdyc, caches.LRU,
		caches.Map,
	} {
		t.Run(name, func(t *testing.T) {
			var loads atomic.Int64
			cache, err := caches.New(name, caches.Config[int64, int64]{
				Capacity: 1000,
				Load:     func(_ context.Context, key int64) (int64, error) { loads.Add(1); return -key, nil },
			})
			require.NoError(t, err)
			defer cache.Close()
			expect := func(value, loadsSoFar int64) {
				t.Helper()
				got, err := cache.Get(7)
				require.NoError(t, err)
				assert.Equal(t, value, got)
				assert.Equal(t, loadsSoFar, loads.Load())
				cache.Settle()
			}
			expect(-7, 1)
			expect(-7, 1)
			if cache.Set != nil {
				require.NoError(t, cache.Set(7, 1))
				expect(1, 1)
				require.NoError(t, cache.Invalidate(7))
				expect(-7, 2)
			}
		})
	}
}

func TestResidentNoticesAMiss(t *testing.T) {
	keys := workload.Keys(100, workload.Name)
	cache, err := caches.NewResident(caches.Levee, keys, caches.Config[string, int64]{})
	require.NoError(t, err)
	defer cache.Close()
	require.NoError(t, cache.Read(keys))
	require.NoError(t, cache.OnlyHits())
	require.NoError(t, cache.Read([]string{"another"}))
	assert.ErrorContains(t, cache.OnlyHits(), "missed 1 times")
}
