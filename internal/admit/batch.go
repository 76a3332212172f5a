package admit

import (
	"time"

	"github.com/levee/levee/internal/clock"
)

func (l *Lane) limit(ticket *Ticket) int {
	if ticket.witness {
		return 1
	}
	if ticket.Limit > 0 {
		return min(int(ticket.Limit), l.cfg.MaxBatch)
	}
	return l.cfg.MaxBatch
}

func (l *Lane) newCall() *Call {
	call := &Call{lane: l, limit: l.cfg.MaxBatch}
	call.Tickets = call.lone[:0]
	return call
}

// board moves a queued ticket into a call, unless one of them cannot bear so large a batch.
func (t *turn) board(call *Call, ticket *Ticket) bool {
	limit := min(call.limit, call.lane.limit(ticket))
	if len(call.Tickets) >= limit {
		return false
	}
	t.dequeue(ticket)
	call.limit, call.Tickets = limit, append(call.Tickets, ticket)
	return true
}

// takeBatch forms a call from the head of q. Background tickets fill up a batch of callers.
func (t *turn) takeBatch(q *queue) *Call {
	lane := q.lane
	call := lane.newCall()
	if q == &lane.background {
		lane.lastBackground, call.background = t.now, true
		t.backgroundCalls++
	}
	for _, from := range [...]*queue{q, &lane.background} {
		for from.Len() > 0 {
			if !t.board(call, from.head()) {
				break
			}
		}
	}
	return call
}

// halveLimits makes the tickets of a failed call travel in smaller batches, until a bad key is alone.
func (c *Call) halveLimits() {
	for _, ticket := range c.Tickets {
		ticket.Limit = int32(len(c.Tickets)+1) / 2
	}
}

// requeue returns the tickets of a failed batch to the front of their queues.
func (t *turn) requeue(call *Call) {
	for _, ticket := range call.Tickets {
		if !ticket.Job.Rewind() {
			t.fail(ticket, ErrSuperseded)
			continue
		}
		ticket.at = min(max(ticket.at, t.now.Add(-t.cfg.MaxWait/2)), t.now)
		t.enqueue(call.lane.queueFor(ticket), ticket)
	}
}

const (
	// maxRetries is enough to isolate about ten bad keys from one batch with no success in between. With a breaker to
	// stop them in an outage there are enough for a bad key in each of many batches.
	maxRetries            = 48
	maxRetriesWithBreaker = 256
	retryInterval         = 500 * time.Millisecond
)

// retryBudget bounds the splitting of batches, which multiplies the calls to an origin that fails as a whole. Time and
// good calls earn retries back.
type retryBudget struct {
	// fullAt is when time alone will have refilled the budget.
	fullAt clock.Time
}

func (b *retryBudget) spend(now clock.Time, breaker bool) bool {
	budget := maxRetries * retryInterval
	if breaker {
		budget = maxRetriesWithBreaker * retryInterval
	}
	if b.fullAt.Sub(now) >= budget {
		return false
	}
	b.fullAt = max(b.fullAt, now).Add(retryInterval)
	return true
}

// earn gives two retries back, since the calls that fail on the way to a bad key outnumber those that succeed.
func (b *retryBudget) earn(now clock.Time) {
	if b.fullAt > now {
		b.fullAt = b.fullAt.Add(-2 * retryInterval)
	}
}
