package admit

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
)

var errTimeout = fmt.Errorf("levee: the loader did not return within Timeout: %w", context.DeadlineExceeded)

// grace is how long a cancelled loader keeps its slot. One that heeds its context is back by then, so the origin does
// not see more than MaxLoads calls.
const grace = 100 * time.Millisecond

type callState uint8

const (
	running   callState = iota
	cancelled           // its jobs have failed, and it holds its slot
	abandoned           // its jobs have failed, and it gave its slot back
	returned
)

// Call is one loader call. It is also the loader's context: it carries the timeout, and no value but itself.
type Call struct {
	// Tickets does not change once the call has started.
	Tickets []*Ticket
	// Began is no later than the loader's start, counted from the guard's Epoch.
	Began clock.Time

	lane        *Lane
	lone        [1]*Ticket
	limit       int
	nextStarted *Call
	timed       atomic.Pointer[timedContext]
	nesting     atomic.Pointer[nesting]

	// Under guard.mu.
	state            callState
	background       bool
	mustRetry        bool       // the breaker wants to see one of its keys alone
	alarm            clock.Time // when the state is next to change
	lender, borrower *Call      // the calls that share its slot
}

// Outcome is what a call says about the origin.
type Outcome uint8

const (
	// Succeeded is any answer, not-found included.
	Succeeded Outcome = iota
	// Failed counts against the origin, and splits a batch within the retry budget.
	Failed
	// Entangled is a failure that may be due to the batch alone. It says nothing of the origin, and always splits.
	Entangled
	// Blameless is Failed, but says nothing of the origin.
	Blameless
)

// start runs a call in a free slot, or in its lender's.
func (t *turn) start(call, lender *Call) {
	if lender != nil {
		call.lender, lender.borrower = lender, call
	} else {
		t.busy++
	}
	for _, ticket := range call.Tickets {
		ticket.call.Store(call)
	}
	call.Began, call.alarm = t.now, t.now.Add(t.cfg.Timeout)
	call.lane.running++
	call.lane.unreturned++
	t.calls = append(t.calls, call)
	t.wakeBy(call.alarm)
	call.nextStarted, t.started = t.started, call
}

// End is called once, when the loader has returned. It reports whether the caller is to settle the jobs; if not, they
// have been failed already or are queued again.
func (c *Call) End(outcome Outcome) (took time.Duration, settle bool) {
	c.cancel()
	t := c.lane.guard.lock()
	defer t.unlock()
	lane := c.lane
	if c.state == running && t.now >= c.alarm {
		t.timeOut(c)
	}
	was := c.state
	c.state = returned
	if lane.unreturned--; lane.unreturned == 0 && lane.closed() {
		close(lane.drained)
	}
	if was == abandoned {
		t.abandoned--
		t.expireCalls()
		return 0, false
	}
	t.vacate(c)
	if was == cancelled {
		return 0, false
	}

	t.conclude(c, outcome)
	if outcome == Succeeded {
		lane.retries.earn(t.now)
	} else if len(c.Tickets) > 1 && !t.breaker.open &&
		(outcome == Entangled || c.mustRetry || lane.retries.spend(t.now, t.cfg.Cooldown > 0)) {
		t.requeue(c)
		return 0, false
	}
	return t.now.Sub(c.Began), true
}

// conclude records how a running call ended.
func (t *turn) conclude(call *Call, outcome Outcome) {
	call.lane.record(len(call.Tickets), max(t.now.Sub(call.Began), 0), outcome != Succeeded)
	if outcome != Succeeded {
		call.halveLimits()
	}
	t.judge(call, outcome)
	call.lane.running--
	for _, ticket := range call.Tickets {
		ticket.call.Store(nil)
	}
	if call.nesting.Load() != nil {
		t.lenders = without(t.lenders, call)
	}
}

// vacate takes a call out of its slot, which is free once no lender or borrower is left in it.
func (t *turn) vacate(call *Call) {
	t.calls = without(t.calls, call)
	if call.background {
		t.backgroundCalls--
	}
	if call.lender != nil {
		call.lender.borrower = call.borrower
	}
	if call.borrower != nil {
		call.borrower.lender = call.lender
	}
	if call.lender == nil && call.borrower == nil {
		t.busy--
	}
	call.lender, call.borrower = nil, nil
}

func (t *turn) timeOut(call *Call) {
	t.conclude(call, Failed)
	t.giveUp(call, errTimeout)
}

// giveUp fails the jobs of a concluded call, and gives its loader a moment to return.
func (t *turn) giveUp(call *Call, err error) {
	call.state, call.alarm = cancelled, t.now.Add(min(grace, t.cfg.Timeout/10))
	t.wakeBy(call.alarm)
	for _, ticket := range call.Tickets {
		t.fail(ticket, err)
	}
}

// expireCalls times out running calls, and takes back the slots of up to MaxLoads whose loaders do not return.
func (t *turn) expireCalls() {
	for _, call := range slices.Backward(t.calls) {
		switch {
		case call.alarm > t.now:
			t.wakeBy(call.alarm)
		case call.state == running:
			t.timeOut(call)
		case t.abandoned < t.cfg.MaxLoads:
			t.abandoned++
			call.state = abandoned
			t.vacate(call)
		}
	}
}
