package levee

import (
	"context"
	"errors"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/safe"
)

// errVagueNotFound stands in for a not-found from a call with several keys, which does not say whose it is. The keys
// are tried again in smaller batches.
var errVagueNotFound = errors.New("levee: LoadMany returned not-found for a batch; it should leave absent keys out")

func flightOf[K comparable, V any](ticket *admit.Ticket) *flight[K, V] {
	return ticket.Job.(*flight[K, V])
}

// runCall makes one loader call that the guard admitted, and commits its flights.
func (c *Cache[K, V]) runCall(call *admit.Call) {
	var lone [1]outcome[K, V]
	outcomes := lone[:]
	if len(call.Tickets) > 1 {
		outcomes = make([]outcome[K, V], len(call.Tickets))
	}
	safe.Finally("the loader",
		func() error { return c.load(call, outcomes) },
		func(err error) { c.endCall(call, outcomes, err) })
}

// load runs all the user code of a call, so that the guard's timeout covers it.
func (c *Cache[K, V]) load(call *admit.Call, outcomes []outcome[K, V]) error {
	for _, ticket := range call.Tickets {
		flightOf[K, V](ticket).begin()
	}
	ctx := c.loadContext(call)
	var err error
	if len(outcomes) == 1 && c.opts.Load != nil {
		outcomes[0].value, err = c.opts.Load(ctx, flightOf[K, V](call.Tickets[0]).key)
	} else {
		err = c.loadMany(ctx, call, outcomes)
	}
	switch {
	case err == nil:
	case !c.notFound.matches(err):
		return err
	case len(outcomes) > 1:
		return errVagueNotFound
	default:
		outcomes[0] = outcome[K, V]{absent: true}
	}
	for i, ticket := range call.Tickets {
		if err := c.appraise(flightOf[K, V](ticket).key, &outcomes[i]); err != nil {
			outcomes[i] = outcome[K, V]{err: err}
		}
	}
	return nil
}

func (c *Cache[K, V]) loadMany(ctx context.Context, call *admit.Call, outcomes []outcome[K, V]) error {
	keys := make([]K, len(outcomes))
	for i, ticket := range call.Tickets {
		keys[i] = flightOf[K, V](ticket).key
	}
	values, err := c.opts.LoadMany(ctx, keys)
	if err != nil {
		return err
	}
	// The loader may have sorted or reused keys.
	for i, ticket := range call.Tickets {
		value, found := values[flightOf[K, V](ticket).key]
		outcomes[i].value, outcomes[i].absent = value, !found
	}
	return nil
}

func (c *Cache[K, V]) loadContext(call *admit.Call) context.Context {
	starter := flightOf[K, V](call.Tickets[0]).starter
	if starter == nil {
		return call
	}
	for _, ticket := range call.Tickets {
		if flightOf[K, V](ticket).starter != starter {
			return call
		}
	}
	return call.WithValues(c.opts.LoadContext(call, starter.ctx))
}

func (c *Cache[K, V]) endCall(call *admit.Call, outcomes []outcome[K, V], err error) {
	took, settle := call.End(blame(err))
	if !settle {
		return
	}
	if err != nil {
		for _, ticket := range call.Tickets {
			c.commit(flightOf[K, V](ticket), &outcome[K, V]{err: err})
		}
		return
	}
	began := c.guardEpoch + call.Began
	for i := range outcomes {
		if o := &outcomes[i]; o.err == nil {
			o.source, o.began = SourceOrigin, began
			if o.ttl > 0 {
				o.life = c.opts.lifeOf(o.ttl, began, took)
			}
		}
	}
	// Deferred, because the tier's codec may end this goroutine.
	defer func() {
		for i, ticket := range call.Tickets {
			c.commit(flightOf[K, V](ticket), &outcomes[i])
		}
	}()
	if c.link != nil {
		c.fillTier(call, outcomes)
	}
}

// blame says what a loader's error means for the origin and for the batch.
func blame(err error) admit.Outcome {
	switch {
	case err == nil:
		return admit.Succeeded
	case errors.Is(err, errVagueNotFound), errors.Is(err, admit.ErrCycle):
		return admit.Entangled
	case errors.Is(err, ErrOverloaded), errors.Is(err, ErrClosed):
		return admit.Blameless // a nested Get was refused
	default:
		return admit.Failed
	}
}
