package levee

import (
	"context"
	"errors"
	"time"

	"github.com/levee/levee/internal/admit"
)

// wait reports whether the read's flight has landed. If not, the read has left it with another answer.
func (c *Cache[K, V]) wait(q *request, r *read[K, V]) (landed bool) {
	var soft <-chan time.Time
	if c.opts.SoftTimeout > 0 && r.entry != nil {
		soft = time.After(c.opts.SoftTimeout)
	}
	for {
		select {
		case <-r.bell:
			r.bell.recycle(c.spareBells)
			return true
		case <-q.ctx.Done():
			return !r.quit(q.ctx)
		case <-soft:
			if c.settleForStale(r) {
				return false
			}
		}
	}
}

// stepOff ends the read's wait, and returns the flight that it was on.
func (r *read[K, V]) stepOff() *flight[K, V] {
	if r.unnest != nil {
		r.unnest()
	}
	f := r.flight
	r.flight, r.unnest = nil, nil
	return f
}

// quit answers with the error of a context that has ended, unless the flight has landed.
func (r *read[K, V]) quit(ctx context.Context) (answered bool) {
	if r.flight.hasLanded() {
		return false
	}
	r.stepOff().leave()
	r.err = ctx.Err()
	return true
}

// settleForStale answers with a stale value, if there is one and the flight has not landed. The load goes on.
func (c *Cache[K, V]) settleForStale(r *read[K, V]) (answered bool) {
	if r.flight.hasLanded() || !c.serveStale(r) {
		return false
	}
	r.stepOff().leaveRunning()
	return true
}

func (f *flight[K, V]) hasLanded() bool { return f.ended.Load() }

// accept answers with the result of a flight that has landed. It returns false if the read must board again.
func (c *Cache[K, V]) accept(q *request, r *read[K, V], f *flight[K, V]) (answered bool) {
	if errors.Is(f.err, admit.ErrSuperseded) {
		return c.reconsult(q, r)
	}
	if f.source == 0 {
		c.degrade(q, r, f.err)
		return true
	}
	if f.err != nil && r.suspect {
		r.doubted = true
		c.catchUp(q)
		return c.reconsult(q, r)
	}
	kind := countOrigin
	if f.source == SourceTier {
		kind = countTier
	}
	r.result, r.err = Result[V]{Value: f.value, Source: f.source}, f.err
	switch {
	case q.background:
	case f.err == nil:
		c.countRead(kind, r.key, r.hash)
	default:
		c.count(kind)
	}
	return true
}
