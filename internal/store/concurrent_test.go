package store_test

import (
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/internal/store"
)

func TestConcurrentUseKeepsTheBoundsAndTheBooks(t *testing.T) {
	const maxEntries, maxWeight = 500, 2000
	f := open(t, store.Config{MaxEntries: maxEntries, MaxWeight: maxWeight, Grace: time.Hour})
	var wg sync.WaitGroup
	for worker := range uint64(6) {
		wg.Go(func() {
			rng := rand.New(rand.NewPCG(worker, 1))
			for range 30_000 {
				key := rng.IntN(1 + rng.IntN(3000))
				switch op := rng.IntN(10_000); {
				case op == 0:
					f.Clear()
				case op < 500:
					f.Settle(f.startPin(key, op%2 == 0))
				case op < 1500:
					f.delete(key)
				case op < 5000:
					f.Settle(f.startPut(key, -key, forever, rng.Int64N(9), op%50 == 0))
				default:
					if e := f.get(key); e != nil {
						e.Touch()
						assert.Equal(t, -key, e.Value())
					}
				}
				if f.Len() > maxEntries || f.Weight() > maxWeight {
					t.Error("the store was seen over its bounds")
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestReadersNeverLoseAKeyWhileTablesChange(t *testing.T) {
	const steady = 500
	f := open(t, store.Config{})
	f.fill(0, steady)
	var done atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for !done.Load() && assert.Equal(t, steady, f.resident(steady)) {
			runtime.Gosched()
		}
	})
	for range 3 {
		f.fill(0, 20_000)
		for key := steady; key < 20_000; key++ {
			f.delete(key)
		}
	}
	done.Store(true)
	wg.Wait()
}
