package store_test

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/internal/store"
)

func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestEmptyStoreIsSmall(t *testing.T) {
	var stores [100]*fixture[int, int]
	before := liveHeap()
	for i := range stores {
		stores[i] = newFixture[int, int](store.Config{MaxEntries: 10_000_000})
	}
	assert.Less(t, (liveHeap()-before)/float64(len(stores)), float64(10<<10))
	runtime.KeepAlive(&stores)
}

func TestMemoryIsGivenBack(t *testing.T) {
	const n = 50_000
	for name, empty := range map[string]func(ints){
		"Clear": ints.Clear,
		"Delete": func(f ints) {
			for key := range 2 * n {
				f.delete(key)
			}
		},
	} {
		f := open(t, store.Config{MaxEntries: n})
		before := liveHeap()
		f.fill(0, 2*n)
		full := liveHeap() - before
		empty(f)
		assert.Less(t, liveHeap()-before, full/30, name)
	}
}

func TestDeletesLeaveNoTrail(t *testing.T) {
	f := open(t, store.Config{MaxEntries: 100_000})
	f.fill(0, 1000)
	before := liveHeap()
	for i := range 200_000 {
		f.delete(i % 500)
		f.putWeight(i%500, 1, i%3 == 0)
		f.Settle(f.startPin(500+i%499, i%2 == 0))
	}
	assert.Less(t, liveHeap()-before, float64(100<<10))
}

func TestOldValuesAreNotRetained(t *testing.T) {
	f := newFixture[int, *[64]byte](store.Config{MaxEntries: 10})
	put := func(key int) weak.Pointer[[64]byte] {
		value := new([64]byte)
		f.put(key, value)
		return weak.Make(value)
	}
	replaced, deleted, kept := put(1), put(2), put(1)
	f.delete(2)
	runtime.GC()
	assert.Nil(t, replaced.Value())
	assert.Nil(t, deleted.Value())
	assert.NotNil(t, kept.Value())
	runtime.KeepAlive(f)
}

func TestTimerDoesNotKeepAStoreAlive(t *testing.T) {
	f := newFixture[int, int](store.Config{})
	f.putLife(1, 1, f.lasting(time.Hour))
	entry := weak.Make(f.get(1))
	runtime.GC()
	assert.Nil(t, entry.Value())
}
