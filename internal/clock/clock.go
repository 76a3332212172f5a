// Package clock is the monotonic time of one cache, with a cached reading for the hit path.
package clock

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Time is nanoseconds since a Clock was made.
type Time int64

// Forever is later than every other Time.
const Forever Time = math.MaxInt64

// Add returns t+d, or Forever if that overflows.
func (t Time) Add(d time.Duration) Time {
	if sum := t + Time(d); d <= 0 || sum > t {
		return sum
	}
	return Forever
}

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

const (
	// margin is how late the timer that withdraws a cached reading may be without harm.
	margin = time.Second
	// shelfLife is how long one cached reading is used.
	shelfLife = 5 * time.Millisecond
	// busyGap is the longest gap between two calls of Busy that makes caching worth a timer.
	busyGap = time.Millisecond
)

// Clock tells the time. Each cache has its own, since a shared epoch would ignore a synctest bubble.
type Clock struct {
	epoch   time.Time
	horizon atomic.Int64
	_       [64]byte // every hit reads horizon, so the fields below stay off its cache line

	mu       sync.Mutex
	lastBusy Time
	withdraw *time.Timer
	closed   bool
}

// New returns a Clock that starts at zero.
func New() *Clock {
	c := &Clock{epoch: time.Now(), lastBusy: -Time(margin)}
	c.horizon.Store(int64(Forever))
	c.withdraw = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.horizon.Store(int64(Forever))
	})
	c.withdraw.Stop()
	return c
}

// Now reads the real clock.
func (c *Clock) Now() Time { return Time(time.Since(c.epoch)) }

// At converts a reading of time.Now.
func (c *Clock) At(t time.Time) Time { return Time(t.Sub(c.epoch)) }

// Wall is the inverse of At.
func (c *Clock) Wall(t Time) time.Time { return c.epoch.Add(time.Duration(t)) }

// Horizon returns a time that has not come yet, for the price of one load. It is Forever unless the clock is busy, so
// a caller whose deadline is not beyond it must ask Now.
func (c *Clock) Horizon() Time { return Time(c.horizon.Load()) }

// Before reports whether t has yet to come, and reads the real clock only if it must.
func (c *Clock) Before(t Time) bool { return t > c.Horizon() || t > c.Now() }

// Recent returns the cached reading if there is one, else Now. It is never ahead of Now.
func (c *Clock) Recent() Time {
	if horizon := c.Horizon(); horizon != Forever {
		return horizon - Time(margin)
	}
	return c.Now()
}

// Busy is called once in a few hundred operations, and returns Now. Calls in quick succession turn the cached reading
// on; a call that finds it out of date withdraws it, so readers that starve the timer do its work.
func (c *Clock) Busy() Time {
	now := c.Now()
	if horizon := c.Horizon(); horizon != Forever {
		if now.Sub(horizon-Time(margin)) > shelfLife {
			c.horizon.Store(int64(Forever))
		}
		return now
	}
	if !c.mu.TryLock() {
		return now
	}
	defer c.mu.Unlock()
	if now.Sub(c.lastBusy) <= busyGap && !c.closed {
		// Armed first, so that a reading which is published late is withdrawn at once.
		c.withdraw.Reset(shelfLife)
		c.horizon.Store(int64(c.Now().Add(margin)))
	}
	c.lastBusy = now
	return now
}

// Close stops the clock's timer. The clock still tells the time.
func (c *Clock) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.horizon.Store(int64(Forever))
	c.withdraw.Stop()
}
