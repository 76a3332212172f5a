package levee_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// scanOf returns a scan that names these keys.
func scanOf[K comparable](keys ...K) func(context.Context, func(K)) error {
	return func(_ context.Context, add func(K)) error {
		for _, key := range keys {
			add(key)
		}
		return nil
	}
}

// behind returns a ready cache in which every key that passes the gate has a value.
func behind[K comparable](t *testing.T, gate levee.Gate[K]) *levee.Cache[K, bool] {
	c := open(t, levee.Options[K, bool]{Gate: gate, LoadMany: func(_ context.Context, keys []K) (map[K]bool, error) {
		found := make(map[K]bool, len(keys))
		for _, key := range keys {
			found[key] = true
		}
		return found, nil
	}})
	require.NoError(t, c.Ready(t.Context()))
	return c
}

func passing[K comparable](t *testing.T, c *levee.Cache[K, bool], keys ...K) int {
	return len(must(c.GetMany(t.Context(), keys)))
}

func TestBloomHoldsItsRateAsKeysAreAdded(t *testing.T) {
	type filter struct {
		set, want       float64
		scanned, probes int
	}
	each(t, map[string]filter{
		"default":     {0, 0.001, 1000, 60_000},
		"1%":          {0.01, 0.01, 1000, 10_000},
		"a half":      {0.5, 0.5, 1000, 2000},
		"empty table": {0.01, 0.01, 0, 10_000},
		"one row":     {0.01, 0.01, 1, 10_000},
	}, func(t *testing.T, f filter) {
		c := behind(t, levee.Bloom(scanOf(span(0, f.scanned)...), levee.GateOptions{FalsePositiveRate: f.set}))
		allowed := f.want * float64(f.probes)
		allowed += 3 * math.Sqrt(allowed)
		assert.LessOrEqual(t, float64(passing(t, c, span(-f.probes, 0)...)), allowed)
		require.NoError(t, c.Invalidate(t.Context(), span(f.scanned, 11_000)...))
		assert.Equal(t, 11_000, passing(t, c, span(0, 11_000)...))
		assert.LessOrEqual(t, float64(passing(t, c, span(-f.probes, 0)...)), allowed)
	})
}

func TestBloomTakesKeysOfAnyType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct {
			tenant string
			id     any
		}
		c := behind(t, levee.Bloom(scanOf(key{"a", 1}, key{"a", math.NaN()}, key{"a", []int{}}, key{"b", "x"}),
			levee.GateOptions{FalsePositiveRate: 1e-12}))
		assert.Equal(t, 2, passing(t, c, key{"a", 1}, key{"b", "x"}))
		assert.Zero(t, passing(t, c, key{"a", 2}, key{"b", 1}, key{}))
	})
}

func TestGateTakesFewBytesAKey(t *testing.T) {
	const keys = 300_000
	type size struct {
		gate          gateMaker
		stride, bytes int
	}
	each(t, map[string]size{
		"Bloom":         {levee.Bloom[int], 1, 3 * keys},
		"dense Bitmap":  {levee.Bitmap[int], 2, keys / 2},
		"sparse Bitmap": {levee.Bitmap[int], 7000, 9 * keys},
	}, func(t *testing.T, s size) {
		before := liveHeap()
		behind(t, s.gate(func(_ context.Context, add func(int)) error {
			for key := range keys {
				add(key * s.stride)
			}
			return nil
		}, levee.GateOptions{}))
		synctest.Wait()
		assert.Less(t, liveHeap()-before, int64(s.bytes+64<<10))
	})
}
