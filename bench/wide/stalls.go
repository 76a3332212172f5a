package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const (
	readerKeys = 1000 // the ids below this are the reader's
	readEvery  = 20 * time.Microsecond
	eventLimit = 30 * time.Second
	// A reader is stalled if its worst read exceeds twice the control's by more than the scheduler's time slice.
	timeSlice = 10 * time.Millisecond
)

// event is heavy work inside a cache.
type event struct {
	label     string
	leveeOnly bool
	// prepare returns a cache, and a function that returns once the work has happened in it.
	prepare func(name string) (*intCache, func() error, error)
}

// latency is what a reader felt during an event.
type latency struct {
	event, p999, p999Scheduled, worst time.Duration
}

func (s survey) events() []event {
	n := 1_000_000 / s.divisor
	others := workload.Keys(n, func(i int) int64 { return int64(readerKeys + i) })
	config := caches.Instant(caches.Roomy(n + readerKeys))
	filled := func(name string, config caches.Config[int64, int64]) (*intCache, error) {
		c, err := caches.New(name, config)
		if err != nil {
			return nil, err
		}
		return c, c.Fill(others)
	}
	moment := 5 * s.Duration
	return []event{
		{"nothing, " + report.Count(n) + " entries", false, func(name string) (*intCache, func() error, error) {
			c, err := filled(name, config)
			return c, func() error { time.Sleep(moment); return nil }, err
		}},
		{"growth to " + report.Count(n), false, func(name string) (*intCache, func() error, error) {
			c, err := caches.New(name, config)
			return c, func() error { return c.Fill(others) }, err
		}},
		{report.Count(n) + " expire", false, func(name string) (*intCache, func() error, error) {
			// The first fill shows how far off the deadline must be for the second to end before it.
			start := time.Now()
			deadline := start.Add(time.Hour)
			c, err := filled(name, expiringAt(&deadline, config))
			if err != nil {
				return nil, nil, err
			}
			deadline = time.Now().Add(time.Since(start)*3/2 + moment)
			err = c.Fill(others)
			time.Sleep(time.Until(deadline) - moment)
			return c, func() error { return waitUntil(func() bool { return c.Len() <= readerKeys }) }, err
		}},
		{"gate rebuilds " + report.Count(5*n) + " keys", true, func(name string) (*intCache, func() error, error) {
			var scans atomic.Int64
			gated, scan := config, caches.Scan(5*n+readerKeys, sequential)
			gated.Load = func(_ context.Context, id int64) (int64, error) {
				if id < 0 {
					return 0, levee.ErrNotFound
				}
				return 0, nil
			}
			gated.TuneLevee = func(o *leveeOptions) {
				o.Gate = levee.Bloom(func(ctx context.Context, add func(int64)) error {
					scans.Add(1)
					return scan(ctx, add)
				}, levee.GateOptions{RebuildEvery: time.Second})
			}
			c, err := caches.New(name, gated)
			return c, func() error { return waitForRebuild(c, &scans) }, err
		}},
		{"Clear of " + report.Count(n), false, func(name string) (*intCache, func() error, error) {
			c, err := filled(name, config)
			return c, func() error { defer time.Sleep(moment); return c.Clear() }, err
		}},
	}
}

// expiringAt makes every key but the reader's expire at the deadline.
func expiringAt(deadline *time.Time, config caches.Config[int64, int64]) caches.Config[int64, int64] {
	life := func(key, _ int64) time.Duration {
		if key < readerKeys {
			return time.Hour
		}
		return max(time.Until(*deadline), time.Millisecond)
	}
	config.TuneLevee = func(o *leveeOptions) { o.TTLFor, o.Jitter = life, levee.Off }
	config.TuneOtter = func(o *otterOptions) {
		o.ExpiryCalculator = otter.ExpiryWritingFunc(func(e otter.Entry[int64, int64]) time.Duration {
			return life(e.Key, e.Value)
		})
	}
	return config
}

// waitForRebuild returns once a scan has begun and the gate has taken it into use.
func waitForRebuild(c *intCache, scans *atomic.Int64) error {
	before := scans.Load()
	if err := waitUntil(func() bool { return scans.Load() > before }); err != nil {
		return err
	}
	age := c.Levee.Stats().GateAge
	return waitUntil(func() bool {
		previous := age
		age = c.Levee.Stats().GateAge
		return age < previous || scans.Load() > before+1
	})
}

func waitUntil(done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > eventLimit {
			return fmt.Errorf("not over after %s", eventLimit)
		}
	}
	return nil
}

func (s survey) stalls() (*report.Table, error) {
	table := &report.Table{
		Title:  "What a reader feels",
		Header: []string{"event", "cache", "lasted", "p99.9", "p99.9 from schedule", "worst", "target", ""},
		Note: fmt.Sprintf("One goroutine is due to Get every %s; from schedule includes the wait behind earlier "+
			"reads. The control reads a second levee cache during the event, so it feels only the collector and the "+
			"scheduler. With a gate half the keys are absent. No stall: the worst read is within twice the "+
			"control's plus %s.",
			readEvery, timeSlice),
	}
	for _, e := range s.events() {
		if err := s.addStalls(table, e); err != nil {
			return nil, fmt.Errorf("%s: %w", e.label, err)
		}
	}
	return table, nil
}

func (s survey) addStalls(table *report.Table, e event) error {
	const control = "control"
	var names []string
	if s.Caches.Has(caches.Levee) {
		names = []string{control, caches.Levee}
	}
	if s.Caches.Has(caches.Otter) && !e.leveeOnly {
		names = append(names, caches.Otter)
	}
	samples := map[string][]latency{}
	for range s.Rounds {
		for _, name := range names {
			cache := name
			if name == control {
				cache = caches.Levee
			}
			felt, err := e.feel(cache, name == control)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			samples[name] = append(samples[name], felt)
		}
	}
	worst := func(l latency) time.Duration { return l.worst }
	for _, name := range names {
		cells := []string{e.label, name}
		for _, field := range []func(latency) time.Duration{
			func(l latency) time.Duration { return l.event }, func(l latency) time.Duration { return l.p999 },
			func(l latency) time.Duration { return l.p999Scheduled }, worst,
		} {
			cells = append(cells, report.Duration(report.MedianOf(samples[name], field)))
		}
		if name == caches.Levee {
			limit := 2*report.MedianOf(samples[control], worst) + timeSlice
			cells = append(cells, "no stall", report.Verdict(report.MedianOf(samples[name], worst) <= limit))
		}
		table.Add(cells...)
	}
	return nil
}

// feel reads during the event, from its cache or from a bystander.
func (e event) feel(name string, bystander bool) (latency, error) {
	runtime.GC()
	c, happen, err := e.prepare(name)
	if err != nil {
		return latency{}, err
	}
	defer c.Close()
	if bystander {
		c, err = caches.New(name, caches.Instant(caches.Roomy(readerKeys)))
		if err != nil {
			return latency{}, err
		}
		defer c.Close()
	}
	keys := workload.Keys(readerKeys, sequential)
	if err := c.Read(keys); err != nil {
		return latency{}, err
	}
	if c.Levee != nil && c.Levee.Stats().GateActive {
		absent := workload.Keys(readerKeys, func(i int) int64 { return int64(-1 - i) })
		keys = workload.Shuffled(1, append(keys, absent...))
	}
	return readDuring(c.Get, keys, happen)
}

func readDuring(get func(int64) (int64, error), keys []int64, happen func() error) (latency, error) {
	const expected = 4 * time.Second / readEvery // so that the samples seldom grow while the event runs
	took, late := make([]time.Duration, 0, expected), make([]time.Duration, 0, expected)
	var over atomic.Bool
	outcome := make(chan error, 1)
	start := time.Now()
	go func() {
		outcome <- happen()
		over.Store(true)
	}()
	for i := 0; i == 0 || !over.Load(); i++ {
		due := time.Duration(i) * readEvery
		began := time.Since(start)
		for began < due {
			began = time.Since(start)
		}
		_, err := get(keys[i%len(keys)])
		ended := time.Since(start)
		if err != nil && !errors.Is(err, levee.ErrNotFound) {
			return latency{}, errors.Join(err, <-outcome)
		}
		took, late = append(took, ended-began), append(late, ended-due)
	}
	return latency{
		event: time.Since(start), worst: slices.Max(took),
		p999: report.Quantile(took, 0.999), p999Scheduled: report.Quantile(late, 0.999),
	}, <-outcome
}
