package levee

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/levee/levee/internal/clock"
)

const (
	// pinRetry is how soon a pinned key is loaded again if its last load left nothing to go by.
	pinRetry = time.Second
	// minPinInterval keeps a pinned key that is due as soon as it is loaded from loading without pause.
	minPinInterval = 10 * time.Millisecond
)

// pin keeps a key resident and fresh. It is guarded by the key's shard lock.
type pin struct {
	wake   func()
	timer  *time.Timer
	weight int64 // of the key's last value
}

func (p *pin) wakeIn(d time.Duration) {
	if p.timer == nil {
		p.timer = time.AfterFunc(d, p.wake)
	} else {
		p.timer.Reset(d)
	}
}

func (p *pin) stop() {
	if p.timer != nil {
		p.timer.Stop()
	}
}

// SetPinned replaces this process's set of pinned keys, and loads them as Warm does. A pinned key is not evicted, and
// is refreshed without being read.
//
// A set that takes more than half of MaxEntries or MaxWeight is refused, and the earlier set stays. After any other
// error of a load the keys are pinned all the same, and keep being tried.
func (c *Cache[K, V]) SetPinned(ctx context.Context, keys []K) error {
	hashes := make(map[K]uint64, len(keys))
	for _, key := range keys {
		hash, err := c.hasher.Hash(key)
		if err != nil {
			return err
		}
		valid, err := c.validKey(key)
		if err != nil {
			return err
		}
		if valid {
			hashes[key] = hash
		}
		if c.opts.MaxEntries > 0 && len(hashes) > c.opts.MaxEntries/2 {
			return fmt.Errorf("levee: cannot pin more than half of MaxEntries, %d keys", c.opts.MaxEntries/2)
		}
	}
	if err := c.pinning.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.pinning.Release(1)

	earlier := c.pinned
	c.repin(hashes)
	defer c.armPins()
	if c.opts.MaxWeight == 0 || len(keys) == 0 {
		return c.Warm(ctx, keys)
	}
	// Weights are only known once loaded. Doubling steps load at most twice what it takes to refuse the set.
	var err error
	for step := 32; len(keys) > 0; step *= 2 {
		next := keys[:min(step, len(keys))]
		keys, err = keys[len(next):], cmp.Or(err, c.Warm(ctx, next))
		if c.pinnedWeight() > c.opts.MaxWeight/2 {
			c.repin(earlier)
			return errors.Join(fmt.Errorf("levee: cannot pin more than half of MaxWeight, %d", c.opts.MaxWeight/2), err)
		}
	}
	return err
}

func (e *edit[K, V]) pin() *pin {
	if len(e.shard.pins) == 0 {
		return nil
	}
	return e.shard.pins[e.key]
}

// repin makes these the pinned keys, without loading them.
func (c *Cache[K, V]) repin(hashes map[K]uint64) {
	for key, hash := range c.pinned {
		if _, stays := hashes[key]; stays {
			continue
		}
		e := c.lock(key, hash)
		if pin := e.pin(); pin != nil {
			pin.stop()
			delete(e.shard.pins, key)
			e.values = c.values.PinLocked(hash, key, false)
		}
		e.unlock()
	}
	c.pinned = hashes
	for key, hash := range hashes {
		weight := c.values.WeightOf(hash, key)
		e := c.lock(key, hash)
		if e.pin() == nil && !c.closing.Load() {
			if e.shard.pins == nil {
				e.shard.pins = map[K]*pin{}
			}
			e.shard.pins[key] = &pin{weight: weight, wake: func() { c.tendPin(key, hash) }}
			e.values = c.values.PinLocked(hash, key, true)
		}
		e.unlock()
	}
}

// armPins starts the timers of the pins that no load has started.
func (c *Cache[K, V]) armPins() {
	for key, hash := range c.pinned {
		e := c.lock(key, hash)
		if pin := e.pin(); pin != nil && pin.timer == nil {
			e.schedulePin(pinRetry)
		}
		e.unlock()
	}
}

func (c *Cache[K, V]) pinnedWeight() (total int64) {
	c.eachShard(func(s *shard[K, V]) {
		for _, pin := range s.pins {
			total += min(pin.weight, c.opts.MaxWeight-total)
		}
	})
	return total
}

// schedulePin sets the timer of a pinned key by what memory holds of it, or to ifUnknown.
func (e *edit[K, V]) schedulePin(ifUnknown time.Duration) {
	if pin := e.pin(); pin != nil {
		pin.wakeIn(e.untilReload(ifUnknown))
	}
}

func (e *edit[K, V]) untilReload(ifUnknown time.Duration) time.Duration {
	c := e.c
	now, due := c.clock.Now(), c.lastFailure(e.key, e.hash).retryAt
	if entry := c.values.Find(e.hash, e.key); entry != nil {
		ahead := entry.Due()
		if ahead == entry.Expires() && !entry.Strict() {
			ahead = ahead.Add(-pinLead(ahead, now))
		}
		due = max(due, ahead)
	} else if absence := c.absent.Find(e.hash, e.key); absence != nil {
		due = max(due, absence.Expires())
	} else if due == 0 {
		return ifUnknown
	}
	return max(due.Sub(now), minPinInterval)
}

// pinLead is how early a pinned key is refreshed when RefreshAhead is off.
func pinLead(expires, now clock.Time) time.Duration {
	if expires == clock.Forever {
		return 0
	}
	return max(expires.Sub(now), 0) / 10
}

// tendPin reloads a pinned key whose timer has fired. The flight's end sets the timer again.
func (c *Cache[K, V]) tendPin(key K, hash uint64) {
	e := c.lock(key, hash)
	var started *flight[K, V]
	if e.pin() != nil {
		var slack time.Duration
		if entry := c.values.Find(hash, key); entry != nil {
			slack = entry.Expires().Sub(c.clock.Now())
		}
		started = e.reload(nil, slack)
	}
	e.unlock()
	if started != nil {
		c.launch(started)
	}
}
