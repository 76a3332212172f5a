package main

import (
	"context"
	"errors"
	"time"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
	"github.com/levee/levee/internal/tier"
)

func (b *bench) invalidation() error {
	samples, err := sample(b.Rounds, b.Caches.Of(withTier, rueidis), b.timeDrops)
	quantile := func(q float64) figures[time.Duration] {
		return medians(samples, func(delays []time.Duration) time.Duration { return report.Quantile(delays, q) })
	}
	const work = "Invalidate on A until B drops its copy: "
	p99 := quantile(0.99)
	addRow(b, work+"p50", quantile(0.5), report.Duration, goal{against: rueidis})
	addRow(b, work+"p99", p99, report.Duration, goal{rueidis, "under 5 ms", p99[withTier] < 5*time.Millisecond})
	return err
}

// timeDrops invalidates keys one after another in an otherwise idle fleet. B reports each drop, since polling it
// would take a core from those that carry the notice.
func (b *bench) timeDrops(name string) ([]time.Duration, error) {
	keys := workload.Keys(500, workload.ID)
	f, err := b.warmFleet(name, keys)
	defer f.stop()
	drops := make(chan time.Time, 1)
	f.dropped = func() {
		select {
		case drops <- time.Now():
		default: // rueidisaside also hears of the fills at the end.
		}
	}
	if err = errors.Join(err, f.grow(1)); err != nil {
		return nil, err
	}
	writer, holder := f.processes[0], f.processes[1]
	if err := holder.read(keys, readers, nil); err != nil {
		return nil, err
	}
	delays := make([]time.Duration, len(keys))
	for i, id := range keys {
		start := time.Now()
		if err := writer.invalidate(context.Background(), id); err != nil {
			return nil, err
		}
		select {
		case at := <-drops:
			delays[i] = at.Sub(start)
		case <-time.After(10 * time.Second):
			return nil, errors.New("a copy was never dropped")
		}
		if delays[i] < 0 {
			return nil, errors.New("a copy was dropped before it was invalidated")
		}
	}
	if err := holder.read(keys, readers, nil); err != nil || f.origin.Stats().Queries < len(keys) {
		return nil, errors.Join(errors.New("a copy outlived its reported drop"), err)
	}
	return delays, nil
}

// observedTier calls dropped when the cache has acted on a notice.
type observedTier struct {
	levee.Tier[int64, origin.Row]
	dropped func()
}

func (t observedTier) Attach(host tier.Host[int64, origin.Row]) (tier.Link[int64, origin.Row], error) {
	changed := host.Changed
	host.Changed = func(keys []int64) {
		changed(keys)
		t.dropped()
	}
	return t.Tier.Attach(host)
}
