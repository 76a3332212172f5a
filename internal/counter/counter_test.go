package counter_test

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/internal/counter"
)

func TestCountsAreExactAcrossGoroutines(t *testing.T) {
	set := counter.New()
	var counters sync.WaitGroup
	for range 50 {
		counters.Go(func() {
			for kind := range counter.Kind(counter.Kinds) {
				for range 20 * int(kind) {
					set.Inc(kind)
				}
			}
		})
	}
	counters.Wait()
	for kind := range counter.Kind(counter.Kinds) {
		assert.Equal(t, 1000*uint64(kind), set.Sum(kind))
	}
}

func TestLotsSampleEachPhaseOfAPeriodicWorkloadFairly(t *testing.T) {
	const rounds, oneIn = 4000, 8
	for _, period := range []int{1, 2, 3, 8, 10, 64} {
		set := counter.New()
		sampled := make([]int, period)
		for i := range rounds * period {
			if set.Inc(0) <= math.MaxUint32/oneIn {
				sampled[i%period]++
			}
		}
		for _, n := range sampled {
			assert.InEpsilon(t, rounds/oneIn, n, 0.1, "period %d", period)
		}
	}
}

func TestEventsCountedTogetherHaveTheLotsOfSingleOnes(t *testing.T) {
	single, together := counter.New(), counter.New()
	lots := []uint32{single.Inc(0), single.Inc(0), single.Inc(0)}
	last := together.Add(0, 3)
	assert.Equal(t, lots, []uint32{counter.Previous(counter.Previous(last)), counter.Previous(last), last})
	assert.EqualValues(t, 3, together.Sum(0))
}

func TestIncAllocatesNothing(t *testing.T) {
	set := counter.New()
	assert.Zero(t, testing.AllocsPerRun(100, func() { set.Inc(0) }))
}
