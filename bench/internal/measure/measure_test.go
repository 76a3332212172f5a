package measure_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/measure"
)

func TestCompareAddsUpGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		taking := func(d time.Duration) measure.Work {
			return measure.Gets(make([]int, 100), func(int) (int, error) { time.Sleep(d); return 0, nil })
		}
		plan := measure.Plan{Goroutines: 2, Rounds: 3, Duration: 10 * time.Millisecond}
		speeds, err := plan.Compare(taking(time.Millisecond), nil, taking(10*time.Microsecond))
		require.NoError(t, err)
		assert.InEpsilon(t, 2000, speeds[0].PerSecond, 1e-9)
		assert.Zero(t, speeds[1])
		assert.InEpsilon(t, 200_000, speeds[2].PerSecond, 1e-9)
	})
}

func TestMissesNeverRepeat(t *testing.T) {
	seen := map[int64]bool{}
	work := measure.Misses(0, func(key int64) (int, error) { seen[key] = true; return 0, nil })
	for _, step := range []measure.Step{work(0, 2), work(1, 2), work(0, 2)} {
		_, err := step(1000)
		require.NoError(t, err)
	}
	assert.Len(t, seen, 3000)
}
