package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

func (s survey) shapes() (*report.Table, error) {
	entries := 200_000 / s.divisor
	table := speedTable("Keys and values, "+report.Count(entries)+" entries",
		"Keys are read and set in a uniformly random order. A weak hash would slow the strided keys.")
	random := workload.Keys(entries, workload.ID)
	strided := func(stride int64) []int64 {
		return workload.Keys(entries, func(i int) int64 { return int64(i) * stride })
	}
	return table, errors.Join(
		addShape[int64](s, table, "random keys", random),
		addShape[int64](s, table, "sequential keys", strided(1)),
		addShape[int64](s, table, "keys 1,000 apart", strided(1000)),
		addShape[int64](s, table, "keys 2^12 apart", strided(1<<12)),
		addShape[int64](s, table, "keys 2^32 apart", strided(1<<32)),
		addShape[int64](s, table, "keys 2^44 apart", strided(1<<44)),
		addShape[[256]byte](s, table, "256-byte values", random),
		addShape[[4096]byte](s, table, "4 KiB values, a quarter of the entries", random[:entries/4]),
	)
}

func addShape[V any](s survey, table *report.Table, label string, keys []int64) error {
	all, err := newResidents(s.rivals(), keys, caches.Config[int64, V]{})
	if err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	defer all.close()
	return all.addGetAndSet(s, table, label, workload.Uniform(4*len(keys), keys))
}

func (all residents[V]) addGetAndSet(s survey, table *report.Table, label string, stream []int64) error {
	goroutines := runtime.GOMAXPROCS(0)
	return errors.Join(
		s.addSpeeds(table, label+": Get", goroutines,
			all.works(func(c *caches.Cache[int64, V]) measure.Work { return measure.Gets(stream, c.Get) })),
		s.addSpeeds(table, label+": Set", goroutines,
			all.works(func(c *caches.Cache[int64, V]) measure.Work { return sets(stream, c) })),
		all.onlyHits(),
	)
}
