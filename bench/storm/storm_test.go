package main

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/caches"
)

var testScale = scale{divisor: 100, overload: 10 * time.Second}

// play runs a scenario on synctest's clock.
func play(t *testing.T, s scenario, cache string) (f figures) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		f, err = s.play(cache)
		require.NoError(t, err)
		time.Sleep(time.Minute) // a peer's refreshes end by themselves
	})
	return f
}

func TestEveryScenarioYieldsItsFigures(t *testing.T) {
	for _, s := range scenarios(testScale) {
		// theine loads under a mutex, which stops synctest's clock, and otter's cleanup runs outside the bubble.
		for _, cache := range slices.DeleteFunc(slices.Clone(s.caches), needsRealClock) {
			t.Run(s.name+"/"+cache, func(t *testing.T) {
				f := play(t, s, cache)
				for _, l := range s.lines {
					assert.Contains(t, f, l.figure)
				}
			})
		}
	}
}

func needsRealClock(cache string) bool { return cache == caches.Theine || cache == caches.Otter }

func TestFiguresTellCachesApart(t *testing.T) {
	assert.InDelta(t, 400, play(t, absentKeys(testScale), caches.LRU)[queries], 0)
	assert.Less(t, play(t, absentKeys(testScale), caches.Levee)[queries], 20.0)
	assert.InDelta(t, 100, play(t, coldStart(testScale), caches.LRU)[peakAtOnce], 0)
	assert.Positive(t, play(t, outage(testScale), caches.LRU)[failed])
	assert.Zero(t, play(t, outage(testScale), caches.Levee)[failed])
	assert.Positive(t, play(t, expiryWithStale(testScale), caches.Sturdyc)[pastTTL])
	assert.Zero(t, play(t, expiryWithLoadMany(testScale), caches.Sturdyc)[pastTTL])
}

func TestPeersOnTheRealClock(t *testing.T) {
	for _, cache := range []string{caches.Otter, caches.Theine} {
		f, err := absentKeys(testScale).play(cache)
		require.NoError(t, err)
		assert.InDelta(t, 400, f[queries], 0, cache)
	}
}

func TestBestPeerMustQualify(t *testing.T) {
	s := scenario{lines: []line{atMostOfBest(queries, 0.5).among(func(f figures) bool { return f[failed] == 0 })}}
	table := s.table([]string{caches.Levee, caches.Otter, caches.LRU}, map[string]figures{
		caches.Levee: {queries: 10}, caches.Otter: {queries: 40}, caches.LRU: {queries: 1, failed: 1},
	})
	assert.Equal(t, [][]string{{queries, "10", "40", "1", "0.250x", "at most 0.5x", "met"}}, table.Rows)
}
