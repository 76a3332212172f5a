package clock_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/clock"
)

func busyClock(t *testing.T) *clock.Clock {
	c := clock.New()
	t.Cleanup(c.Close)
	c.Busy()
	c.Busy()
	require.NotEqual(t, clock.Forever, c.Horizon())
	return c
}

func TestAddSaturates(t *testing.T) {
	assert.Equal(t, clock.Time(3), clock.Time(1).Add(2))
	assert.Equal(t, clock.Time(-1), clock.Time(1).Add(-2))
	assert.Equal(t, clock.Time(1), clock.Time(1).Add(0))
	assert.Equal(t, clock.Forever, clock.Time(1).Add(math.MaxInt64))
	assert.Equal(t, clock.Forever, clock.Forever.Add(1))
}

func TestClockCountsFromItsOwnStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		c := clock.New()
		time.Sleep(time.Minute)
		now := c.Now()
		assert.Equal(t, time.Minute, now.Sub(0))
		assert.Equal(t, now, c.At(time.Now()))
		assert.True(t, c.Wall(now).Equal(time.Now()))
		assert.False(t, c.Before(now))
		assert.True(t, c.Before(now+1))
	})
}

func TestQuietClockCachesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.New()
		for range 10 {
			c.Busy()
			assert.Equal(t, clock.Forever, c.Horizon())
			time.Sleep(2 * time.Millisecond)
			assert.Equal(t, c.Now(), c.Recent())
		}
	})
}

func TestBusyClockStaysExactAboutDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyClock(t)
		for range 1000 {
			time.Sleep(100 * time.Microsecond)
			now := c.Busy()
			require.Greater(t, c.Horizon(), now)
			require.False(t, c.Before(now))
			require.True(t, c.Before(now+1))
			require.LessOrEqual(t, c.Recent(), now)
			require.LessOrEqual(t, now.Sub(c.Recent()), 5*time.Millisecond)
		}
	})
}

func TestCachedReadingIsWithdrawnOnceTheClockIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyClock(t)
		time.Sleep(5 * time.Millisecond)
		synctest.Wait()
		assert.Equal(t, clock.Forever, c.Horizon())
	})
}

func TestCallerWithdrawsAReadingThatTheTimerLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyClock(t)
		c.StarveTimer()
		time.Sleep(6 * time.Millisecond)
		require.NotEqual(t, clock.Forever, c.Horizon())
		c.Busy()
		assert.Equal(t, clock.Forever, c.Horizon())
	})
}

func TestClosedClockTellsTheTimeAndCachesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyClock(t)
		c.Close()
		c.Busy()
		c.Busy()
		assert.Equal(t, clock.Forever, c.Horizon())
		time.Sleep(time.Second)
		assert.Equal(t, clock.Time(time.Second), c.Now())
	})
}
