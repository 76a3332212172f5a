package levee_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestOriginNeverSeesMoreThanMaxLoads(t *testing.T) {
	each(t, map[string][2]int{"default": {0, 32}, "one": {1, 1}, "five": {5, 5}}, func(t *testing.T, limit [2]int) {
		c, db := single(t, options{Guard: slots(limit[0])})
		db.takes(time.Millisecond)
		allSucceed(t, startGets(t.Context(), c, span(0, 500)))
		assert.Equal(t, limit[1], db.mostAtOnce())
	})
}

func TestSharedGuardLimitsCachesOfAnyTypesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(3)
		c, db := single(t, options{Guard: g})
		names := open(t, levee.Options[string, int]{Guard: g, Load: func(ctx context.Context, key string) (int, error) {
			_, err := db.load(ctx, 0)
			return len(key), err
		}})
		db.takes(time.Millisecond)
		gets := startGets(t.Context(), c, span(0, 50))
		assert.Len(t, must(names.GetMany(t.Context(), strings.Split("abcdefghij", ""))), 10)
		allSucceed(t, gets)
		assert.Equal(t, 3, db.mostAtOnce())
	})
}

// busiestSecond returns the most calls that began within one second.
func busiestSecond(calls []call) (most int) {
	first := 0
	for i, c := range calls {
		for c.at.Sub(calls[first].at) >= time.Second {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

func TestOriginNeverSeesMoreThanLoadsPerSecond(t *testing.T) {
	each(t, map[string]int{"1": 1, "7": 7, "100": 100, "2000": 2000}, func(t *testing.T, rate int) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{LoadsPerSecond: float64(rate)})})
		advance(time.Hour) // idle time buys no burst
		gets := startGets(t.Context(), c, span(0, 3*rate))
		allSucceed(t, gets)
		assert.LessOrEqual(t, busiestSecond(db.log()), rate)
		assert.GreaterOrEqual(t, busiestSecond(db.log()), rate*9/10)
	})
}

func TestLoadsPerSecondMayBeAFraction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{LoadsPerSecond: 0.5})})
		get(t, c, 1)
		get(t, c, 2)
		calls := db.log()
		assert.InDelta(t, 2, calls[1].at.Sub(calls[0].at).Seconds(), 0.1)
	})
}

func TestOnlyMaxLoadsAbandonedCallsGiveTheirSlotsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard(levee.GuardOptions{MaxLoads: 2, Timeout: time.Second, Cooldown: levee.Off})
		c, db := single(t, options{Guard: g})
		db.hold()
		for key := range 4 {
			assert.ErrorIs(t, getErr(t, c, key), context.DeadlineExceeded)
		}
		assert.ErrorIs(t, getErr(t, c, 4), levee.ErrOverloaded)
		assert.Equal(t, 4, db.count())
		db.release()
		db.takes(time.Millisecond)
		allSucceed(t, startGets(t.Context(), c, span(10, 20)))
		db.hold()
		startGets(t.Context(), c, span(20, 30))
		assert.Equal(t, 2, c.SlotsInUse(), "no slot was lost or made")
	})
}

func TestCallersGoBeforeRefreshesAndWarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off, Guard: slots(1)})
		get(t, c, 1)
		advance(95 * time.Second)
		db.hold()
		startGet(t.Context(), c, 0)
		get(t, c, 1)
		warm := startDo(func() error { return c.Warm(t.Context(), []int{2}) })
		startGet(t.Context(), c, 3)
		startGet(t.Context(), c, 4)
		db.release()
		warm.succeeds(t)
		asked := db.asked()
		assert.ElementsMatch(t, []int{3, 4}, asked[2:4])
		assert.ElementsMatch(t, []int{1, 2}, asked[4:])
	})
}

func TestCallerPromotesTheBackgroundLoadThatItJoins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(1)})
		db.hold()
		startGet(t.Context(), c, 0)
		for key := 1; key <= 3; key++ {
			startDo(func() error { return c.Warm(t.Context(), []int{key}) })
		}
		startGet(t.Context(), c, 2)
		db.release()
		assert.Equal(t, []int{0, 2}, db.asked()[:2])
		assert.Equal(t, 4, db.count())
	})
}

func TestQueuedLoadThatNobodyWaitsForIsDropped(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{Guard: slots(1)})
		db.hold()
		startGet(t.Context(), c, 0)
		ctx, leave := leaving(t)
		startGets(ctx, c, []int{1, 1, 2})
		start(func() (map[int]row, error) { return c.GetMany(ctx, span(10, 1000)) })
		startDo(func() error { return c.Warm(ctx, span(1000, 2000)) })
		stays := startGet(t.Context(), c, 2)
		leave()
		assert.Equal(t, 1, c.Stats().Queued)
		db.release()
		stays.succeeds(t)
		assert.Equal(t, []int{0, 2}, db.asked())
		assert.Equal(t, row{1, 1}, get(t, c, 1))
	})
}

func TestLoadThatCannotStartWithinMaxWaitIsShed(t *testing.T) {
	each(t, map[string][2]time.Duration{"default": {0, 5 * time.Second}, "set": {time.Second, time.Second}},
		func(t *testing.T, wait [2]time.Duration) {
			c, db := single(t, options{Guard: guard(levee.GuardOptions{MaxLoads: 1, MaxWait: wait[0]})})
			db.hold()
			startGet(t.Context(), c, 0)
			shed := startGet(t.Context(), c, 1).wait()
			assert.ErrorIs(t, shed.err, levee.ErrOverloaded)
			assert.Equal(t, wait[1], shed.took)
			db.release()
			assert.Equal(t, []int{0}, db.asked())
			get(t, c, 1)
		})
}

func TestTimeoutIsTenSecondsByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		db.hold()
		assert.Equal(t, 10*time.Second, startGet(t.Context(), c, 1).wait().took)
	})
}

func TestGuardMayWaitAndLoadForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{
			TTL: levee.Never, Guard: guard(levee.GuardOptions{MaxLoads: 1, MaxWait: levee.Never, Timeout: levee.Never}),
		})
		db.takes(24 * time.Hour)
		allSucceed(t, startGets(t.Context(), c, span(0, 3)))
	})
}

func TestOverloadKeepsTheOriginBusyAndTheQueueFlat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{MaxLoads: 2, MaxWait: time.Second})})
		db.takes(100 * time.Millisecond)
		for key := range 2000 {
			launch(func() (row, error) { return c.Get(t.Context(), key) })
			advance(5 * time.Millisecond)
			require.LessOrEqual(t, c.Stats().Queued, 201)
		}
		assert.GreaterOrEqual(t, c.Len(), 180, "of the 200 that the origin can serve")
		assert.False(t, c.Stats().BreakerOpen)
	})
}

// occupy keeps n of the guard's slots busy with callers until the test ends.
func occupy(t *testing.T, g *levee.Guard, n int) {
	c, db := single(t, options{Guard: g, TTLFor: func(int, row) time.Duration { return 0 }})
	db.takes(10 * time.Millisecond)
	for key := range n {
		go func() {
			for t.Context().Err() == nil {
				_, _ = c.Get(t.Context(), key)
			}
		}()
		advance(300 * time.Microsecond)
	}
}

func TestBackgroundWorkGoesOnWhileSlotsAreFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(32)
		occupy(t, g, 26)
		c, db := single(t, options{TTL: time.Second, Guard: g})
		db.takes(time.Millisecond)
		get(t, c, 1)
		for range 300 {
			time.Sleep(10 * time.Millisecond)
			if !assert.Equal(t, levee.SourceMemory, lookup(t, c, 1).Source, "a steady reader waited") {
				break
			}
		}
		assert.NoError(t, c.Warm(t.Context(), span(10, 20)))
	})
}
