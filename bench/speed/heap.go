package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const (
	heapRow        = "heap"
	emptyRow       = "empty"
	heapTarget     = 0.65 // of otter's
	emptyTargetKiB = 64
)

func printHeaps(out io.Writer, rows cli.Choice, names []string, sizes []int) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == caches.OtterCoarse })
	table := report.Table{
		Title:  "Live heap, int64 to int64",
		Header: slices.Concat([]string{"state"}, names, []string{"to otter", "target", ""}),
		Note: "Each cache's capacity is the number of entries. Churn is twice that many new keys, each followed by a " +
			"Zipf read of an old one. Bytes are divided by the entries held, or by the capacity for ristretto, " +
			"which cannot count them.",
	}
	add := func(label string, figures map[string]float64, target string, met func(ours, otters float64) bool) {
		cells := []string{label}
		for _, name := range names {
			if figure, ok := figures[name]; ok {
				cells = append(cells, report.Number(figure))
			} else {
				cells = append(cells, report.None)
			}
		}
		ours, otters := figures[caches.Levee], figures[caches.Otter]
		if ours == 0 || otters == 0 {
			table.Add(append(cells, report.None, target)...)
			return
		}
		table.Add(append(cells, report.Ratio(ours/otters), target, report.Verdict(met(ours, otters)))...)
	}
	for _, n := range sizes {
		if !rows.Has(heapRow) {
			break
		}
		filled, churned, err := bytesPerEntry(names, n)
		if err != nil {
			return err
		}
		target := fmt.Sprintf("at most %gx", heapTarget)
		met := func(ours, otters float64) bool { return ours <= heapTarget*otters }
		add("bytes an entry, "+report.Count(n)+" just filled", filled, target, met)
		add("bytes an entry, "+report.Count(n)+" after churn", churned, target, met)
	}
	if rows.Has(emptyRow) {
		capacity := slices.Max(sizes)
		empty, err := emptyKiB(names, capacity)
		if err != nil {
			return err
		}
		add("KiB when empty, capacity "+report.Count(capacity), empty, fmt.Sprint("under ", emptyTargetKiB),
			func(ours, _ float64) bool { return ours < emptyTargetKiB })
	}
	_, err := fmt.Fprint(out, &table)
	return err
}

func bytesPerEntry(names []string, n int) (filled, churned map[string]float64, err error) {
	keys := workload.Keys(n, workload.ID)
	old := workload.Zipf(2*n, workload.Shuffled(1, keys))
	churn := workload.Keys(4*n, func(i int) int64 {
		if i%2 == 0 {
			return workload.ID(n + i)
		}
		return old[i/2]
	})
	filled, churned = map[string]float64{}, map[string]float64{}
	for _, name := range names {
		phases := [][]int64{keys, churn}
		if name != caches.Levee && name != caches.Otter {
			phases = phases[:1] // churning the others too would take minutes
		}
		weights, err := weighAfter(name, n, phases)
		if err != nil {
			return nil, nil, err
		}
		filled[name] = weights[0]
		if len(weights) > 1 {
			churned[name] = weights[1]
		}
	}
	runtime.KeepAlive(keys) // freed early, they would count against the last cache's bytes
	runtime.KeepAlive(churn)
	return filled, churned, nil
}

// weighAfter returns a cache's bytes an entry after it has read each phase's keys.
func weighAfter(name string, capacity int, phases [][]int64) (weights []float64, err error) {
	base := settledHeap()
	cache, err := caches.New(name, caches.Instant(capacity))
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	for _, keys := range phases {
		if err := cache.Read(keys); err != nil {
			return nil, err
		}
		entries := capacity
		if cache.Len != nil {
			entries = cache.Len()
		}
		weights = append(weights, (measure.LiveHeap()-base)/float64(entries))
	}
	return weights, nil
}

func emptyKiB(names []string, capacity int) (map[string]float64, error) {
	const copies = 8 // evens out what the runtime allocates meanwhile
	figures := map[string]float64{}
	for _, name := range names {
		base := settledHeap()
		var built [copies]*caches.Cache[int64, int64]
		for i := range built {
			var err error
			built[i], err = caches.New(name, caches.Instant(capacity))
			if err != nil {
				return nil, err
			}
		}
		figures[name] = (measure.LiveHeap() - base) / copies / 1024
		for _, cache := range built {
			cache.Close()
		}
	}
	return figures, nil
}

// settledHeap is the live heap once closed caches are gone; their goroutines, timers and cleanups hold them a moment.
func settledHeap() float64 {
	for last := measure.LiveHeap(); ; {
		time.Sleep(20 * time.Millisecond)
		now := measure.LiveHeap()
		if now > last-1024 {
			return now
		}
		last = now
	}
}
