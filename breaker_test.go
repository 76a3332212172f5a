package levee_test

import (
	"context"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// trip fails the origin and asks for new keys, from 1000 up, until the breaker opens.
func trip(t *testing.T, c *cache, db *origin) {
	t.Helper()
	db.failWith(errDown)
	for key := 1000; !c.Stats().BreakerOpen; key++ {
		require.Less(t, key, 1100, "the breaker stays closed")
		require.Error(t, getErr(t, c, key))
		synctest.Wait()
	}
}

// traffic asks for a new key, from first up, every 10 ms for d, and returns the Gets.
func traffic(t *testing.T, c *cache, first int, d time.Duration) (gets []*pending[row]) {
	for i := range int(d / (10 * time.Millisecond)) {
		gets = append(gets, startGet(t.Context(), c, first+i))
		advance(10 * time.Millisecond)
	}
	return gets
}

func TestBreakerOpensRefusesAtOnceAndClosesByItself(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{})
		get(t, c, 1)
		trip(t, c, db)
		before := db.count()
		refused := startGet(t.Context(), c, 2)
		require.True(t, refused.done())
		assert.ErrorIs(t, refused.err, levee.ErrOverloaded)
		assert.Equal(t, before, db.count())
		get(t, c, 1)

		db.failWith(nil)
		advance(time.Second)
		get(t, c, 2)
		allSucceed(t, traffic(t, c, 10, time.Second))
		assert.False(t, c.Stats().BreakerOpen)
	})
}

func TestOpenBreakerProbesOnceACooldown(t *testing.T) {
	each(t, map[string][2]time.Duration{"default": {0, time.Second}, "set": {3 * time.Second, 3 * time.Second}},
		func(t *testing.T, cooldown [2]time.Duration) {
			c, db := single(t, options{Guard: guard(levee.GuardOptions{Cooldown: cooldown[0]})})
			trip(t, c, db)
			before := db.count()
			traffic(t, c, 2000, 5*cooldown[1]+cooldown[1]/2)
			assert.Equal(t, 5, db.count()-before)
		})
}

func TestBreakerSendsOneProbeAtATimeAndSurvivesItsProber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		trip(t, c, db)
		before := db.count()
		db.failWith(nil)
		db.hold()
		advance(time.Second)
		ctx, leave := leaving(t)
		startGet(ctx, c, 0)
		others := startGets(t.Context(), c, span(1, 101))
		leave()
		traffic(t, c, 2000, 3*time.Second)
		assert.Equal(t, before+1, db.count())
		db.release()
		for _, p := range others {
			require.True(t, p.done())
		}
		assert.Len(t, getMany(t, c, span(0, 101)), 101)
	})
}

func TestLostProbeDoesNotStickTheBreaker(t *testing.T) {
	each(t, map[string]func(*origin){
		"hang":   (*origin).hold,
		"panic":  func(db *origin) { db.onCall(func(context.Context, []int) error { panic("boom") }) },
		"Goexit": func(db *origin) { db.onCall(func(context.Context, []int) error { runtime.Goexit(); return nil }) },
	}, func(t *testing.T, breakProbe func(*origin)) {
		c, db := single(t, options{})
		trip(t, c, db)
		breakProbe(db)
		advance(time.Second)
		require.NotErrorIs(t, getErr(t, c, 1), levee.ErrOverloaded)
		db.pass()
		db.failWith(nil)
		advance(time.Second)
		get(t, c, 1)
	})
}

func TestBreakerOpensWhenTheOriginHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: guard(levee.GuardOptions{Timeout: 100 * time.Millisecond})})
		db.takes(time.Hour)
		traffic(t, c, 0, time.Second)
		assert.True(t, c.Stats().BreakerOpen)
	})
}

func TestBreakerOpensAfterALongHealthyRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := batched(t, options{})
		for key := range 900 {
			get(t, c, key)
		}
		trip(t, c, db)
	})
}

func TestCooldownOffMeansNoBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: noBreaker()})
		db.failWith(errDown)
		for key := range 500 {
			require.ErrorIs(t, getErr(t, c, key), errDown)
		}
	})
}

func TestSharedBreakerProtectsEveryCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(4)
		failing, db := single(t, options{Guard: g})
		other, _ := single(t, options{Guard: g})
		trip(t, failing, db)
		assert.ErrorIs(t, getErr(t, other, 1), levee.ErrOverloaded)
		assert.True(t, other.Stats().BreakerOpen)
	})
}

func TestHealthyOriginNeverOpensTheBreaker(t *testing.T) {
	each(t, map[string]func(t *testing.T, c *cache, db *origin, round int){
		"not found": func(t *testing.T, c *cache, _ *origin, round int) { notFound(t, c, -1-round) },
		"callers that leave": func(t *testing.T, c *cache, db *origin, round int) {
			db.takes(2 * time.Millisecond)
			require.Error(t, startGet(within(t, time.Millisecond), c, round).wait().err)
		},
		"queueing": func(t *testing.T, c *cache, db *origin, round int) {
			db.takes(9 * time.Second)
			for _, p := range startGets(t.Context(), c, span(round*10, round*10+10)) {
				p.wait()
			}
		},
		"one bad key": func(t *testing.T, c *cache, db *origin, _ int) {
			db.poison(1)
			require.ErrorIs(t, getErr(t, c, 1), errDown)
		},
		"bad keys among good": func(t *testing.T, c *cache, db *origin, round int) {
			db.poison(span(0, 50)...)
			for i := range 3 {
				require.ErrorIs(t, getErr(t, c, (3*round+i)%50), errDown)
			}
			get(t, c, 100+round)
		},
		"bad keys that outnumber good": func(t *testing.T, c *cache, db *origin, round int) {
			db.poison(span(0, 50)...)
			for key := range min(round, 50) {
				require.ErrorIs(t, getErr(t, c, key), errDown)
			}
			get(t, c, 100+round)
		},
	}, func(t *testing.T, play func(*testing.T, *cache, *origin, int)) {
		for _, openWith := range loaders {
			c, db := openWith(t, options{MaxBatch: 2, Guard: slots(2)})
			for round := range 100 {
				play(t, c, db, round)
				require.False(t, c.Stats().BreakerOpen, "round %d", round)
			}
		}
	})
}

func TestCacheThatStartsToFailDoesNotShutOutOthersOfItsGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := slots(32)
		busy, busyDB := single(t, options{Guard: g})
		quiet, _ := single(t, options{Guard: g})
		refused := 0
		for i := range 10_000 {
			if i == 1050 {
				busyDB.failWith(errDown) // its table was renamed; the database is well
			}
			_ = getErr(t, busy, i)
			if i%97 == 0 && getErr(t, quiet, i) != nil {
				refused++
			}
			advance(time.Millisecond)
		}
		assert.Zero(t, refused, "of 104 loads of the healthy cache")
	})
}

func TestOutageIsAnsweredStaleWithFewQueriesAndHeals(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		c, db := openWith(t, options{TTL: time.Minute, StaleIfError: time.Hour})
		keys := span(0, 200)
		getMany(t, c, keys)
		advance(time.Minute)
		db.takes(2 * time.Millisecond)
		db.failWith(errDown)
		before := db.count()
		read := func(d time.Duration) {
			for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
				allSucceed(t, startGets(t.Context(), c, keys))
			}
		}
		read(3 * time.Second)
		assert.LessOrEqual(t, db.count()-before, 130)
		db.failWith(nil)
		read(2 * time.Second)
		assert.Equal(t, 200, fresh(c, keys...))
	})
}

func TestRareBadKeysInAColdCacheDoNotOpenTheBreaker(t *testing.T) {
	each(t, map[string]filler{"GetMany": fillers["GetMany"], "Warm": fillers["Warm"]}, func(t *testing.T, fill filler) {
		for _, oneIn := range []int{100, 50} {
			var log journal
			c, db := batched(t, options{Logger: log.logger()})
			db.takes(2 * time.Millisecond)
			db.poison(slices.DeleteFunc(span(0, 5000), func(key int) bool { return key%oneIn != 42 })...)
			for range 3 {
				assert.ErrorIs(t, fill(t.Context(), c, span(0, 5000)), errDown)
			}
			assert.Empty(t, log.lines("breaker"), "one key in %d", oneIn)
			assert.Equal(t, 5000-5000/oneIn, c.Len(), "one key in %d", oneIn)
		}
	})
}

func TestGetManyOutlastsTheProbeOfAnIdleBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		get(t, c, 1)
		trip(t, c, db)
		db.failWith(nil)
		db.takes(time.Millisecond)
		advance(time.Hour)
		assert.Len(t, getMany(t, c, span(0, 100)), 100)
	})
}

func TestFloodOfBadKeysCannotHoldTheBreakerOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		get(t, c, 1)
		trip(t, c, db)
		db.poison(span(2000, 3000)...)
		traffic(t, c, 2000, 5*time.Second)
		get(t, c, 2)
	})
}

func TestProbeMayLoadNestedKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Guard: slots(1)})
		trip(t, c, db)
		db.needs(c, map[int]int{1: 2})
		advance(time.Second)
		get(t, c, 1)
		assert.False(t, c.Stats().BreakerOpen)
	})
}

func TestBreakerClosesWithNoTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{})
		get(t, c, 1)
		trip(t, c, db)
		advance(time.Minute)
		require.True(t, c.Stats().BreakerOpen)

		db.failWith(nil)
		advance(2 * time.Second)
		assert.False(t, c.Stats().BreakerOpen)
	})
}
