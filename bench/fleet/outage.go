package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const (
	outageLength = 3 * time.Second
	readDeadline = time.Second
	maxLoads     = 32 // the guard's default
)

type outageCost struct{ served, failed, peakAtOrigin int }

func (b *bench) killed() error {
	kill := func() error {
		b.redis.Kill()
		return nil
	}
	return b.outage("killed", kill, b.redis.Restart)
}

func (b *bench) frozen() error { return b.outage("frozen", b.redis.Freeze, b.redis.Thaw) }

// outage runs one round only, which is long enough.
func (b *bench) outage(kind string, begin, end func() error) error {
	samples, err := sample(1, b.Caches.Of(withTier, rueidis, goRedis), func(name string) (outageCost, error) {
		f := b.newFleet(name, origin.Default())
		defer f.stop()
		if err := f.grow(1); err != nil {
			return outageCost{}, err
		}
		return f.readThroughOutage(begin, end)
	})
	work := "Redis " + kind + " for 3 s, 64 readers, half the keys cold: "
	failed := medians(samples, func(c outageCost) int { return c.failed })
	peak := medians(samples, func(c outageCost) int { return c.peakAtOrigin })
	addRow(b, work+"reads served", medians(samples, func(c outageCost) int { return c.served }), report.Count, goal{})
	addRow(b, work+"reads failed or over 1 s", failed, report.Count, goal{target: "0", met: failed[withTier] == 0})
	addRow(b, work+"most queries at once", peak, report.Count,
		goal{target: "32 (MaxLoads) at most", met: peak[withTier] <= maxLoads})
	return err
}

// readThroughOutage counts the reads that begin while Redis is out. It goes out under load.
func (f *fleet) readThroughOutage(begin, end func() error) (outageCost, error) {
	p, warm := f.processes[0], workload.Keys(1000, workload.ID)
	if err := errors.Join(p.read(warm, readers, nil), p.read(warm, readers, nil)); err != nil {
		return outageCost{}, err
	}
	var out, over atomic.Bool
	var requests, served, failed atomic.Int64
	var load sync.WaitGroup
	for range readers {
		load.Go(func() {
			for ; !over.Load(); time.Sleep(time.Millisecond) {
				n := int(requests.Add(1))
				id := workload.ID(len(warm) + n)
				if n%2 == 0 {
					id = warm[n/2%len(warm)]
				}
				counts := out.Load()
				if ok := p.readInTime(id); counts && ok {
					served.Add(1)
				} else if counts {
					failed.Add(1)
				}
			}
		})
	}
	time.Sleep(200 * time.Millisecond)
	err := begin()
	out.Store(true)
	f.origin.Reset()
	time.Sleep(outageLength)
	over.Store(true)
	err = errors.Join(err, end())
	load.Wait()
	return outageCost{int(served.Load()), int(failed.Load()), f.origin.Stats().PeakAtOnce}, err
}

func (p *process) readInTime(id int64) bool {
	ctx, cancel := context.WithTimeout(context.Background(), readDeadline)
	defer cancel()
	row, err := p.get(ctx, id)
	return err == nil && row.ID == id && ctx.Err() == nil
}
