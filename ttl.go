package levee

import (
	"math/rand/v2"
	"time"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/store"
)

// lifeOf returns the life of a result whose load began at began and took so long.
func (o *Options[K, V]) lifeOf(ttl time.Duration, began clock.Time, took time.Duration) store.Life {
	if ttl == Never {
		return store.Life{Expires: clock.Forever}
	}
	span := ttl - portion(ttl, o.Jitter*rand.Float64())
	life := store.Life{Expires: began.Add(span)}
	if o.RefreshAhead > 0 {
		// Twice the last load leaves room for a slower one, and for the wait until the next read.
		life.Lead = max(portion(span, o.RefreshAhead), 2*min(took, span/4))
	}
	return life
}

// portion returns a fraction below 1 of d, and less than d however the float rounds.
func portion(d time.Duration, fraction float64) time.Duration {
	if part := float64(d) * fraction; part < float64(d) {
		return min(time.Duration(part), d-1)
	}
	return d - 1
}

// lagging cuts short the life of a result that a replica may have served from before a write.
func lagging(life store.Life, until clock.Time) store.Life {
	return store.Life{Expires: min(life.Expires, until), Strict: true}
}

// servableUntil returns the end of a stale window of the given length.
func servableUntil[K comparable, V any](entry *store.Entry[K, V], window time.Duration) clock.Time {
	if entry.Strict() {
		return entry.Expires()
	}
	return entry.Expires().Add(window)
}
