package main

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const batchSize = 100

func timedRows(s sizes) []timedRow {
	small, large := ", "+report.Count(s.small)+" entries", ", "+report.Count(s.large)+" entries"
	return []timedRow{
		{"int", "Get hits, int64" + small, 3, true, func() enter { return hits(zipf(s, s.small, workload.ID)) }},
		{"string", "Get hits, string" + small, 2, true, func() enter { return hits(zipf(s, s.small, workload.Name)) }},
		{"struct", "Get hits, struct" + small, 2, true, func() enter { return hits(zipf(s, s.small, pair)) }},
		{"hot", "Get hits, one hot key", 2, true, func() enter {
			keys := workload.Keys(s.small, workload.ID)
			return hits(keys, slices.Repeat(keys[:1], s.stream))
		}},
		{"int-large", "Get hits, int64" + large, 2, true, func() enter { return hits(zipf(s, s.large, workload.ID)) }},
		{"string-large", "Get hits, string" + large, 2, true,
			func() enter { return hits(zipf(s, s.large, workload.Name)) }},
		{"set", "75% Get, 25% Set", 2, false, func() enter { return getsAndSets(zipf(s, s.small, workload.ID)) }},
		{"invalidate", "90% Get, 10% Invalidate", 1, false,
			func() enter { return getsAndInvalidates(zipf(s, s.small, workload.ID)) }},
		{"many", "GetMany of 100 hits", 2, false, func() enter { return batches(s) }},
		{"gate", "a key that the gate rejects", 2, true, func() enter { return rejections(s, false) }},
		{"gate-written", "the same, after every row was written", 2, true, func() enter { return rejections(s, true) }},
		{"miss", "miss, instant loader, evict", 1, false, func() enter { return misses(s.small) }},
	}
}

func pair(i int) caches.Pair {
	return caches.Pair{Tenant: "tenant-" + strconv.Itoa(i%100), ID: workload.ID(i)}
}

// zipf returns n keys and a stream over them. The stream has its own copies, as a server's requests would, so that no
// comparison of strings ends early on equal pointers.
func zipf[K comparable](s sizes, n int, key func(int) K) (keys, stream []K) {
	return workload.Keys(n, key), workload.Zipf(max(s.stream, 4*n), workload.Shuffled(1, workload.Keys(n, key)))
}

// resident enters caches that hold all the keys, and checks afterwards that nothing missed.
func resident[K comparable](keys []K, work func(*caches.Cache[K, int64]) measure.Work) enter {
	return func(name string) (entrant, error) {
		cache, err := caches.NewResident(name, keys, caches.Config[K, int64]{})
		if err != nil {
			return entrant{}, err
		}
		return entrant{work: work(cache.Cache), check: cache.OnlyHits, close: cache.Close}, nil
	}
}

// only leaves out the caches that are not named.
func (e enter) only(names ...string) enter {
	return func(name string) (entrant, error) {
		if !slices.Contains(names, name) {
			return entrant{}, nil
		}
		return e(name)
	}
}

func (e enter) withoutMap() enter { return e.only(append([]string{caches.Levee}, peers...)...) }

func hits[K comparable](keys, stream []K) enter {
	return resident(keys, func(cache *caches.Cache[K, int64]) measure.Work { return measure.Gets(stream, cache.Get) })
}

func getsAndSets(keys, stream []int64) enter {
	return resident(keys, func(cache *caches.Cache[int64, int64]) measure.Work {
		return mixed(stream, 3, cache.Get, cache.Set)
	}).withoutMap()
}

// getsAndInvalidates reloads what it invalidates, so about one Get in ten is a miss.
func getsAndInvalidates(keys, stream []int64) enter {
	return loading(caches.Roomy(len(keys)), keys, func(cache *caches.Cache[int64, int64]) measure.Work {
		return mixed(stream, 9, cache.Get, func(key, _ int64) error { return cache.Invalidate(key) })
	})
}

// mixed makes Work with one write after every few Gets.
func mixed(stream []int64, gets int, get func(int64) (int64, error), write func(key, value int64) error) measure.Work {
	return func(goroutine, goroutines int) measure.Step {
		cursor, sinceWrite := workload.NewCursor(stream, goroutine, goroutines), 0
		return func(n int) (_ int, err error) {
			keys, run := cursor.Next(n), sinceWrite
			for _, key := range keys {
				if run++; run > gets {
					run, err = 0, write(key, 0)
				} else {
					_, err = get(key)
				}
				if err != nil {
					break
				}
			}
			sinceWrite = run
			return len(keys), err
		}
	}
}

func batches(s sizes) enter {
	keys := workload.Keys(s.small, workload.ID)
	stream := slices.Collect(slices.Chunk(workload.Shuffled(1, keys)[:len(keys)/batchSize*batchSize], batchSize))
	return resident(keys, func(cache *caches.Cache[int64, int64]) measure.Work {
		return measure.Over(stream, func(batches [][]int64) error {
			for _, batch := range batches {
				if values, err := cache.GetMany(batch); err != nil {
					return err
				} else if len(values) != batchSize {
					return fmt.Errorf("GetMany returned %d values of %d", len(values), batchSize)
				}
			}
			return nil
		})
	}).only(caches.Levee, caches.Otter, caches.OtterCoarse)
}

func misses(capacity int) enter {
	keys := workload.Keys(capacity, workload.ID)
	return loading(capacity, keys, func(cache *caches.Cache[int64, int64]) measure.Work {
		return measure.Misses(capacity, cache.Get)
	})
}

// loading enters caches whose loader counts nothing, since all goroutines would share the counter.
func loading(capacity int, keys []int64, work func(*caches.Cache[int64, int64]) measure.Work) enter {
	config := caches.Instant(capacity)
	config.Presize = true
	return enter(func(name string) (entrant, error) {
		cache, err := caches.New(name, config)
		if err != nil {
			return entrant{}, err
		}
		return entrant{work: work(cache), close: cache.Close}, cache.Read(keys)
	}).withoutMap()
}
