package levee

import (
	"errors"
	"fmt"
)

// CheckInvariants returns an error if a cache with no call under way, and no load, is not in order.
func (c *Cache[K, V]) CheckInvariants() error {
	err := errors.Join(c.values.Check(), c.absent.Check(), c.failures.Check())
	c.eachShard(func(s *shard[K, V]) {
		if s.flights.count+len(s.sets) > 0 {
			err = errors.Join(err, fmt.Errorf("%d orphan flights and %d Sets", s.flights.count, len(s.sets)))
		}
	})
	return err
}

// SlotsInUse counts the calls that hold a slot of the guard.
func (g *Guard) SlotsInUse() int { return g.admit.SlotsInUse() }

// SlotsInUse is that of the cache's guard.
func (c *Cache[K, V]) SlotsInUse() int { return c.opts.Guard.SlotsInUse() }

// HashOf lets a test make sure that two keys collide.
func (c *Cache[K, V]) HashOf(key K) (uint64, error) { return c.hasher.Hash(key) }
