package admit

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/workers"
)

// maxQueued bounds a lane whatever MaxWait is. It is far above the goroutines that a healthy process holds.
const maxQueued = 1 << 19

// LaneConfig is what a cache gives its lane.
type LaneConfig struct {
	MaxBatch int
	// Run makes the call and ends it. It has a goroutine to itself.
	Run func(*Call)
	// BreakerMoved reports that the breaker opened or closed. It is called under the guard's lock, so in order.
	BreakerMoved func(open bool)
}

// Lane is one cache's way into a guard.
type Lane struct {
	guard   *Guard
	cfg     LaneConfig
	workers *workers.Pool[Call]
	// roughUsual follows usual to the millisecond, so that it is seldom written.
	roughUsual atomic.Int64

	// Under guard.mu.
	witnesses, callers, background queue
	running                        int           // calls that have not ended or timed out
	unreturned                     int           // calls whose loaders have not returned
	usual                          time.Duration // a moving average of call durations, once stats.Calls > 0
	lastBackground                 clock.Time    // when the last call of background work began
	witness                        witness
	retries                        retryBudget
	stats                          Stats
	drained                        chan struct{} // made by Close, and closed when unreturned is zero
}

// Join opens a lane.
func (g *Guard) Join(cfg LaneConfig) *Lane {
	l := &Lane{guard: g, cfg: cfg, workers: workers.New(cfg.Run), lastBackground: -clock.Time(backgroundSpread)}
	l.witnesses.lane, l.callers.lane, l.background.lane = l, l, l
	t := g.lock()
	defer t.unlock()
	g.lanes = append(g.lanes, l)
	// The timer does not run while there are no lanes.
	t.expireCalls()
	t.tendBreaker()
	return l
}

func (l *Lane) queued() int  { return l.witnesses.Len() + l.callers.Len() + l.background.Len() }
func (l *Lane) closed() bool { return l.drained != nil }

// Submit queues tickets together, so that they can share a batch. Each ends in a call to Run or to its job's Fail,
// unless it is withdrawn.
func (l *Lane) Submit(tickets ...*Ticket) {
	t := l.guard.lock()
	defer t.unlock()
	for _, ticket := range tickets {
		t.sequence++
		ticket.at, ticket.sequence = t.now, t.sequence
		switch q := l.queueFor(ticket); {
		case l.closed():
			t.fail(ticket, ErrClosed)
		case q == &l.witnesses:
			t.enqueue(q, ticket)
		case l.queued() >= maxQueued, q == &l.callers && ticket.sponsors == 0 && t.hopeless(l):
			t.shed(l, ticket, errNoRoom)
		case q == &l.background:
			ticket.at = t.now.Add(l.gatherFor(ticket.Slack))
			t.enqueue(q, ticket)
		default:
			t.enqueue(q, ticket)
		}
	}
}

func (l *Lane) queueFor(ticket *Ticket) *queue {
	switch {
	case ticket.witness:
		return &l.witnesses
	case ticket.forCaller():
		return &l.callers
	default:
		return &l.background
	}
}

func (t *turn) shed(l *Lane, ticket *Ticket, err error) {
	l.stats.Shed++
	t.fail(ticket, err)
}

// Urge says that a caller now waits for a Background ticket, which need not have been submitted yet.
func (l *Lane) Urge(ticket *Ticket) {
	t := l.guard.lock()
	defer t.unlock()
	if !ticket.forCaller() {
		ticket.urged = true
		t.refile(ticket, t.now)
	}
}

// Relax says that no caller waits for the ticket any more. Like Withdraw, it calls nothing back.
func (l *Lane) Relax(ticket *Ticket) {
	t := l.guard.lock()
	defer t.mu.Unlock()
	ticket.Background, ticket.urged = true, false
	t.refile(ticket, ticket.at)
}

// Summon makes a ticket, submitted or not, the witness that the breaker asked for.
func (l *Lane) Summon(ticket *Ticket) {
	t := l.guard.lock()
	defer t.unlock()
	ticket.witness = true
	t.refile(ticket, ticket.at)
}

// refile moves a ticket, if it is queued, to the queue where it now belongs.
func (t *turn) refile(ticket *Ticket, at clock.Time) {
	if q := ticket.queue; q != nil {
		t.dequeue(ticket)
		ticket.at = at
		t.enqueue(q.lane.queueFor(ticket), ticket)
	}
}

// Withdraw takes a ticket out of the queue, and reports whether it was there. It calls nothing back, so the caller may
// hold a lock of its own.
func (l *Lane) Withdraw(ticket *Ticket) bool {
	t := l.guard.lock()
	defer t.mu.Unlock()
	if ticket.queue == nil {
		return false
	}
	t.dequeue(ticket)
	return true
}

// Close fails the lane's jobs and cancels its calls. The channel is closed when all of their loaders have returned.
// Close is called once.
func (l *Lane) Close() (drained <-chan struct{}) {
	l.workers.Close()
	t := l.guard.lock()
	defer t.unlock()
	l.drained = make(chan struct{})
	if l.unreturned == 0 {
		close(l.drained)
	}
	for _, ticket := range slices.Concat(l.witnesses.tickets, l.callers.tickets, l.background.tickets) {
		t.dequeue(ticket)
		t.fail(ticket, ErrClosed)
	}
	for _, call := range t.calls {
		if call.lane == l && call.state == running {
			t.conclude(call, Blameless)
			t.giveUp(call, ErrClosed)
			t.later = append(t.later, call.cancel)
		}
	}
	if t.lanes = without(t.lanes, l); len(t.lanes) == 0 && t.timer != nil {
		t.timer.Stop()
		t.alarm = clock.Forever
	}
	return l.drained
}
