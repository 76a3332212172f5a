package levee

import (
	"errors"

	"github.com/levee/levee/internal/admit"
)

// board joins or starts the key's flight, and returns a flight that is to be launched. It leaves r.flight nil if the
// read has its answer after all.
func (c *Cache[K, V]) board(q *request, r *read[K, V]) (started *flight[K, V]) {
	for alone := false; ; alone = true {
		started = c.join(q, r, alone)
		if r.flight == nil {
			return nil
		}
		if parent := admit.CallOf(q.ctx); parent != nil {
			r.flight.nested.Store(true)
			r.unnest, r.err = parent.Await(c.lane, &r.flight.ticket)
		}
		if r.err == nil {
			return started
		}
		f := r.stepOff()
		f.leave()
		if !errors.Is(r.err, admit.ErrEntangled) {
			return nil
		}
		f.sideline()
	}
}

// join is board for a caller that is not a loader. A flight that starts alone skips batching and the tier, whose lease
// the sidelined flight may hold.
func (c *Cache[K, V]) join(q *request, r *read[K, V], alone bool) (started *flight[K, V]) {
	e, locked := c.lockUnanswered(q, r)
	if !locked {
		return nil
	}
	f, isNew := e.flight(c.starterOf(q), q.background)
	f.waiters++
	if r.onLanding != nil {
		f.bells.calls = append(f.bells.calls, r.onLanding)
	} else {
		r.bell = f.bells.add(c.spareBells)
	}
	urge := !f.urgent && !q.background
	f.urgent = f.urgent || urge
	if isNew {
		f.verdict, f.skipTier = r.verdict, alone
		if alone {
			f.ticket.Limit = 1
		}
		if !f.parked {
			started = f
		}
	}
	e.unlock()

	r.flight, r.suspect = f, !isNew && c.link != nil && q.trust != synced && !r.doubted
	if !isNew {
		c.count(countJoined)
	}
	if urge {
		c.lane.Urge(&f.ticket)
	}
	return started
}

// lockUnanswered locks the key while memory is as the read saw it, or answers the read. Without that a flight could
// land just before the lock is taken, and its key be loaded again.
func (c *Cache[K, V]) lockUnanswered(q *request, r *read[K, V]) (e edit[K, V], locked bool) {
	for {
		if r.err = q.ctx.Err(); r.err != nil {
			return e, false
		}
		if q.refusal != nil {
			c.degrade(q, r, q.refusal)
			return e, false
		}
		e = c.lock(r.key, r.hash)
		if !c.closing.Load() && c.values.Find(r.hash, r.key) == r.entry &&
			(r.entry != nil || c.absent.Find(r.hash, r.key) == r.absence) {
			return e, true
		}
		e.unlock()
		if c.reconsult(q, r) {
			return e, false
		}
	}
}
