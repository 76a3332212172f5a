package levee

import (
	"context"

	"github.com/levee/levee/internal/safe"
	"github.com/levee/levee/internal/store"
)

// request is one call of Get, Lookup, GetMany or Warm.
type request struct {
	ctx        context.Context
	background bool
	trust      trust
	starter    *starter
	// refusal, if set, is the cause with which keys fail instead of starting a load.
	refusal error
}

// starter stands for a request in the flights that it started, for LoadContext.
type starter struct{ ctx context.Context }

func (c *Cache[K, V]) starterOf(q *request) *starter {
	if c.opts.LoadContext != nil && q.starter == nil {
		q.starter = &starter{q.ctx}
	}
	return q.starter
}

// miss is a key of a request, and what memory held when it gave no answer.
type miss[K comparable, V any] struct {
	key     K
	hash    uint64
	entry   *store.Entry[K, V]
	absence *store.Entry[K, struct{}]
	verdict verdict
	valid   bool
	// doubted says that a suspect not-found has been put aside. The next flight began after the request did.
	doubted bool
}

// read is one key of a request on its way to an answer.
type read[K comparable, V any] struct {
	miss[K, V]

	flight *flight[K, V]
	bell   bell // of the flight, unless onLanding is set
	// suspect says that the flight may have begun before a write elsewhere, so its not-found is not to be believed.
	suspect bool
	// unnest ends the wait that a loader declared to the guard.
	unnest func()
	// onLanding, if set, is called when a flight that the read boarded has landed. It does not block.
	onLanding func()

	// The answer. The value has yet to be cloned.
	result Result[V]
	err    error
}

// resolve takes one key through every step. entry is what memory held a moment ago.
func (c *Cache[K, V]) resolve(ctx context.Context, key K, hash uint64, entry *store.Entry[K, V]) (Result[V], error) {
	if entry != nil && c.plainHit(entry, key, hash) {
		return c.copyResult(Result[V]{Value: entry.Value(), Source: SourceMemory})
	}
	q := request{ctx: ctx}
	var r read[K, V]
	r.key, r.hash, r.entry = key, hash, entry
	for answered := c.consult(&q, &r); !answered; {
		if started := c.board(&q, &r); started != nil {
			c.launch(started)
		}
		answered = r.flight == nil || !c.wait(&q, &r) || c.accept(&q, &r, r.stepOff())
	}
	return c.deliver(&r)
}

func (c *Cache[K, V]) deliver(r *read[K, V]) (result Result[V], err error) {
	if r.err != nil {
		return result, r.err
	}
	return c.copyResult(r.result)
}

func (c *Cache[K, V]) copyResult(result Result[V]) (_ Result[V], err error) {
	if result.Value, err = c.copyOf(result.Value); err != nil {
		return Result[V]{}, err
	}
	return result, nil
}

// consult answers from what this process knows, if it can.
func (c *Cache[K, V]) consult(q *request, r *read[K, V]) (answered bool) {
	if c.closing.Load() {
		r.err = ErrClosed
		return true
	}
	if r.entry != nil {
		return c.recall(q, r)
	}
	return c.refuseInvalid(r) || c.deny(q, r)
}

func (c *Cache[K, V]) reconsult(q *request, r *read[K, V]) (answered bool) {
	r.entry = c.values.Find(r.hash, r.key)
	return c.consult(q, r)
}

// recall answers with the entry if it is fresh, or stale in a way that the user allowed.
func (c *Cache[K, V]) recall(q *request, r *read[K, V]) (answered bool) {
	now := c.clock.Now()
	fresh := now < r.entry.Expires()
	if q.background {
		return fresh
	}
	backingOff := now >= r.entry.Due() && now < c.lastFailure(r.key, r.hash).retryAt
	switch lastServed := servableUntil(r.entry, c.opts.StaleWhileRevalidate); {
	case now < lastServed:
		if now >= r.entry.Due() && !backingOff && r.entry.Claim() {
			c.refresh(c.starterOf(q), &r.miss, lastServed.Sub(now))
		}
	case backingOff && now < servableUntil(r.entry, c.opts.StaleIfError):
	default:
		return false
	}
	c.serve(r, r.entry, fresh)
	return true
}

func (c *Cache[K, V]) serve(r *read[K, V], entry *store.Entry[K, V], fresh bool) {
	entry.Touch()
	r.result, r.err = Result[V]{Value: entry.Value(), Source: SourceMemory, Stale: !fresh}, nil
	if fresh {
		c.countRead(countHits, r.key, r.hash)
	} else {
		c.countRead(countStale, r.key, r.hash)
	}
}

func (c *Cache[K, V]) refuseInvalid(r *read[K, V]) (answered bool) {
	if c.opts.ValidKey == nil || r.valid {
		return false
	}
	if r.valid, r.err = c.validKey(r.key); r.err == nil && !r.valid {
		c.count(countInvalid)
		r.err = c.notFound
	}
	return !r.valid
}

func (c *Cache[K, V]) validKey(key K) (valid bool, err error) {
	err = safe.Call("ValidKey", func() error {
		valid = c.opts.ValidKey == nil || c.opts.ValidKey(key)
		return nil
	})
	return valid, err
}

// deny answers not-found from a negative entry or the gate.
func (c *Cache[K, V]) deny(q *request, r *read[K, V]) (answered bool) {
	r.absence = c.absent.Find(r.hash, r.key)
	negative := r.absence != nil && c.clock.Before(r.absence.Expires())
	if !negative {
		if c.gate == nil || r.verdict == rechecked {
			return false
		}
		if r.verdict = c.gate.judge(c.gateID(r.key, r.hash)); r.verdict != rejected {
			return false
		}
	}
	if c.link != nil && q.trust != synced {
		r.verdict = unsure
		if q.trust == distrusted {
			return false
		}
		c.catchUp(q)
		return c.reconsult(q, r)
	}
	switch {
	case negative:
		r.absence.Touch()
		c.count(countNegative)
	case c.gate.rechecks.grant(r.hash, c.clock.Recent()):
		c.count(countRechecked)
		r.verdict = rechecked
		return false
	default:
		c.count(countRejected)
	}
	r.err = c.notFound
	return true
}
