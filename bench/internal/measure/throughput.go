// Package measure times operations and weighs the heap.
package measure

import (
	"math"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/levee/levee/bench/internal/report"
)

const (
	// A goroutine reads the clock between steps, which grow until that costs nothing.
	longEnoughStep = 100 * time.Microsecond
	largestStep    = 1 << 14
)

// Step performs about n operations and returns how many it did. The loop is the caller's, so that nothing of this
// package runs between two operations.
type Step func(n int) (int, error)

// Work makes the Step of one goroutine among several.
type Work func(goroutine, goroutines int) Step

// Speed is the outcome of timing some Work.
type Speed struct {
	PerSecond float64 // operations, over all goroutines
	Allocs    float64 // for each operation, background goroutines included
}

// Millions formats the rate in millions a second.
func (s Speed) Millions() string { return report.Number(s.PerSecond / 1e6) }

// AllocsText formats the allocations, rounded to hundredths.
func (s Speed) AllocsText() string {
	return report.Number(math.Round(100*s.Allocs) / 100)
}

// AllocationFree reports whether allocations round to zero; timers and the harness make a few.
func (s Speed) AllocationFree() bool { return s.Allocs < 0.005 }

// Plan says how to time.
type Plan struct {
	Goroutines int
	Rounds     int
	Duration   time.Duration // of one Work in one round
}

// Compare times each Work once a round, starting each round with another, and returns the medians. A nil Work has a
// zero Speed.
func (p Plan) Compare(works ...Work) ([]Speed, error) {
	steps := make([][]Step, len(works))
	for i, work := range works {
		for goroutine := 0; work != nil && goroutine < p.Goroutines; goroutine++ {
			steps[i] = append(steps[i], work(goroutine, p.Goroutines))
		}
	}
	samples := make([][]Speed, len(works))
	for round := range p.Rounds {
		for turn := range works {
			i := (round + turn) % len(works)
			if works[i] == nil {
				continue
			}
			speed, err := timeSteps(steps[i], p.Duration)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], speed)
		}
	}
	medians := make([]Speed, len(works))
	for i, speeds := range samples {
		medians[i].PerSecond = report.MedianOf(speeds, func(s Speed) float64 { return s.PerSecond })
		medians[i].Allocs = report.MedianOf(speeds, func(s Speed) float64 { return s.Allocs })
	}
	return medians, nil
}

func timeSteps(steps []Step, duration time.Duration) (Speed, error) {
	var before, after runtime.MemStats
	var group errgroup.Group
	done := make([]int64, len(steps))
	runtime.ReadMemStats(&before)
	start := time.Now()
	for i, step := range steps {
		group.Go(func() (err error) {
			done[i], err = repeat(step, start, duration)
			return err
		})
	}
	err := group.Wait()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	var total float64
	for _, n := range done {
		total += float64(n)
	}
	return Speed{PerSecond: total / elapsed.Seconds(), Allocs: float64(after.Mallocs-before.Mallocs) / total}, err
}

func repeat(step Step, start time.Time, duration time.Duration) (total int64, err error) {
	for size, last := 1, time.Since(start); ; {
		n, err := step(size)
		total += int64(n)
		now := time.Since(start)
		if err != nil || now >= duration {
			return total, err
		}
		if now-last < longEnoughStep {
			size = min(2*size, largestStep)
		}
		last = now
	}
}
