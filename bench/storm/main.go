// Storm sends floods, mass expiry, an outage and overload at levee and other caches, and counts what reaches a
// simulated database. docs/storm.md describes the scenarios and how each peer is tuned.
package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/report"
)

var (
	peers     = []string{caches.Otter, caches.Sturdyc, caches.Theine, caches.LRU}
	allCaches = append([]string{caches.Levee}, peers...)
)

// scenario is one kind of trouble, and the figures that it yields.
type scenario struct {
	name, title string
	note        string
	caches      []string
	minRounds   int // for a scenario that is short and noisy
	play        func(cache string) (figures, error)
	lines       []line
}

// figures are one cache's results, by name.
type figures map[string]float64

// line is a row of a scenario's table.
type line struct {
	figure string
	higher bool // more is better
	// rivals says which peers count for the best; nil: all.
	rivals func(figures) bool
	target string
	// met judges levee's figure. best is NaN if no peer ran, and then a relative target has no verdict.
	met      func(ours, best float64) bool
	relative bool
}

func atMost(figure string, limit float64) line {
	return line{
		figure: figure, target: "at most " + report.Number(limit),
		met: func(ours, _ float64) bool { return ours <= limit },
	}
}

func atLeast(figure string, limit float64) line {
	return line{
		figure: figure, higher: true, target: "at least " + report.Number(limit),
		met: func(ours, _ float64) bool { return ours >= limit },
	}
}

func atMostOfBest(figure string, share float64) line {
	return line{
		figure: figure, target: fmt.Sprintf("at most %gx", share), relative: true,
		met: func(ours, best float64) bool { return ours <= share*best },
	}
}

func (l line) among(rivals func(figures) bool) line {
	l.rivals = rivals
	return l
}

func main() {
	var names []string
	for _, s := range scenarios(fullScale) {
		names = append(names, s.name)
	}
	cli.Program{
		Rows: names, Caches: allCaches, Rounds: 1,
		Duration: fullScale.overload, DurationHelp: "length of the overload; the other scenarios have fixed timelines",
		Run: func(out io.Writer, settings cli.Settings) error {
			scale := fullScale
			scale.overload = settings.Duration
			return run(out, scenarios(scale), settings)
		},
	}.Main()
}

func run(out io.Writer, scenarios []scenario, settings cli.Settings) error {
	for _, s := range scenarios {
		names := settings.Caches.Of(s.caches...)
		if !settings.Rows.Has(s.name) || len(names) == 0 {
			continue
		}
		results, err := s.medians(names, max(settings.Rounds, s.minRounds))
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		if _, err := fmt.Fprint(out, s.table(names, results)); err != nil {
			return err
		}
	}
	return nil
}

func (s scenario) medians(names []string, rounds int) (map[string]figures, error) {
	samples := map[string][]figures{}
	for range rounds {
		for _, name := range names {
			runtime.GC()
			result, err := s.play(name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			samples[name] = append(samples[name], result)
		}
	}
	medians := map[string]figures{}
	for name, results := range samples {
		medians[name] = figures{}
		for figure := range results[0] {
			medians[name][figure] = report.MedianOf(results, func(f figures) float64 { return f[figure] })
		}
	}
	return medians, nil
}

func (s scenario) table(names []string, results map[string]figures) *report.Table {
	table := &report.Table{
		Title: s.title, Note: s.note,
		Header: slices.Concat([]string{""}, names, []string{"to best peer", "target", ""}),
	}
	for _, l := range s.lines {
		cells := []string{l.figure}
		var rivals []float64
		for _, name := range names {
			cells = append(cells, report.Number(results[name][l.figure]))
			if name != caches.Levee && (l.rivals == nil || l.rivals(results[name])) {
				rivals = append(rivals, results[name][l.figure])
			}
		}
		best := math.NaN()
		if len(rivals) > 0 && l.higher {
			best = slices.Max(rivals)
		} else if len(rivals) > 0 {
			best = slices.Min(rivals)
		}
		if ours, ran := results[caches.Levee][l.figure]; ran {
			cells = append(cells, report.Ratio(ours/best), l.target)
			if l.met != nil && (!l.relative || len(rivals) > 0) {
				cells = append(cells, report.Verdict(l.met(ours, best)))
			}
		}
		table.Add(cells...)
	}
	return table
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
