package levee

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/levee/levee/internal/clock"
)

var errInvalidKey = errors.New("levee: Options.ValidKey refuses the key")

// Invalidate announces that the rows of these keys were inserted, updated or deleted; call it after the commit. A Get
// that starts once it has returned sees nothing older, and the gate knows the keys.
//
// The write takes effect even if ctx has ended. With a tier it reaches every process, or returns ErrDeferred.
func (c *Cache[K, V]) Invalidate(_ context.Context, keys ...K) error {
	if c.closing.Load() {
		return ErrClosed
	}
	var tierErr error
	if c.link != nil && len(keys) > 0 {
		// The tier goes first, or a Get could fetch the old value from it again.
		tierErr = c.link.Write(slices.DeleteFunc(slices.Clone(keys), func(key K) bool {
			_, err := c.hasher.Hash(key)
			return err != nil
		}))
	}
	return errors.Join(c.forget(keys), tierErr)
}

// forget applies a write to each good key, and returns the error of a bad one.
func (c *Cache[K, V]) forget(keys []K) (err error) {
	for _, key := range keys {
		hash, keyErr := c.hasher.Hash(key)
		if keyErr != nil {
			err = keyErr
			continue
		}
		c.write(key, hash, &outcome[K, V]{}, nil)
	}
	return err
}

// Set is Invalidate, and also stores value in this process. If two writers may race on a row, use Invalidate instead:
// the cache cannot know which of two Sets was committed last.
//
// If a hook fails the key is invalidated all the same, and the error is returned.
func (c *Cache[K, V]) Set(_ context.Context, key K, value V) (err error) {
	hash, err := c.hasher.Hash(key)
	if err != nil {
		return err
	}
	if c.closing.Load() {
		return ErrClosed
	}
	c.count(countOthers)
	var o outcome[K, V]
	// Deferred, because a hook may end this goroutine, and the old value must go.
	defer func() {
		var pending *pendingSet
		if c.link != nil {
			pending = c.watch(key, hash)
			err = errors.Join(err, c.link.Write([]K{key}))
		}
		c.write(key, hash, &o, pending)
	}()
	return c.prepare(key, value, &o)
}

// prepare runs the hooks of a Set. The outcome stores nothing unless they all return well.
func (c *Cache[K, V]) prepare(key K, value V, o *outcome[K, V]) (err error) {
	if c.opts.ValidKey != nil {
		if valid, err := c.validKey(key); !valid {
			return errors.Join(errInvalidKey, err)
		}
	}
	if o.value, err = c.copyOf(value); err != nil {
		return err
	}
	if err = c.appraise(key, o); o.ttl > 0 {
		o.life = c.opts.lifeOf(o.ttl, c.birth(o.ttl), c.lane.Usual())
	}
	return err
}

// birth returns when a life that starts now began. A cached reading only shortens it, by far less than the jitter.
func (c *Cache[K, V]) birth(ttl time.Duration) clock.Time {
	if c.opts.Jitter > 0 && ttl >= time.Minute {
		return c.clock.Recent()
	}
	return c.clock.Now()
}

// pendingSet is a Set that is telling the tier. A write that arrives meanwhile may be the later one, so the Set's value
// is then not stored.
type pendingSet struct {
	hash      uint64
	overtaken bool
}

func (c *Cache[K, V]) watch(key K, hash uint64) *pendingSet {
	pending := &pendingSet{hash: hash}
	e := c.lock(key, hash)
	defer e.unlock()
	e.shard.sets = append(e.shard.sets, pending)
	return pending
}

// write applies a write to one key in this process, be it local or another process's.
func (c *Cache[K, V]) write(key K, hash uint64, o *outcome[K, V], pending *pendingSet) {
	if c.gate != nil {
		c.gate.announce(c.gateID(key, hash))
	}
	e := c.lock(key, hash)
	s := e.shard
	if pending != nil {
		s.sets = slices.DeleteFunc(s.sets, func(other *pendingSet) bool { return other == pending })
		if pending.overtaken {
			o.ttl = 0
		}
	}
	for _, other := range s.sets {
		other.overtaken = other.overtaken || other.hash == hash
	}
	var lagUntil clock.Time
	if c.opts.ReplicaLag > 0 {
		now := c.clock.Now()
		lagUntil = now.Add(c.opts.ReplicaLag)
		s.lag.mark(hash, now, lagUntil)
	}
	for f := s.flights.first(hash); f != nil; f = f.next {
		if f.hash == hash && f.key == key {
			f.fence(o.ttl > 0, lagUntil)
		}
	}
	e.publish(o)
	e.schedulePin(0)
	e.unlock()
}

// Clear is Invalidate for every key, known or not. The gate lets every key through until it has scanned again.
func (c *Cache[K, V]) Clear(_ context.Context) (err error) {
	if c.closing.Load() {
		return ErrClosed
	}
	if c.link != nil {
		err = c.link.Clear()
	}
	c.reset(false)
	return err
}

// reset applies a write to every key in this process. fleet says that other processes are doing the same.
func (c *Cache[K, V]) reset(fleet bool) {
	if c.gate != nil {
		c.gate.reset(fleet)
	}
	// The flights go first: one that landed after the stores were cleared would stay.
	c.eachShard(func(s *shard[K, V]) {
		if c.opts.ReplicaLag > 0 {
			s.lag = lagTable{all: c.clock.Now().Add(c.opts.ReplicaLag)}
		}
		s.flights.each(func(f *flight[K, V]) { f.fence(false, s.lag.all) })
		for _, pending := range s.sets {
			pending.overtaken = true
		}
	})
	c.values.Clear()
	c.absent.Clear()
	c.failures.Clear()
	c.eachShard(func(s *shard[K, V]) {
		for _, pin := range s.pins {
			pin.wakeIn(0)
		}
	})
}
