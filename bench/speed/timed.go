package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
)

// timedRow is one kind of work and levee's target for it.
type timedRow struct {
	name, label    string
	target         float64 // times the best peer
	allocationFree bool    // part of the target
	// prepare makes the keys, which all caches then share.
	prepare func() enter
}

// enter readies the named cache for a row. A cache that cannot do the work has the zero entrant.
type enter func(cache string) (entrant, error)

type entrant struct {
	work  measure.Work
	check func() error // whether the work was what the row says it is; may be nil
	close func()
}

func printSpeeds(out io.Writer, rows []timedRow, names []string, plan measure.Plan) error {
	speeds := report.Table{
		Title:  fmt.Sprintf("Million operations a second, %d goroutines", plan.Goroutines),
		Header: slices.Concat([]string{"work"}, names, []string{"to best peer", "target", ""}),
		Note: "Every cache checks a TTL and reads through; the map has no lock, bound or TTL and is no peer. " +
			"Only levee and theine count hits. sturdyc takes string keys, so its time includes making them. " +
			"ristretto drops new entries when its write buffer is full. " +
			"In the gate row otter misses and then asks a Bloom filter behind an RWMutex.",
	}
	allocs := report.Table{Title: "Allocations an operation", Header: append([]string{"work"}, names...)}
	for _, row := range rows {
		measured, err := row.measure(names, plan)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		speeds.Add(slices.Concat(row.cells(names, measured, measure.Speed.Millions), row.judge(measured))...)
		allocs.Add(row.cells(names, measured, measure.Speed.AllocsText)...)
	}
	_, err := fmt.Fprintf(out, "%s%s", &speeds, &allocs)
	return err
}

func (row timedRow) measure(names []string, plan measure.Plan) (map[string]measure.Speed, error) {
	enter := row.prepare()
	var entrants []entrant
	var entered []string
	var works []measure.Work
	for _, name := range names {
		e, err := enter(name)
		if err != nil {
			return nil, err
		}
		if e.work != nil {
			defer e.close()
			entrants, entered, works = append(entrants, e), append(entered, name), append(works, e.work)
		}
	}
	runtime.GC()
	speeds, err := plan.Compare(works...)
	if err != nil {
		return nil, err
	}
	measured := map[string]measure.Speed{}
	for i, e := range entrants {
		if e.check != nil {
			if err := e.check(); err != nil {
				return nil, err
			}
		}
		measured[entered[i]] = speeds[i]
	}
	return measured, nil
}

func (row timedRow) cells(names []string, measured map[string]measure.Speed, text func(measure.Speed) string) []string {
	cells := []string{row.label}
	for _, name := range names {
		cell := report.None
		if speed, ok := measured[name]; ok {
			cell = text(speed)
		}
		cells = append(cells, cell)
	}
	return cells
}

// judge returns the cells for the ratio, the target and the verdict.
func (row timedRow) judge(measured map[string]measure.Speed) []string {
	target := report.Ratio(row.target)
	if row.allocationFree {
		target += ", 0 allocations"
	}
	var best float64
	for _, peer := range peers {
		best = max(best, measured[peer].PerSecond)
	}
	ours, ok := measured[caches.Levee]
	if !ok || best == 0 {
		return []string{report.None, target}
	}
	ratio := ours.PerSecond / best
	met := ratio >= row.target && (!row.allocationFree || ours.AllocationFree())
	return []string{report.Ratio(ratio), target, report.Verdict(met)}
}
