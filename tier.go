package levee

import (
	"time"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/safe"
	"github.com/levee/levee/internal/store"
	"github.com/levee/levee/internal/tier"
)

// Tier is a store that the processes of a fleet share, behind their memory. It comes from package redistier, serves
// one cache, and is not for users to implement or call.
type Tier[K comparable, V any] interface {
	Attach(tier.Host[K, V]) (tier.Link[K, V], error)
}

func (c *Cache[K, V]) attachTier(guard admit.Config) (err error) {
	c.link, err = c.opts.Tier.Attach(tier.Host[K, V]{
		Answer:     c.tierAnswered,
		Changed:    func(keys []K) { _ = c.forget(keys) }, // a key that cannot be hashed was never stored
		Reset:      func() { c.reset(true) },
		ReplicaLag: c.opts.ReplicaLag,
		Patience:   time.Duration(clock.Time(guard.MaxWait).Add(guard.Timeout)),
		Logger:     c.opts.Logger,
	})
	return err
}

// trust is how far a request may believe this process's knowledge that a key is absent.
type trust uint8

const (
	unchecked trust = iota
	// synced means that every write that returned before the request began has been applied here.
	synced
	// distrusted means that the tier cannot say so.
	distrusted
)

// catchUp finds out, once in a request, whether the process has seen the fleet's writes.
func (c *Cache[K, V]) catchUp(q *request) {
	if q.trust != unchecked {
		return
	}
	q.trust = synced
	if c.link.Sync(q.ctx) != nil {
		q.trust = distrusted
	}
}

func (c *Cache[K, V]) askTier(flights []*flight[K, V]) {
	requests := make([]*tier.Request[K, V], 0, len(flights))
	for _, f := range flights {
		if f.skipTier {
			c.lane.Submit(&f.ticket)
			continue
		}
		f.begin()
		requests = append(requests, &tier.Request[K, V]{Key: f.key, Refresh: f.refresh, Nested: &f.nested, Owner: f})
	}
	if len(requests) > 0 {
		c.link.Acquire(requests)
	}
}

// tierAnswered commits the flights that the tier had a record for, and sends the others to the guard.
func (c *Cache[K, V]) tierAnswered(requests []*tier.Request[K, V]) {
	var toLoad []*flight[K, V]
	now := c.clock.Now()
	for _, request := range requests {
		f := request.Owner.(*flight[K, V])
		if request.Outcome == tier.Shared {
			c.promote(f, &request.Record, now)
			continue
		}
		// A flight that Close has failed goes on to the closed lane, and the tier's Close ends its lease.
		dropped := f.dropIf(func() bool {
			if request.Outcome == tier.Leased {
				f.lease = request
			}
			if !f.Rewind() {
				f.ticket.Limit = 1 // or it could share a batch with its successor
			}
			return f.unwanted()
		})
		if !dropped {
			toLoad = append(toLoad, f)
		}
	}
	c.submit(toLoad)
}

// promote commits a shared record.
func (c *Cache[K, V]) promote(f *flight[K, V], record *tier.Record[V], now clock.Time) {
	if c.opts.TTLFor == nil && c.opts.Weigh == nil {
		o := outcome[K, V]{value: record.Value, absent: record.Absent}
		c.commitShared(f, record, &o, now, c.appraise(f.key, &o))
		return
	}
	// User code stays off the tier's goroutine.
	o := &outcome[K, V]{value: record.Value, absent: record.Absent}
	go safe.Finally("TTLFor or Weigh",
		func() error { return c.appraise(f.key, o) },
		func(err error) { c.commitShared(f, record, o, now, err) })
}

// commitShared keeps an appraised record for no longer than it has left to live.
func (c *Cache[K, V]) commitShared(f *flight[K, V], r *tier.Record[V], o *outcome[K, V], now clock.Time, err error) {
	if err != nil {
		f.Fail(err)
		return
	}
	o.source = SourceTier
	o.life = store.Life{Expires: c.clock.At(r.Expires), Lead: r.Lead, Strict: r.Strict}
	// This process may run with a shorter TTL than the one that loaded the record.
	if limit := now.Add(o.ttl); limit < o.life.Expires {
		o.life.Expires, o.life.Lead = limit, min(o.life.Lead, o.ttl/2)
	}
	if c.opts.RefreshAhead == 0 {
		o.life.Lead = 0
	}
	c.commit(f, o)
}

// fillTier shares the outcomes of the call's leased flights, and marks those that the tier refuses.
func (c *Cache[K, V]) fillTier(call *admit.Call, outcomes []outcome[K, V]) {
	var leases []*tier.Request[K, V]
	var offered []int
	for i, ticket := range call.Tickets {
		lease, o := flightOf[K, V](ticket).lease, &outcomes[i]
		if lease == nil || o.ttl == 0 {
			continue
		}
		if !lease.LagUntil.IsZero() && o.began < c.clock.At(lease.LagUntil) {
			o.life = lagging(o.life, c.clock.At(lease.LagUntil))
		}
		lead := o.life.Lead
		if lead == 0 && !o.life.Strict {
			lead = pinLead(o.life.Expires, o.began) // or the tier would hand this record back to a pin's refresh
		}
		lease.Record = tier.Record[V]{
			Value: o.value, Absent: o.absent,
			Expires: c.clock.Wall(o.life.Expires), Lead: lead, Strict: o.life.Strict,
		}
		leases, offered = append(leases, lease), append(offered, i)
	}
	if len(leases) == 0 {
		return
	}
	// Until the tier has spoken, nothing is known to be safe to store.
	for _, i := range offered {
		outcomes[i].refused = true
	}
	c.link.Fill(leases)
	for n, i := range offered {
		outcomes[i].refused = leases[n].Refused
	}
}
