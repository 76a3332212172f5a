package levee_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/tier"
)

// counted returns the counts and levels of a cache, without the histogram.
func counted(c *cache) levee.Stats {
	synctest.Wait()
	s := c.Stats()
	s.LoadLatency = levee.Histogram{}
	return s
}

func TestStatsCountEachKindOfAnswerOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, exact(options{
			Name: "users", TTL: time.Minute, StaleIfError: time.Hour, ValidKey: func(key int) bool { return key != 9 },
			Fallback: func(_ context.Context, key int, cause error) (row, error) {
				return row{}, map[int]error{3: cause}[key]
			},
		}))
		want := levee.Stats{Name: "users"}
		step := func(key int, counts ...*uint64) {
			t.Helper()
			_ = getErr(t, c, key)
			for _, count := range counts {
				*count++
			}
			want.LoadedKeys = want.Loads
			assert.Equal(t, want, counted(c))
		}
		step(9, &want.InvalidKeys)
		want.Entries = 1
		step(1, &want.OriginAnswers, &want.Loads)
		step(1, &want.Hits)
		advance(time.Minute)
		want.NegativeEntries = 1
		step(-1, &want.OriginAnswers, &want.Loads)
		step(-1, &want.NegativeHits)
		db.failWith(errDown)
		step(1, &want.StaleAnswers, &want.Loads, &want.LoadErrors)
		step(2, &want.FallbackAnswers, &want.Loads, &want.LoadErrors)
		step(3, &want.FailedAnswers, &want.Loads, &want.LoadErrors)
	})
}

func TestStatsCountTheKeysOfGetManyAndRefreshes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{TTL: 100 * time.Second, Jitter: levee.Off})
		getMany(t, c, span(0, 10))
		advance(95 * time.Second)
		getMany(t, c, span(0, 4))
		advance(2 * time.Second)
		s := counted(c)
		assert.Contains(t, []uint64{2, 3}, s.Loads)
		assert.Equal(t, levee.Stats{
			Hits: 4, OriginAnswers: 10, Refreshes: 4, Loads: s.Loads, LoadedKeys: 14, Entries: 10,
		}, s)
	})
}

func TestStatsShowThisCachesShareOfTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(1)
		c, db := single(t, options{Guard: g})
		other, _ := single(t, options{Guard: g})
		db.hold()
		startGet(t.Context(), c, 1)
		startGets(t.Context(), c, []int{1, 1, 2, 3})
		assert.Equal(t, levee.Stats{Running: 1, Queued: 2, JoinedLoads: 2}, counted(c))
		advance(11 * time.Second)
		assert.Equal(t, levee.Stats{JoinedLoads: 2, Shed: 2, FailedAnswers: 5, Loads: 1, LoadedKeys: 1, LoadErrors: 1},
			counted(c))
		db.release()
		assert.EqualValues(t, 1, c.Stats().Loads, "an abandoned call counts once")
		assert.Zero(t, counted(other))
	})
}

func TestStatsHoldTheLatencyOfEachLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{Timeout: levee.Never})})
		want := levee.Histogram{Bounds: c.Stats().LoadLatency.Bounds}
		require.True(t, slices.IsSorted(want.Bounds[:]))
		for i, bound := range want.Bounds {
			for over := range 2 {
				took := bound + time.Duration(over)
				db.takes(took)
				get(t, c, 2*i+over)
				want.Counts[i+over]++
				want.Sum += took
			}
		}
		assert.Equal(t, want, c.Stats().LoadLatency)
	})
}

func TestStatsShowWeightAndEvictions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{MaxWeight: 100, Weigh: weighing(10)})
		require.NoError(t, fillers["Set"](t.Context(), c, span(0, 25)))
		assert.Equal(t, levee.Stats{Entries: 10, Weight: 100, Evictions: 15}, counted(c))
		require.NoError(t, c.Clear(t.Context()))
		assert.Equal(t, levee.Stats{Evictions: 15}, counted(c))
	})
}

func TestStatsShowTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bitmap"], levee.GateOptions{}, func(scans *origin) { scans.failWith(errDown) })
		assert.Equal(t, levee.Stats{GateScanErrors: 1}, counted(g.cache))
		g.scans.failWith(nil)
		g.nextScan()
		g.db.write(5, 0)
		notFound(t, g.cache, 5)
		notFound(t, g.cache, -1)
		notFound(t, g.cache, -2)
		advance(time.Second)
		notFound(t, g.cache, -1)
		assert.Equal(t, levee.Stats{
			GateScanErrors: 1, GateActive: true, GateAge: time.Since(g.scans.log()[1].at),
			GateFalsePositives: 1, GateRejections: 2, GateRechecks: 1,
			OriginAnswers: 2, Loads: 2, LoadedKeys: 2, NegativeEntries: 2,
		}, counted(g.cache))
	})
}

func TestStatsShowTheTier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{Tier: &fakeTier{
			shared: map[int]row{1: {1, 1}},
			stats:  tier.Stats{Down: true, Errors: 2, Oversized: 3, Deferred: 4, Lag: 5},
		}})
		get(t, c, 1)
		assert.Equal(t, levee.Stats{
			TierAnswers: 1, Entries: 1, TierDown: true, TierErrors: 2, TierOversized: 3, DeferredWrites: 4, TierLag: 5,
		}, counted(c))
	})
}
