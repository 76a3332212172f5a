package levee

import (
	"context"
	"errors"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/safe"
)

// degrade answers for a load that failed: with a stale value, else the fallback, else the cause.
func (c *Cache[K, V]) degrade(q *request, r *read[K, V], cause error) {
	r.err = cause
	if q.background || c.closing.Load() || c.serveStale(r) {
		return
	}
	if c.opts.Fallback != nil && !errors.Is(cause, admit.ErrCycle) {
		c.fallBack(q.ctx, r, cause)
	}
	if r.err == nil {
		c.count(countFallback)
	} else {
		c.count(countFailed)
	}
}

// serveStale looks at memory afresh, since a write or time may have ended what was there when the wait began.
func (c *Cache[K, V]) serveStale(r *read[K, V]) bool {
	entry, now := c.values.Find(r.hash, r.key), c.clock.Now()
	if entry == nil || now >= servableUntil(entry, c.opts.StaleIfError) {
		return false
	}
	c.serve(r, entry, now < entry.Expires())
	return true
}

// fallBack runs Fallback on a goroutine of its own, so that the caller returns when its context ends.
func (c *Cache[K, V]) fallBack(ctx context.Context, r *read[K, V], cause error) {
	if r.err = ctx.Err(); r.err != nil {
		return
	}
	key, done := r.key, make(chan error, 1)
	var value V
	go safe.Finally("Fallback", func() (err error) {
		value, err = c.opts.Fallback(ctx, key, cause)
		return err
	}, func(err error) { done <- err })

	select {
	case <-ctx.Done():
		r.err = ctx.Err()
	case r.err = <-done:
		if r.err == nil {
			r.result = Result[V]{Value: value, Source: SourceFallback}
		} else if !errors.Is(r.err, cause) {
			r.err = errors.Join(r.err, cause)
		}
	}
}
