package main

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
)

func overload(s scale) scenario {
	const (
		offered, useful           = "reads offered a second", "origin's answers, % of its capacity"
		served                    = "reads served a second"
		goroutines, memory        = "goroutines at the end", "MiB of heap and stacks at the end"
		goroutineRise, memoryRise = "goroutines, end to 60% of the way", "memory, end to 60% of the way"
		flat                      = 1.2 // steady growth would give 1.67
	)
	n := needs{origin: origin.Default(), ttl: time.Hour}
	n.origin.Query = 20 * time.Millisecond * time.Duration(s.divisor)
	n.origin.PoolTimeout = 5 * time.Second // as long as levee's default MaxWait
	originRate := int(time.Duration(n.origin.Conns) * time.Second / n.origin.Query)
	perSecond := 10 * originRate
	return scenario{
		name: "overload", title: "Ten times what the origin can serve, for " + report.Duration(s.overload),
		note: fmt.Sprintf("Here a query takes %s, so the origin serves %s a second and a small machine can offer ten "+
			"times that. Every key is new, callers have no deadline, and the pool refuses a query after %s.",
			report.Duration(n.origin.Query), report.Count(originRate), report.Duration(n.origin.PoolTimeout)),
		caches: allCaches,
		lines: []line{
			{figure: offered, higher: true},
			atLeast(useful, 90),
			{figure: served, higher: true}, {figure: peakAtOnce},
			{figure: goroutines}, atMost(goroutineRise, flat), {figure: memory}, atMost(memoryRise, flat),
		},
		play: using(n, func(c *client) (figures, error) {
			ctx, leave := context.WithCancel(context.Background())
			var asked, answered atomic.Int64
			var measured atomic.Bool
			f, base, start := figures{}, takeFootprint(footprint{}), time.Now()
			// The load goes on until the last sample is taken, or the queues would drain under it.
			go func() {
				defer measured.Store(true)
				time.Sleep(s.overload * 6 / 10)
				midway := takeFootprint(base)
				time.Sleep(time.Until(start.Add(s.overload)))
				stats, seconds := c.db.Stats(), time.Since(start).Seconds()
				f[offered], f[served] = float64(asked.Load())/seconds, float64(answered.Load())/seconds
				f[useful] = 100 * float64(stats.Answered) / seconds / float64(originRate)
				f[peakAtOnce] = float64(stats.PeakAtOnce)
				end := takeFootprint(base)
				f[goroutines], f[goroutineRise] = end.goroutines, end.goroutines/midway.goroutines
				f[memory], f[memoryRise] = end.bytes/(1<<20), end.bytes/midway.bytes
			}()
			wait := openLoop(perSecond, func(int) bool { return !measured.Load() }, func(i int) {
				asked.Add(1)
				if c.read(ctx, int64(i)).err == nil {
					answered.Add(1)
				}
			})
			leave()
			c.stop()
			wait()
			return f, nil
		}),
	}
}

type footprint struct{ goroutines, bytes float64 }

// takeFootprint returns what the process holds beyond base.
func takeFootprint(base footprint) footprint {
	goroutines := runtime.NumGoroutine()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return footprint{float64(goroutines) - base.goroutines, float64(stats.HeapAlloc+stats.StackInuse) - base.bytes}
}
