package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const (
	gateMemoryRow     = "gate-memory"
	gateBytesTarget   = 3
	falsePositiveRate = 0.001 // levee's default
)

// gated describes a cache of a table with the first n keys, behind levee's Bloom gate if the cache is levee.
func gated(n int, load func(context.Context, int64) (int64, error)) caches.Config[int64, int64] {
	return caches.Config[int64, int64]{
		Capacity: caches.Roomy(n), Load: load,
		TuneLevee: func(o *levee.Options[int64, int64]) {
			o.Gate = levee.Bloom(caches.Scan(n, workload.ID), levee.GateOptions{})
		},
	}
}

// rejections asks a full cache for keys that its table lacks. If the entries were written instead of loaded, levee's
// gate has them in its filters of announced keys too, and must look there as well.
func rejections(s sizes, written bool) enter {
	absent := workload.Keys(s.stream, func(i int) int64 { return workload.ID(s.small + i) })
	return enter(func(name string) (entrant, error) {
		var loads atomic.Int64
		var filling atomic.Bool
		cache, err := caches.New(name, gated(s.small, func(context.Context, int64) (int64, error) {
			if filling.Load() {
				return 0, nil
			}
			loads.Add(1)
			return 0, levee.ErrNotFound
		}))
		if err != nil {
			return entrant{}, err
		}
		filling.Store(true)
		keys := workload.Keys(s.small, workload.ID)
		if err = cache.Read(keys); written {
			for _, key := range keys {
				err = errors.Join(err, cache.Set(key, 0))
			}
		}
		filling.Store(false)
		get := cache.Get
		if cache.Otter != nil {
			get = behindBloom(cache, s.small)
		}
		var asked atomic.Int64 // touched once a step
		work := measure.Over(absent, func(keys []int64) error {
			asked.Add(int64(len(keys)))
			for _, key := range keys {
				if _, err := get(key); err == nil {
					return fmt.Errorf("%s found an absent key", name)
				}
			}
			return nil
		})
		check := func() error {
			if _, err := get(absent[0]); !errors.Is(err, levee.ErrNotFound) {
				return fmt.Errorf("%s answered an absent key with: %w", name, err)
			}
			if loads.Load() > 20+asked.Load()/100 {
				return fmt.Errorf("%s let %d of %d absent keys through", name, loads.Load(), asked.Load())
			}
			return nil
		}
		return entrant{work: work, check: check, close: cache.Close}, err
	}).only(caches.Levee, caches.Otter, caches.OtterCoarse)
}

// behindBloom is the gate that a user of otter would write, for a table with the first n keys.
func behindBloom(cache *caches.Cache[int64, int64], n int) func(int64) (int64, error) {
	var mu sync.RWMutex
	filter := bloom.NewWithEstimates(uint(n), falsePositiveRate)
	for i := range n {
		filter.Add(binary.LittleEndian.AppendUint64(nil, uint64(workload.ID(i))))
	}
	return func(key int64) (int64, error) {
		if value, ok := cache.Otter.GetIfPresent(key); ok {
			return value, nil
		}
		var bytes [8]byte
		binary.LittleEndian.PutUint64(bytes[:], uint64(key))
		mu.RLock()
		known := filter.Test(bytes[:])
		mu.RUnlock()
		if !known {
			return 0, levee.ErrNotFound
		}
		return cache.Get(key)
	}
}

func printGateMemory(out io.Writer, keys int) error {
	var cache *caches.Cache[int64, int64]
	var err error
	base, start := measure.LiveHeap(), time.Now()
	peak := measure.PeakHeap(func() { cache, err = caches.New(caches.Levee, gated(keys, caches.Zero[int64, int64])) })
	took := time.Since(start)
	if err != nil {
		return err
	}
	defer cache.Close()
	if !cache.Levee.Stats().GateActive {
		return errors.New("the gate is not active after Ready")
	}
	atRest := (measure.LiveHeap() - base) / float64(keys)
	runtime.KeepAlive(cache)
	table := report.Table{
		Title:  "Memory of the Bloom gate, bytes a key",
		Header: []string{"keys", "build time", "peak while building", "at rest", "target", ""},
		Note:   "The peak includes garbage that was not yet collected.",
	}
	table.Add(report.Count(keys), report.Duration(took), report.Number((peak-base)/float64(keys)),
		report.Number(atRest), fmt.Sprint("at most ", gateBytesTarget), report.Verdict(atRest <= gateBytesTarget))
	_, err = fmt.Fprint(out, &table)
	return err
}
