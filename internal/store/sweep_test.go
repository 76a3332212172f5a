package store_test

import (
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/store"
)

func (f *fixture[K, V]) lasting(d time.Duration) store.Life {
	return store.Life{Expires: f.clock.Now().Add(d), Lead: d / 10}
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestExpiredEntriesAreFreedUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, store.Config{MaxEntries: 100_000})
		f.put(-1, 0)
		f.putLife(-2, 0, f.lasting(time.Hour))
		for key := range 20_000 {
			f.Settle(f.startPut(key, 0, f.lasting(time.Minute), 1, key%2 == 0))
		}
		sleep(time.Minute - 1)
		require.Equal(t, 20_002, f.Len())
		sleep(1)
		require.Equal(t, 2, f.Len())
		sleep(time.Hour)
		assert.Equal(t, 1, f.Len())
		assert.Zero(t, f.Evictions())
	})
}

func TestGraceKeepsAllButStrictEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hour, endless := open(t, store.Config{Grace: time.Hour}), open(t, store.Config{Grace: math.MaxInt64})
		for _, f := range []ints{hour, endless} {
			life := f.lasting(time.Minute)
			f.putLife(0, 0, life)
			life.Strict = true
			f.putLife(1, 0, life)
		}
		sleep(time.Hour)
		assert.NotNil(t, hour.get(0))
		assert.Nil(t, hour.get(1))
		sleep(time.Minute)
		assert.Zero(t, hour.Len())
		assert.NotNil(t, endless.get(0))
		assert.Nil(t, endless.get(1))
	})
}

func TestReplacementSetsTheLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, store.Config{})
		f.putLife(0, 0, f.lasting(time.Hour))
		f.Clear()
		f.putLife(1, 0, f.lasting(2*time.Hour))
		f.putLife(1, 0, f.lasting(4*time.Hour))
		f.put(2, 0)
		f.putLife(2, 0, f.lasting(time.Second))
		sleep(time.Second)
		assert.Nil(t, f.get(2))
		sleep(3 * time.Hour)
		assert.NotNil(t, f.get(1))
		sleep(time.Hour)
		assert.Zero(t, f.Len())
	})
}

func TestTrickleOfExpiriesIsSweptInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 3600
		f := open(t, store.Config{})
		for key := range n {
			f.putLife(key, 0, f.lasting(time.Duration(key+1)*time.Second))
		}
		sweeps := 0
		for alive := n - 1; alive >= 0; alive-- {
			before := f.Len()
			if sleep(time.Second); f.Len() != before && alive > n/2 {
				sweeps++
			}
			require.GreaterOrEqual(t, f.Len(), alive)
			require.LessOrEqual(t, f.Len(), alive+60, "an entry was kept over a minute too long")
		}
		assert.Less(t, sweeps, n/40)
	})
}

func TestSweepsRaceWithWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, store.Config{MaxEntries: 40_000})
		var wg sync.WaitGroup
		for worker := range 3 {
			wg.Go(func() {
				for round := range 4 {
					for i := range 5000 * round {
						f.putLife(3*i+worker, 0, f.lasting(time.Minute))
					}
					time.Sleep(time.Minute) // wakes together with the sweep
				}
			})
		}
		wg.Wait()
		sleep(time.Minute)
		assert.Zero(t, f.Len())
	})
}
