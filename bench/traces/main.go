// Traces compares the miss ratios of levee and other caches on recorded or synthetic requests.
//
//	go run ./traces [flags] [folder]
//
// A trace is a file NAME.u32.gz: gzip of little-endian uint32 keys, one for each request. Capacities come from
// -capacities, else from a table in the folder's README.md with the columns "file" and "capacities" (as in
// "1,000; 5,000"), else they are 1% and 10% of the trace's distinct keys.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/report"
)

// levee's targets, as multiples of otter's misses.
const (
	meanTarget  = 0.93
	worstTarget = 1.05
)

var allCaches = []string{caches.Levee, caches.Otter, caches.Theine, caches.LRU}

// trace is a sequence of requests and the capacities to replay it at.
type trace struct {
	name       string
	keys       []uint32
	capacities []int
}

func main() {
	var capacities []int
	flag.Func("capacities", "capacities for every trace, separated by commas", func(list string) (err error) {
		capacities, err = parseCapacities(strings.Split(list, ","))
		return err
	})
	cli.Program{Caches: allCaches, Rounds: 3, Run: func(out io.Writer, settings cli.Settings) error {
		if flag.NArg() > 1 {
			return errors.New("give one folder at most, after the flags")
		}
		traces, err := choose(flag.Arg(0), settings.Rows, capacities)
		if err != nil {
			return err
		}
		return run(out, traces, settings)
	}}.Main()
}

// choose returns the named traces of the folder, or synthetic ones if the folder is empty.
func choose(folder string, names cli.Choice, capacities []int) (traces []trace, err error) {
	if folder == "" {
		traces = slices.DeleteFunc(synthetic(syntheticCapacity), func(t trace) bool { return !names.Has(t.name) })
	} else if traces, err = readFolder(folder, names); err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.ContainsFunc(traces, func(t trace) bool { return t.name == name }) {
			return nil, fmt.Errorf("no trace is named %q", name)
		}
	}
	if capacities != nil {
		for i := range traces {
			traces[i].capacities = capacities
		}
	}
	return traces, nil
}

func run(out io.Writer, traces []trace, settings cli.Settings) error {
	names := settings.Caches.Of(allCaches...)
	table := report.Table{
		Title:  "Misses, % of requests",
		Header: slices.Concat([]string{"trace", "capacity"}, names, []string{"to otter", "to best peer"}),
		Note: "One goroutine reads through each cache. otter has a synchronous executor, and theine's policy is " +
			"awaited after each miss. Hash seeds differ between rounds.",
	}
	toOtter := map[string][]float64{}
	for _, t := range traces {
		for _, capacity := range t.capacities {
			misses, err := medianMisses(names, t.keys, capacity, settings.Rounds)
			if err != nil {
				return fmt.Errorf("%s at %d: %w", t.name, capacity, err)
			}
			cells, best := []string{t.name, report.Count(capacity)}, math.Inf(1)
			for _, name := range names {
				cells = append(cells, fmt.Sprintf("%.2f", 100*misses[name]))
				toOtter[name] = append(toOtter[name], misses[name]/misses[caches.Otter])
				if name != caches.Levee {
					best = min(best, misses[name])
				}
			}
			if ours, ok := misses[caches.Levee]; ok && len(names) > 1 {
				cells = append(cells, report.Ratio(ours/misses[caches.Otter]), report.Ratio(ours/best))
			}
			table.Add(cells...)
		}
	}
	_, err := fmt.Fprintf(out, "%s%s", &table, summary(names, toOtter))
	return err
}

func summary(names []string, toOtter map[string][]float64) *report.Table {
	table := &report.Table{
		Title: "Misses, times otter's", Header: slices.Concat([]string{""}, names, []string{"target", ""}),
	}
	if !slices.Contains(names, caches.Otter) {
		return table
	}
	add := func(label string, target float64, of func([]float64) float64) {
		cells := []string{label}
		for _, name := range names {
			cells = append(cells, fmt.Sprintf("%.3f", of(toOtter[name])))
		}
		cells = append(cells, fmt.Sprint("at most ", target))
		if ours, ok := toOtter[caches.Levee]; ok {
			cells = append(cells, report.Verdict(of(ours) <= target))
		}
		table.Add(cells...)
	}
	add("geometric mean", meanTarget, geometricMean)
	add("worst case", worstTarget, slices.Max)
	return table
}

func geometricMean(ratios []float64) float64 {
	var sum float64
	for _, ratio := range ratios {
		sum += math.Log(ratio)
	}
	return math.Exp(sum / float64(len(ratios)))
}

// medianMisses replays side by side, since nothing is timed.
func medianMisses(names []string, keys []uint32, capacity, rounds int) (map[string]float64, error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	samples := make([][]float64, len(names))
	for i, name := range names {
		samples[i] = make([]float64, rounds)
		for round := range rounds {
			group.Go(func() (err error) {
				samples[i][round], err = missRatio(name, keys, capacity)
				return err
			})
		}
	}
	err := group.Wait()
	medians := map[string]float64{}
	for i, name := range names {
		medians[name] = report.Median(samples[i])
	}
	return medians, err
}

func missRatio(name string, keys []uint32, capacity int) (float64, error) {
	var loads atomic.Int64
	cache, err := caches.New(name, caches.Config[int64, int64]{
		Capacity: capacity, Load: caches.Counting[int64, int64](&loads), Synchronous: true,
	})
	if err != nil {
		return 0, err
	}
	defer cache.Close()
	for _, key := range keys {
		if _, err := cache.Get(int64(key)); err != nil {
			return 0, err
		}
	}
	if cache.Len != nil && cache.Len() > capacity {
		return 0, fmt.Errorf("%s ends with %d entries, above its capacity", name, cache.Len())
	}
	return float64(loads.Load()) / float64(len(keys)), nil
}
