package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

type intCache = caches.Cache[int64, int64]

type method struct {
	label string
	work  func(c *intCache) measure.Work
}

// calls makes Work that calls do with each item of a stream.
func calls[T any](stream []T, do func(T) error) measure.Work {
	return measure.Over(stream, func(items []T) error {
		for _, item := range items {
			if err := do(item); err != nil {
				return err
			}
		}
		return nil
	})
}

func sets[V any](stream []int64, c *caches.Cache[int64, V]) measure.Work {
	var value V
	return calls(stream, func(key int64) error { return c.Set(key, value) })
}

// methodsOver lists work that leaves every key in the cache.
func methodsOver(keys, stream []int64) []method {
	batches := slices.Collect(slices.Chunk(stream[:len(stream)/100*100], 100))
	absent := workload.Keys(len(stream), func(i int) int64 { return workload.ID(len(keys) + i) })
	everyCache := func(label string, do func(c *intCache, key int64) error) method {
		return method{label, func(c *intCache) measure.Work {
			return calls(stream, func(key int64) error { return do(c, key) })
		}}
	}
	leveeOnly := func(m method) method {
		return method{m.label, func(c *intCache) measure.Work {
			if c.Levee == nil {
				return nil
			}
			return m.work(c)
		}}
	}
	return []method{
		{"Get", func(c *intCache) measure.Work { return measure.Gets(stream, c.Get) }},
		leveeOnly(everyCache("Lookup", func(c *intCache, key int64) error {
			_, err := c.Levee.Lookup(c.Context, key)
			return err
		})),
		everyCache("Peek", func(c *intCache, key int64) error {
			if _, ok := c.Peek(key); !ok {
				return errors.New("a key is missing")
			}
			return nil
		}),
		{"GetMany of 100", func(c *intCache) measure.Work { return measure.Gets(batches, c.GetMany) }},
		everyCache("Len", func(c *intCache, _ int64) error { c.Len(); return nil }),
		leveeOnly(everyCache("Stats", func(c *intCache, _ int64) error { c.Levee.Stats(); return nil })),
		leveeOnly(everyCache("Ready", func(c *intCache, _ int64) error { return c.Levee.Ready(c.Context) })),
		everyCache("HotKeys(100)", func(c *intCache, _ int64) error { hottest(c, 100); return nil }),
		leveeOnly(method{"Warm of 100 that are cached", func(c *intCache) measure.Work {
			return calls(batches, func(batch []int64) error { return c.Levee.Warm(c.Context, batch) })
		}}),
		{"Set", func(c *intCache) measure.Work { return sets(stream, c) }},
		{"Invalidate of an absent key", func(c *intCache) measure.Work { return calls(absent, c.Invalidate) }},
		everyCache("Invalidate, then Set", func(c *intCache, key int64) error {
			return errors.Join(c.Invalidate(key), c.Set(key, 0))
		}),
		leveeOnly(method{"SetPinned of 10 that are cached", func(c *intCache) measure.Work {
			return calls(batches, func(batch []int64) error { return c.Levee.SetPinned(c.Context, batch[:10]) })
		}}),
	}
}

func hottest(c *intCache, n int) (keys []int64) {
	if c.Levee != nil {
		return c.Levee.HotKeys(n)
	}
	for entry := range c.Otter.Hottest() {
		if keys = append(keys, entry.Key); len(keys) == n {
			break
		}
	}
	return keys
}

func (s survey) methods(entries int) (*report.Table, error) {
	table := speedTable("Every method, "+report.Count(entries)+" entries",
		"Keys are uniformly random. A time is wall time over the calls of all goroutines. "+
			"Clear and Close are timed once, without allocations; otter's are InvalidateAll and StopAllGoroutines.")
	keys := workload.Keys(entries, workload.ID)
	all, err := newResidents(s.rivals(), keys, caches.Config[int64, int64]{})
	if err != nil {
		return nil, err
	}
	defer all.close()
	for _, m := range methodsOver(keys, workload.Uniform(max(entries/2, 1<<14), keys)) {
		for _, goroutines := range []int{1, manyGoroutines()} {
			if err := s.addSpeeds(table, m.label, goroutines, all.works(m.work)); err != nil {
				return nil, err
			}
		}
		if err := all.onlyHits(); err != nil {
			return nil, fmt.Errorf("%s: %w", m.label, err)
		}
	}
	if err := addOnce(table, "Clear", all, func(c *intCache) error { return c.Clear() }); err != nil {
		return nil, err
	}
	if err := addOnce(table, "Close", all, func(c *intCache) error { c.Close(); return nil }); err != nil {
		return nil, err
	}
	lifecycles := map[string]measure.Work{}
	for _, name := range s.rivals() {
		lifecycles[name] = calls([]int{entries}, func(capacity int) error {
			c, err := caches.New(name, caches.Instant(capacity))
			if err == nil {
				c.Close()
			}
			return err
		})
	}
	return table, s.addSpeeds(table, "New and Close of an empty cache", 1, lifecycles)
}

// addOnce adds a row for a call that cannot be repeated on a full cache.
func addOnce(table *report.Table, label string, all residents[int64], do func(*intCache) error) error {
	speeds := map[string]measure.Speed{}
	for name, cache := range all {
		start := time.Now()
		if err := do(cache.Cache); err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
		speeds[name] = measure.Speed{PerSecond: 1 / max(time.Since(start), 1).Seconds(), Allocs: math.NaN()}
	}
	if len(speeds) > 0 {
		addSpeedRow(table, label, 1, speeds[caches.Levee], speeds[caches.OtterCoarse])
	}
	return nil
}
