package main

import (
	"slices"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const hotCount, hotTarget = 100, 90

// hotPhase is traffic with one ranking of the keys. The target applies at its last check.
type hotPhase struct {
	label  string
	checks []time.Duration // since the phase began
}

type hotCheck struct{ reads, found int }

func (s survey) hotKeys() (*report.Table, error) {
	keys := workload.Keys(max(100_000/s.divisor, 2*hotCount), workload.ID)
	phases := []hotPhase{
		{"start", []time.Duration{s.Duration, 15 * s.Duration}},
		{"shift", []time.Duration{s.Duration, 15 * s.Duration, 50 * s.Duration}},
	}
	table := &report.Table{
		Title:  "HotKeys(100) on Zipf reads of " + report.Count(len(keys)) + " keys",
		Header: []string{"cache", "since the", "time", "reads", "of the true hundred", "target", ""},
		Note: "One goroutine reads at full speed. At the shift every key gets a new random rank. " +
			"otter's answer is the first hundred of Hottest.",
	}
	for _, name := range s.Caches.Of(caches.Levee, caches.Otter) {
		rounds := make([][][]hotCheck, s.Rounds)
		for round := range rounds {
			var err error
			if rounds[round], err = playHotPhases(name, keys, phases, round); err != nil {
				return nil, err
			}
		}
		for p, phase := range phases {
			for c, at := range phase.checks {
				reads := report.MedianOf(rounds, func(round [][]hotCheck) int { return round[p][c].reads })
				found := report.MedianOf(rounds, func(round [][]hotCheck) int { return round[p][c].found })
				cells := []string{name, phase.label, report.Duration(at), report.Count(reads), report.Count(found)}
				if name == caches.Levee && c == len(phase.checks)-1 {
					cells = append(cells, "at least "+report.Count(hotTarget), report.Verdict(found >= hotTarget))
				}
				table.Add(cells...)
			}
		}
	}
	return table, nil
}

// playHotPhases returns the checks of each phase.
func playHotPhases(name string, keys []int64, phases []hotPhase, round int) ([][]hotCheck, error) {
	cache, err := caches.NewResident(name, keys, caches.Config[int64, int64]{})
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	checks := make([][]hotCheck, len(phases))
	for p, phase := range phases {
		ranked := workload.Shuffled(uint64(round*len(phases)+p), keys)
		cursor := workload.NewCursor(workload.Zipf(20*len(keys), ranked), 0, 1)
		start, reads := time.Now(), 0
		for _, at := range phase.checks {
			for time.Since(start) < at {
				piece := cursor.Next(1000)
				if err := cache.Read(piece); err != nil {
					return nil, err
				}
				reads += len(piece)
			}
			isWrong := func(key int64) bool { return !slices.Contains(ranked[:hotCount], key) }
			found := slices.DeleteFunc(hottest(cache.Cache, hotCount), isWrong)
			checks[p] = append(checks[p], hotCheck{reads, len(found)})
		}
	}
	return checks, nil
}
