package main

import (
	"errors"
	"runtime/debug"
	"time"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

// idleTarget is the most CPU time in a second that counts as none.
const idleTarget = time.Millisecond

func (s survey) idle() (*report.Table, error) {
	keys, rest := workload.Keys(200_000/s.divisor, workload.ID), 50*s.Duration
	table := &report.Table{
		Title:  "CPU of an idle process",
		Header: []string{"cache", "CPU time a second", "target", ""},
		Note: "The cache has just stored and read " + report.Count(len(keys)) + " entries, and then rests for " +
			report.Duration(rest) + ". levee has a Bloom gate.",
	}
	baseline, err := cpuPerSecond(rest)
	if errors.Is(err, errors.ErrUnsupported) {
		table.Add("not measured on this system")
		return table, nil
	} else if err != nil {
		return nil, err
	}
	table.Add("none", report.Duration(baseline))
	config := caches.Config[int64, int64]{TuneLevee: func(o *leveeOptions) {
		o.Gate = levee.Bloom(caches.Scan(len(keys), workload.ID), levee.GateOptions{})
	}}
	for _, name := range s.Caches.Of(allCaches...) {
		cache, err := caches.NewResident(name, keys, config)
		if err != nil {
			return nil, err
		}
		readErr := cache.Read(keys)
		used, err := cpuPerSecond(rest)
		cache.Close()
		if err := errors.Join(readErr, err); err != nil {
			return nil, err
		}
		cells := []string{name, report.Duration(used)}
		if name == caches.Levee {
			cells = append(cells, "under "+report.Duration(idleTarget), report.Verdict(used < idleTarget))
		}
		table.Add(cells...)
	}
	return table, nil
}

func cpuPerSecond(rest time.Duration) (time.Duration, error) {
	debug.FreeOSMemory() // or the runtime would do it during the rest
	before, err := cpuTime()
	if err != nil {
		return 0, err
	}
	time.Sleep(rest)
	after, err := cpuTime()
	return time.Duration(float64(after-before) / rest.Seconds()), err
}
