package store_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/internal/store"
)

const capacity = 1000

// missRatio reads n keys through the store.
func (f ints) missRatio(n int, key func(i int) int) float64 {
	misses := 0
	for i := range n {
		if !f.read(key(i)) {
			misses++
		}
	}
	return float64(misses) / float64(n)
}

func loop(first, length int) func(int) int { return func(i int) int { return first + i%length } }

// readTwice reads each key once, and once more within the next 600 new keys. Half of the reads must miss.
func readTwice(first int) func(int) int {
	rng := rand.New(rand.NewPCG(1, 1))
	return func(i int) int { return first + i/2 - i%2*rng.IntN(600) }
}

func TestScanDoesNotFlushTheWorkingSet(t *testing.T) {
	f := open(t, store.Config{MaxEntries: capacity})
	f.fill(-2*capacity, 0)
	f.missRatio(10*capacity, loop(0, capacity/2))
	f.fill(capacity, 50*capacity)
	assert.Greater(t, f.resident(capacity/2), capacity/2*95/100)
}

func TestLoopKeepsAsMuchAsFits(t *testing.T) {
	for _, length := range []int{capacity * 5 / 4, 2 * capacity, 5 * capacity} {
		f := open(t, store.Config{MaxEntries: capacity})
		f.missRatio(length, loop(0, length))
		assert.Less(t, f.missRatio(20*length, loop(0, length)), 1.03-capacity/float64(length))
	}
}

func TestPolicyFollowsTheWorkload(t *testing.T) {
	f := open(t, store.Config{MaxEntries: capacity})
	for round := range 2 {
		first := round * 10_000_000
		f.missRatio(20_000, readTwice(first))
		assert.Less(t, f.missRatio(20_000, readTwice(first+1_000_000)), 0.53, "recency")

		f.missRatio(45_000, loop(first+2_000_000, 1500))
		assert.Less(t, f.missRatio(15_000, loop(first+2_000_000, 1500)), 0.45, "loop")

		f.missRatio(16_000, loop(first+3_000_000, 800))
		assert.Less(t, f.missRatio(8000, loop(first+3_000_000, 800)), 0.01, "a set that fits")
	}
}

func TestSkewedReadsComeCloseToKeepingTheMostPopular(t *testing.T) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, 100*capacity)
	reads, unpopular := 0, 0
	key := func(int) int {
		rank := int(zipf.Uint64())
		if reads++; rank >= capacity {
			unpopular++
		}
		return rank
	}
	f := open(t, store.Config{MaxEntries: capacity})
	f.missRatio(100_000, key)
	got := f.missRatio(100_000, key)
	assert.Less(t, got, 1.1*float64(unpopular)/float64(reads)) // LRU misses about 1.3 times as often
}

func TestKeyThatIsReadSteadilyLoadsOnce(t *testing.T) {
	f := open(t, store.Config{MaxEntries: 10 * capacity})
	f.fill(-20*capacity, 0)
	f.read(0)
	for key := 1; key < 30*capacity; key++ {
		if f.read(key); !assert.True(t, f.read(0)) {
			return
		}
	}
}

func TestReplacementKeepsTheHit(t *testing.T) {
	f := open(t, store.Config{MaxEntries: 100})
	f.fill(-200, 1)
	f.read(0)
	f.put(0, 1)
	f.fill(1, 1000)
	assert.NotNil(t, f.get(0))
}

func TestBurstOfReadsEarnsNoProtection(t *testing.T) {
	const n = 10 * capacity
	f := open(t, store.Config{MaxEntries: n})
	f.fill(0, n)
	f.missRatio(9*n, func(i int) int { return n + i/3 })
	assert.Greater(t, f.resident(n), n*9/10)
}
