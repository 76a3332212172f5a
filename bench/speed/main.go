// Speed compares levee's throughput and memory with those of other caches, in one interleaved run.
package main

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/measure"
)

var (
	peers     = []string{caches.Otter, caches.OtterCoarse, caches.Theine, caches.Ristretto, caches.Sturdyc}
	allCaches = slices.Concat([]string{caches.Levee}, peers, []string{caches.Map})
)

// sizes are the numbers of keys that the rows use.
type sizes struct {
	small, large int   // entries in the timed rows
	stream       int   // requests that a timed row goes around, at least
	heap         []int // entries in the memory rows
	gate         int   // keys in the gate's memory row
}

var fullSizes = sizes{
	small: 1 << 14, large: 1_000_000, stream: 1 << 20, heap: []int{100_000, 600_000, 1_000_000}, gate: 10_000_000,
}

func main() {
	goroutines := flag.Int("goroutines", runtime.GOMAXPROCS(0), "goroutines in the timed rows")
	var names []string
	for _, row := range timedRows(fullSizes) {
		names = append(names, row.name)
	}
	cli.Program{
		Rows: append(names, heapRow, emptyRow, gateMemoryRow), Caches: allCaches,
		Rounds: 7, Duration: 150 * time.Millisecond, DurationHelp: "time for one cache in one round of a row",
		Run: func(out io.Writer, settings cli.Settings) error {
			if *goroutines < 1 {
				return fmt.Errorf("-goroutines is %d, and must be at least 1", *goroutines)
			}
			return run(out, settings, *goroutines, fullSizes)
		},
	}.Main()
}

func run(out io.Writer, settings cli.Settings, goroutines int, sizes sizes) error {
	names := settings.Caches.Of(allCaches...)
	plan := measure.Plan{Goroutines: goroutines, Rounds: settings.Rounds, Duration: settings.Duration}
	rows := slices.DeleteFunc(timedRows(sizes), func(row timedRow) bool { return !settings.Rows.Has(row.name) })
	if err := printSpeeds(out, rows, names, plan); err != nil {
		return err
	}
	if err := printHeaps(out, settings.Rows, names, sizes.heap); err != nil {
		return err
	}
	if settings.Rows.Has(gateMemoryRow) && settings.Caches.Has(caches.Levee) {
		return printGateMemory(out, sizes.gate)
	}
	return nil
}
