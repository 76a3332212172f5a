package main

import (
	"slices"
	"time"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

const hotCount, hotTarget = 100, 90

// hotPhase is more traffic, after which the hot keys are checked.
type hotPhase struct {
	label   string
	shifted bool
	reads   int // in all, since the start or the shift
	judged  bool
}

type hotResult struct {
	found int
	after time.Duration
}

func (s survey) hotKeys() (*report.Table, error) {
	keys := workload.Keys(max(100_000/s.divisor, 2*hotCount), workload.ID)
	million := 1_000_000 / s.divisor
	phases := []hotPhase{
		{"start", false, million / 10, false}, {"start", false, million, false}, {"start", false, 10 * million, true},
		{"shift", true, million / 10, false}, {"shift", true, million, false}, {"shift", true, 10 * million, true},
	}
	table := &report.Table{
		Title:  "HotKeys(100) on Zipf reads of " + report.Count(len(keys)) + " keys",
		Header: []string{"since the", "reads", "cache", "time", "of the true hundred", "target", ""},
		Note:   "At the shift every key gets a new random rank. otter's answer is the first hundred of Hottest.",
	}
	for _, name := range s.Caches.Of(caches.Levee, caches.Otter) {
		samples := make([][]hotResult, len(phases))
		for round := range uint64(s.Rounds) {
			results, err := playHotPhases(name, keys, phases, round)
			if err != nil {
				return nil, err
			}
			for i, result := range results {
				samples[i] = append(samples[i], result)
			}
		}
		for i, phase := range phases {
			found := report.MedianOf(samples[i], func(r hotResult) int { return r.found })
			after := report.MedianOf(samples[i], func(r hotResult) time.Duration { return r.after })
			cells := []string{phase.label, report.Count(phase.reads), name, report.Duration(after), report.Count(found)}
			if phase.judged && name == caches.Levee {
				cells = append(cells, "at least "+report.Count(hotTarget), report.Verdict(found >= hotTarget))
			}
			table.Add(cells...)
		}
	}
	return table, nil
}

func playHotPhases(name string, keys []int64, phases []hotPhase, seed uint64) (results []hotResult, _ error) {
	cache, err := caches.NewResident(name, keys, caches.Config[int64, int64]{})
	if err != nil {
		return nil, err
	}
	defer cache.Close()
	var ranked, stream []int64
	var start time.Time
	var done int
	for i, phase := range phases {
		if i == 0 || phase.shifted != phases[i-1].shifted {
			ranked = workload.Shuffled(seed*uint64(len(phases))+uint64(i), keys)
			stream = workload.Zipf(20*len(keys), ranked)
			start, done = time.Now(), 0
		}
		for ; done < phase.reads; done++ {
			if _, err := cache.Get(stream[done%len(stream)]); err != nil {
				return nil, err
			}
		}
		hot := hottest(cache.Cache, hotCount)
		found := slices.DeleteFunc(hot, func(key int64) bool { return !slices.Contains(ranked[:hotCount], key) })
		results = append(results, hotResult{len(found), time.Since(start)})
	}
	return results, nil
}
