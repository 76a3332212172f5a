package levee

import (
	"fmt"
	"time"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/safe"
	"github.com/levee/levee/internal/store"
)

// outcome is the result of a flight, or the value of a Set.
type outcome[K comparable, V any] struct {
	value  V
	absent bool
	err    error
	shed   bool
	source Source

	// ttl is zero if the result is not to be kept.
	ttl    time.Duration
	weight int64
	// began is when the loader call began.
	began clock.Time
	life  store.Life
	// refused says that the tier saw a write overtake the flight.
	refused bool
}

// appraise sets the outcome's ttl and weight, unless it fails. It runs user code.
func (c *Cache[K, V]) appraise(key K, o *outcome[K, V]) error {
	switch {
	case o.absent:
		o.ttl = c.opts.NotFoundTTL
		return nil
	case c.opts.TTLFor == nil && c.opts.Weigh == nil:
		o.ttl = c.opts.TTL
		return nil
	}
	return safe.Call("TTLFor or Weigh", func() error {
		ttl := c.opts.TTL
		if c.opts.TTLFor != nil {
			ttl = max(c.opts.TTLFor(key, o.value), 0)
		}
		if c.opts.Weigh != nil {
			o.weight = c.opts.Weigh(key, o.value)
		}
		if o.weight < 0 {
			return fmt.Errorf("levee: Options.Weigh returned a negative weight, %d", o.weight)
		}
		o.ttl = ttl
		return nil
	})
}

// commit ends a flight. It is the only way in which a loaded value is stored, and only its first call counts.
func (c *Cache[K, V]) commit(f *flight[K, V], o *outcome[K, V]) {
	if o.err == nil {
		c.teachGate(f, o.absent)
	}
	e := c.lock(f.key, f.hash)
	e.land(f, o)
}

// land checks the fence, publishes the outcome and retires the flight, all in the one edit, which it unlocks.
func (e *edit[K, V]) land(f *flight[K, V], o *outcome[K, V]) {
	if f.landed {
		e.unlock()
		return
	}
	c := e.c
	f.landed = true
	f.value, f.source, f.err, f.shed = o.value, o.source, o.err, o.shed
	if o.absent {
		f.err = c.notFound
	}
	e.shard.flights.remove(f)
	lease := f.lease

	switch {
	case f.discard || o.refused:
		e.unclaim()
	case o.err != nil:
		e.failures = assign(c.failures, e.key, e.hash, c.failureEntry(f))
		e.unclaim()
	default:
		if f.lag.until > 0 && o.source == SourceOrigin && o.began < f.lag.until {
			o.life = lagging(o.life, f.lag.until)
			if f.lag.vague {
				o.ttl = 0
			}
		}
		e.publish(o)
	}
	e.schedulePin(pinRetry)

	next, _ := e.current()
	unpark := next != nil && next.parked && !c.closing.Load()
	if unpark {
		next.parked = false
	}
	e.unlock()
	f.ended.Store(true)
	f.bells.ring()
	if lease != nil {
		c.link.Release(lease)
	}
	if unpark {
		c.launch(next)
	}
}

// publish replaces what is known of the key with a good outcome.
func (e *edit[K, V]) publish(o *outcome[K, V]) {
	switch {
	case o.ttl == 0:
		e.replace(nil, 0, nil)
	case o.absent:
		e.replace(nil, 0, e.c.absent.NewEntry(e.key, struct{}{}, store.Life{Expires: o.life.Expires}))
	case e.c.values.OverwriteLocked(e.hash, e.key, o.value, o.life):
	default:
		e.replace(e.c.values.NewEntry(e.key, o.value, o.life), o.weight, nil)
	}
	e.failures = assign(e.c.failures, e.key, e.hash, nil)
}

// unclaim lets a later read refresh the entry that a flight failed to replace.
func (e *edit[K, V]) unclaim() {
	if entry := e.c.values.Find(e.hash, e.key); entry != nil {
		entry.Unclaim()
	}
}
