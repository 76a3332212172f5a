package levee_test

import (
	"context"
	"math"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestGetManyAnswersAndCountsEachKeyOfALongMixedList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, levee.Options[float64, float64]{
			TTL: time.Hour, Load: func(_ context.Context, key float64) (float64, error) { return -key, nil },
		})
		var keys []float64
		var hits uint64
		want := map[float64]float64{}
		for i := range 500 {
			key := float64(i)
			switch {
			case i%63 == 0:
				keys = append(keys, math.NaN(), math.NaN())
			case i%100 < 90:
				require.NoError(t, c.Set(t.Context(), key, -key))
				hits++
			}
			keys, want[key] = append(keys, key), -key
		}
		values, err := c.GetMany(t.Context(), keys)
		require.ErrorContains(t, err, "NaN")
		assert.Equal(t, want, values)
		assert.Equal(t, hits, c.Stats().Hits)
		assert.Equal(t, 500-hits, c.Stats().Loads)
		assert.Greater(t, len(c.HotKeys(math.MaxInt)), 400)
	})
}

func TestSetOfAPointerAllocatesNothingAndStartsANewLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loads atomic.Int64
		c := open(t, levee.Options[int, *int]{
			TTL: 100 * time.Second, Jitter: levee.Off,
			Load: func(context.Context, int) (*int, error) { return new(int(loads.Add(1))), nil },
		})
		ctx, stored := t.Context(), new(-1)
		get(t, c, 1)
		advance(80 * time.Second)
		assert.Zero(t, testing.AllocsPerRun(100, func() { _ = c.Set(ctx, 1, stored) }))
		advance(89 * time.Second)
		assert.Same(t, stored, get(t, c, 1))
		advance(2 * time.Second)
		assert.Same(t, stored, get(t, c, 1), "the refresh runs behind this read")
		synctest.Wait()
		assert.Equal(t, 2, *get(t, c, 1))
	})
}

// An entry holds the bytes of its key. A refresh that was given those would chain each value to the one before.
func TestValueThatHoldsItsKeyDoesNotKeepOlderValuesAlive(t *testing.T) {
	type user struct {
		name string
		_    [100]byte
	}
	synctest.Test(t, func(t *testing.T) {
		c := open(t, levee.Options[string, *user]{
			TTL: 100 * time.Second, Jitter: levee.Off,
			Load: func(_ context.Context, name string) (*user, error) { return &user{name: name}, nil },
		})
		key := strings.Repeat("k", 12)
		first := weak.Make(get(t, c, key))
		advance(95 * time.Second)
		get(t, c, key)
		advance(time.Second)
		runtime.GC()
		assert.Nil(t, first.Value())
		assert.Equal(t, key, get(t, c, key).name)
	})
}
