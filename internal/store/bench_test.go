package store_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/levee/levee/internal/store"
)

const drawn = 1 << 20

// zipfKeys returns a skewed sample of the keys in [0, n), and a store that holds all of them.
func zipfKeys[K comparable](n int, key func(int) K) ([]K, *fixture[K, int]) {
	f := newFixture[K, int](store.Config{MaxEntries: n})
	all := make([]K, n)
	for i := range all {
		all[i] = key(i)
		f.put(all[i], i)
	}
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, uint64(n-1))
	keys := make([]K, drawn)
	for i := range keys {
		keys[i] = all[zipf.Uint64()]
	}
	return keys, f
}

func intKey(i int) int64 { return int64(i) }

func benchmarkLookup[K comparable](n int, key func(int) K) func(*testing.B) {
	return func(b *testing.B) {
		keys, f := zipfKeys(n, key)
		for i := uint(0); b.Loop(); i++ {
			e := f.get(keys[i%drawn])
			e.Touch()
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	b.Run("int64", benchmarkLookup(1<<14, intKey))
	b.Run("int64 1M", benchmarkLookup(1_000_000, intKey))
	b.Run("string", benchmarkLookup(1<<14, func(i int) string { return "user:" + strconv.Itoa(i) }))
	b.Run("struct", benchmarkLookup(1<<14, func(i int) [2]int64 { return [2]int64{1, int64(i)} }))
}

func BenchmarkReplace(b *testing.B) {
	keys, f := zipfKeys(1<<14, intKey)
	for i := uint(0); b.Loop(); i++ {
		f.put(keys[i%drawn], 0)
	}
}

func BenchmarkDeleteAndInsert(b *testing.B) {
	keys, f := zipfKeys(1<<14, intKey)
	for i := uint(0); b.Loop(); i++ {
		f.delete(keys[i%drawn])
		f.put(keys[i%drawn], 0)
	}
}

func BenchmarkInsertAndEvict(b *testing.B) {
	for _, n := range []int{10_000, 100_000, 600_000, 1_000_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			before := liveHeap()
			f := newFixture[int64, int64](store.Config{MaxEntries: n})
			var key int64
			for ; key < 2*int64(n); key++ {
				f.put(key, key)
			}
			for ; b.Loop(); key++ {
				f.put(key, key)
			}
			b.ReportMetric((liveHeap()-before)/float64(f.Len()), "heap-B/entry")
		})
	}
}
