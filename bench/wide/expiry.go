package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

// expiryTTL is long enough for a cache to trust a cached clock.
const expiryTTL = 2 * time.Second

// lateness counts answers to reads that began after the value's TTL had run out.
type lateness struct {
	Reads, Late int
	Worst       time.Duration
}

func (l lateness) plus(other lateness) lateness {
	return lateness{l.Reads + other.Reads, l.Late + other.Late, max(l.Worst, other.Worst)}
}

// stamped is a full cache whose values are the times of their loads.
type stamped struct {
	*intCache
	keys  []int64
	epoch time.Time
	ttl   time.Duration
}

func newStamped(name string, ttl time.Duration) (*stamped, error) {
	s := &stamped{keys: workload.Keys(1000, workload.ID), epoch: time.Now(), ttl: ttl}
	var err error
	s.intCache, err = caches.New(name, caches.Config[int64, int64]{
		Capacity: caches.Roomy(len(s.keys)),
		Load:     func(context.Context, int64) (int64, error) { return int64(time.Since(s.epoch)), nil },
		// Jitter and early refreshes would hide a late clock.
		TuneLevee: func(o *leveeOptions) { o.TTL, o.Jitter, o.RefreshAhead = ttl, levee.Off, levee.Off },
		TuneOtter: func(o *otterOptions) { o.ExpiryCalculator = otter.ExpiryWriting[int64, int64](ttl) },
	})
	if err != nil {
		return nil, err
	}
	return s, s.Read(s.keys)
}

// readWhile reads on every core until meanwhile returns.
func (s *stamped) readWhile(meanwhile func()) (total lateness, _ error) {
	var over atomic.Bool
	var readers errgroup.Group
	seen := make([]lateness, runtime.GOMAXPROCS(0))
	for reader := range seen {
		readers.Go(func() error {
			var l lateness
			defer func() { seen[reader] = l }()
			for ; l.Reads < len(s.keys) || !over.Load(); l.Reads++ {
				began := time.Since(s.epoch)
				loaded, err := s.Get(s.keys[l.Reads%len(s.keys)])
				if err != nil {
					return err
				}
				if past := began - time.Duration(loaded) - s.ttl; past > 0 {
					l.Late, l.Worst = l.Late+1, max(l.Worst, past)
				}
			}
			return nil
		})
	}
	meanwhile()
	over.Store(true)
	err := readers.Wait()
	for _, l := range seen {
		total = total.plus(l)
	}
	return total, err
}

// starved reads past the TTL while other goroutines keep every core busy.
func starved(name string, ttl time.Duration) (lateness, error) {
	cache, err := newStamped(name, ttl)
	if err != nil {
		return lateness{}, err
	}
	defer cache.Close()
	return cache.readWhile(func() {
		var spinners sync.WaitGroup
		for range manyGoroutines() {
			spinners.Go(func() {
				for time.Since(cache.epoch) < ttl*3/2 {
					continue
				}
			})
		}
		spinners.Wait()
	})
}

func (s survey) expiry() (*report.Table, error) {
	ttl := expiryTTL / time.Duration(min(s.divisor, 40))
	table := &report.Table{
		Title:  "Expiry in a stopped or starved process",
		Header: []string{"process", "cache", "reads", "late answers", "worst lateness", "target", ""},
		Note: fmt.Sprintf("1,000 keys, TTL %s counted from the loader's call. An answer is late if its read began "+
			"after that. SIGSTOP holds a child process past the TTL; those rows are totals over the rounds.",
			report.Duration(ttl)),
	}
	add := func(label, name string, l lateness, exact bool) {
		cells := []string{label, name, report.Count(l.Reads), report.Count(l.Late), report.Duration(l.Worst)}
		if name == caches.Levee && exact {
			cells = append(cells, "none late", report.Verdict(l.Late == 0))
		}
		table.Add(cells...)
	}
	names := s.Caches.Of(allCaches...)
	for _, busy := range []bool{false, true} {
		label := map[bool]string{false: "idle, then stopped", true: "busy, then stopped"}[busy]
		if !canPause {
			table.Add(label, "not measured on this system")
			continue
		}
		totals, err := stopped(names, s.Rounds, ttl, busy)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		for _, name := range names {
			add(label, name, totals[name], !busy)
		}
	}
	for _, name := range names {
		l, err := starved(name, ttl)
		if err != nil {
			return nil, err
		}
		add("every core busy", name, l, true)
	}
	return table, nil
}
