// Wide looks for levee's weak spots: every method, size, key shape and option, pauses that readers feel, idle CPU,
// expiry in a stopped or starved process, and the accuracy of HotKeys. otter runs beside it where it can.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
)

var allCaches = []string{caches.Levee, caches.Otter, caches.OtterCoarse}

// survey is one run's settings.
type survey struct {
	cli.Settings
	divisor int // shrinks the numbers of entries, for tests
}

type section struct {
	name string
	run  func(survey) (*report.Table, error)
}

var sections = []section{
	{"methods-small", func(s survey) (*report.Table, error) { return s.methods(100) }},
	{"methods-large", func(s survey) (*report.Table, error) { return s.methods(10_000_000 / s.divisor) }},
	{"shapes", survey.shapes},
	{"options", survey.options},
	{"stalls", survey.stalls},
	{"idle", survey.idle},
	{"expiry", survey.expiry},
	{"hotkeys", survey.hotKeys},
}

func main() {
	if spec, isChild := os.LookupEnv(childVariable); isChild {
		if err := runChild(spec, os.Stdin, os.Stdout); err != nil {
			log.Fatal(err)
		}
		return
	}
	var names []string
	for _, section := range sections {
		names = append(names, section.name)
	}
	cli.Program{
		Rows: names, Caches: allCaches,
		Rounds: 3, Duration: 60 * time.Millisecond, DurationHelp: "time for one cache in one round of a throughput row",
		Run: func(out io.Writer, settings cli.Settings) error { return survey{settings, 1}.run(out) },
	}.Main()
}

func (s survey) run(out io.Writer) error {
	for _, section := range sections {
		if !s.Rows.Has(section.name) {
			continue
		}
		debug.FreeOSMemory()
		table, err := section.run(s)
		if err != nil {
			return fmt.Errorf("%s: %w", section.name, err)
		}
		if _, err := fmt.Fprint(out, table); err != nil {
			return err
		}
	}
	return nil
}

// rivals are the caches of the throughput tables: levee, and otter at its fastest.
func (s survey) rivals() []string { return s.Caches.Of(caches.Levee, caches.OtterCoarse) }

func speedTable(title, note string) *report.Table {
	return &report.Table{Title: title, Note: note, Header: []string{
		"work", "goroutines", "levee, ns", "allocations", caches.OtterCoarse + ", ns", "allocations", "levee's speed",
	}}
}

// addSpeeds times the work of each rival that has some, and adds a row to a speedTable.
func (s survey) addSpeeds(table *report.Table, label string, goroutines int, works map[string]measure.Work) error {
	if works[caches.Levee] == nil && works[caches.OtterCoarse] == nil {
		return nil
	}
	plan := measure.Plan{Goroutines: goroutines, Rounds: s.Rounds, Duration: s.Duration}
	speeds, err := plan.Compare(works[caches.Levee], works[caches.OtterCoarse])
	if err != nil {
		return fmt.Errorf("%s: %w", label, err)
	}
	addSpeedRow(table, label, goroutines, speeds[0], speeds[1])
	return nil
}

func addSpeedRow(table *report.Table, label string, goroutines int, ours, theirs measure.Speed) {
	cells := []string{label, report.Count(goroutines)}
	for _, speed := range []measure.Speed{ours, theirs} {
		if speed.PerSecond == 0 {
			cells = append(cells, report.None, report.None)
		} else {
			cells = append(cells, report.Number(1e9/speed.PerSecond), speed.AllocsText())
		}
	}
	if ours.PerSecond > 0 && theirs.PerSecond > 0 {
		cells = append(cells, report.Ratio(ours.PerSecond/theirs.PerSecond))
	}
	table.Add(cells...)
}

// manyGoroutines is more than can run at once, so that some are preempted while they hold a lock.
func manyGoroutines() int { return 8 * runtime.GOMAXPROCS(0) }

// residents is the rivals, each holding the same keys.
type residents[V any] map[string]*caches.Resident[int64, V]

func newResidents[V any](names []string, keys []int64, config caches.Config[int64, V]) (residents[V], error) {
	all := residents[V]{}
	for _, name := range names {
		cache, err := caches.NewResident(name, keys, config)
		if err != nil {
			all.close()
			return nil, err
		}
		all[name] = cache
	}
	runtime.GC()
	return all, nil
}

func (all residents[V]) works(work func(*caches.Cache[int64, V]) measure.Work) map[string]measure.Work {
	works := map[string]measure.Work{}
	for name, cache := range all {
		works[name] = work(cache.Cache)
	}
	return works
}

func (all residents[V]) onlyHits() error {
	for _, cache := range all {
		if err := cache.OnlyHits(); err != nil {
			return err
		}
	}
	return nil
}

func (all residents[V]) close() {
	for _, cache := range all {
		cache.Close()
	}
}
