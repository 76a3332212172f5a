package levee

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/levee/levee/internal/backoff"
	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/store"
)

func modelPick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// modelDuration draws a positive duration of any size, and often an extreme one.
func modelDuration(t *rapid.T, label string) time.Duration {
	return time.Duration(rapid.OneOf(
		rapid.SampledFrom([]int64{1, 2, 3, 1<<53 + 1, math.MaxInt64 / 2, math.MaxInt64 - 1, math.MaxInt64}),
		rapid.Int64Range(1, int64(time.Hour)),
		rapid.Int64Min(1),
	).Draw(t, label))
}

// modelFraction draws a value for Jitter or RefreshAhead.
func modelFraction(t *rapid.T, label string) float64 {
	almostOne := math.Nextafter(1, 0)
	return rapid.OneOf(
		rapid.SampledFrom([]float64{Off, 0, math.SmallestNonzeroFloat64, 0.5, almostOne}),
		rapid.Float64Range(0, almostOne),
	).Draw(t, label)
}

func TestModelLifetimeArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Options[int, int]{
			TTL:    modelDuration(t, "TTL"),
			Jitter: modelFraction(t, "Jitter"), RefreshAhead: modelFraction(t, "RefreshAhead"),
		}.withDefaults()
		began := clock.Time(rapid.Int64Range(0, int64(100*365*24*time.Hour)).Draw(t, "began"))
		took, window := modelDuration(t, "took")-1, modelDuration(t, "window")

		var values store.Store[int, int]
		for range 20 { // the jitter is not the test's to draw
			life := o.lifeOf(o.TTL, began, took)
			entry := values.NewEntry(0, 0, life)
			span, lead := entry.Expires().Sub(began), entry.Expires().Sub(entry.Due())
			require.Equal(t, life.Expires, entry.Expires())
			require.Positive(t, span)
			require.LessOrEqual(t, span, o.TTL)
			require.Greater(t, entry.Due(), began, "the entry is due as soon as it is loaded")
			require.GreaterOrEqual(t, servableUntil(entry, window), entry.Expires())
			require.LessOrEqual(t, servableUntil(entry, window).Sub(entry.Expires()), window)

			cut := values.NewEntry(0, 0, lagging(life, began.Add(window)))
			require.Equal(t, min(life.Expires, began.Add(window)), servableUntil(cut, Never))

			if life.Expires == clock.Forever {
				require.Greater(t, o.TTL, Never-1-time.Duration(began))
				require.Zero(t, lead)
				continue
			}
			require.NotEqual(t, Never, o.TTL)
			require.GreaterOrEqual(t, float64(span)+1, float64(o.TTL)*(1-o.Jitter-1e-9))
			if o.RefreshAhead == 0 {
				require.Zero(t, lead)
				continue
			}
			// An entry rounds its lead down by under 1%.
			wanted := max(float64(span)*o.RefreshAhead, float64(min(took, span/2)))
			require.GreaterOrEqual(t, float64(lead)+2, 0.99*wanted)
			require.LessOrEqual(t, float64(lead), float64(span)*max(o.RefreshAhead, 0.5)*(1+1e-9))
		}
	})
}

// The same bounds hold through the whole cache, to the nanosecond.
func TestModelValueIsServedForItsLifeAndNoLonger(t *testing.T) {
	const longest = 40 * 365 * 24 * time.Hour // a bubble's clock ends in 2262
	rapid.Check(t, func(t *rapid.T) {
		ttl, took := modelDuration(t, "TTL"), modelPick(t, "took", 0, 1, time.Second)
		window := modelPick(t, "window", 0, modelDuration(t, "a window"))
		var loads atomic.Int32
		o := Options[int, int]{
			TTL: ttl, Jitter: Off, RefreshAhead: modelFraction(t, "RefreshAhead"),
			Load: func(context.Context, int) (int, error) {
				if loads.Add(1) > 1 {
					return 0, context.Canceled
				}
				time.Sleep(took)
				return 1, nil
			},
		}
		*modelPick(t, "kind of window", &o.StaleIfError, &o.StaleWhileRevalidate) = window
		rapid.SyncTest(t, func(t *rapid.T) {
			c, err := New(o)
			require.NoError(t, err)
			defer c.Close()
			began := time.Now()
			_, err = c.Get(context.Background(), 0)
			require.NoError(t, err)

			fresh, stale := min(ttl, longest), min(window, longest)
			for _, age := range []time.Duration{fresh - 1, fresh, fresh + stale - 1, fresh + stale} {
				time.Sleep(age - time.Since(began))
				age = time.Since(began)
				_, peeked := c.Peek(0)
				result, err := c.Lookup(context.Background(), 0)
				require.Equal(t, age < ttl, peeked, "fresh at %d", age)
				require.Equal(t, age-ttl < window, err == nil, "served at %d", age)
				require.Equal(t, err == nil && age >= ttl, result.Stale, "stale at %d", age)
			}
			modelAtRest(t, c)
		})
	})
}

// modelAtRest checks the invariants of a cache whose loaders are quick.
func modelAtRest[K comparable, V any](t *rapid.T, c *Cache[K, V]) {
	time.Sleep(2 * time.Second)
	synctest.Wait()
	require.NoError(t, c.CheckInvariants())
	require.Zero(t, c.SlotsInUse())
}

func TestModelBackoffStaysWithinItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, failures := modelDuration(t, "limit"), rapid.IntMin(0).Draw(t, "failures")
		wait := backoff.After(failures, firstScanRetry, limit)
		require.Positive(t, wait)
		require.LessOrEqual(t, wait, limit)
		require.GreaterOrEqual(t, wait, min(firstScanRetry, limit)/4*3)
	})
}
