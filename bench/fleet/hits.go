package main

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

// instant is an origin for rows that must not be loaded while the clock runs.
var instant = origin.Config{Conns: readers}

var errLoaded = errors.New("a read that should have been a hit reached the origin")

// warmFleet returns a fleet of one process that has read the keys.
func (b *bench) warmFleet(name string, keys []int64) (*fleet, error) {
	f := b.newFleet(name, instant)
	err := f.grow(1)
	for range 2 { // rueidisaside keeps a row locally at its second read.
		if err == nil {
			err = f.processes[0].read(keys, readers, nil)
		}
	}
	f.origin.Reset()
	return f, err
}

func (f *fleet) onlyHits() error {
	if f.origin.Stats().Queries > 0 {
		return errLoaded
	}
	return nil
}

func (b *bench) localHits() error {
	keys := workload.Keys(1<<14, workload.ID)
	stream := workload.Zipf(1<<18, workload.Shuffled(1, keys))
	plan := measure.Plan{Goroutines: runtime.GOMAXPROCS(0), Rounds: 1, Duration: b.Duration}
	// Each round has new caches, since where one's entries lie in memory can be worth a tenth of its speed.
	samples, err := sample(b.Rounds, b.Caches.Of(withTier, alone, rueidis), func(name string) (float64, error) {
		f, err := b.warmFleet(name, keys)
		defer f.stop()
		if err != nil {
			return 0, err
		}
		runtime.GC()
		ctx, get := context.Background(), f.processes[0].get
		speeds, err := plan.Compare(measure.Gets(stream, func(id int64) (origin.Row, error) { return get(ctx, id) }))
		if err != nil {
			return 0, err
		}
		return speeds[0].PerSecond / 1e6, f.onlyHits()
	})
	rate := medians(samples, itself)
	addRow(b, "local hits: millions a second", rate, report.Number,
		goal{alone, "0.9x or more", rate[withTier] >= 0.9*rate[alone]})
	return err
}

// redisHits times a new process as it reads, once each, keys that another has put in Redis.
func (b *bench) redisHits() error {
	keys := workload.Keys(25_000, workload.ID)
	names, fleets := b.Caches.Of(withTier, rueidis, goRedis), figures[*fleet]{}
	for _, name := range names {
		f, err := b.warmFleet(name, keys)
		f.stop()
		if err != nil {
			return err
		}
		f.flushDelay = 20 * time.Microsecond
		fleets[name] = f
	}
	samples, err := sample(b.Rounds, names, func(name string) (float64, error) {
		f := fleets[name]
		defer f.stop()
		if err := f.grow(1); err != nil {
			return 0, err
		}
		runtime.GC()
		start := time.Now()
		err := f.processes[0].read(keys, readers, nil)
		return float64(len(keys)) / time.Since(start).Seconds(), errors.Join(err, f.onlyHits())
	})
	rate := medians(samples, itself)
	for _, peer := range []string{rueidis, goRedis} {
		addRow(b, "Redis hits, 64 goroutines, distinct keys: a second", rate, report.Number,
			goal{peer, "2x or more", rate[withTier] >= 2*rate[peer]})
	}
	return err
}
