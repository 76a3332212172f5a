package levee

import (
	"time"

	"github.com/levee/levee/internal/backoff"
	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/store"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 5 * time.Second
	// failureMemory is how long a key's last failure is held against it.
	failureMemory = time.Minute
)

// failure is what is remembered of a key whose last load failed. The error itself is not: errors are never cached.
type failure struct {
	// retryAt holds back refreshes, and the loads of callers who have a stale value to make do with.
	retryAt clock.Time
	streak  int32
	// batchLimit keeps a bad key from failing its neighbours again.
	batchLimit int32
}

// lastFailure returns the zero failure if the key's last load did not fail.
func (c *Cache[K, V]) lastFailure(key K, hash uint64) failure {
	if entry := c.failures.Find(hash, key); entry != nil {
		return entry.Value()
	}
	return failure{}
}

func (c *Cache[K, V]) failureEntry(f *flight[K, V]) *store.Entry[K, failure] {
	now := c.clock.Now()
	next := c.lastFailure(f.key, f.hash)
	next.batchLimit = f.ticket.Limit
	wait := firstBackoff
	// A shed load says nothing of its key, which should be tried soon after the origin recovers.
	if !f.shed {
		wait = backoff.After(int(next.streak), firstBackoff, maxBackoff)
		next.streak = min(next.streak+1, 64)
	}
	next.retryAt = now.Add(wait)
	return c.failures.NewEntry(f.key, next, store.Life{Expires: now.Add(failureMemory)})
}
