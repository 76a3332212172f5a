package admit

import (
	"slices"
	"time"

	"github.com/levee/levee/internal/clock"
)

// dispatch starts the calls that may start, sheds the tickets that never will, and sets the timer for the rest.
func (t *turn) dispatch() {
	t.lendSlots()
	if t.breaker.open {
		t.probeAndRefuse()
	}
	for !t.breaker.open && t.busy < t.cfg.MaxLoads {
		q := t.nextQueue()
		if q == nil || !t.mayStart() {
			break
		}
		t.start(t.takeBatch(q), nil)
	}
	// Backwards, since shedding a lane's last ticket takes it off the list.
	for _, lane := range slices.Backward(t.waiting) {
		for _, witness := range slices.Clone(lane.witnesses.tickets) {
			if witness.forCaller() {
				t.shedIfLate(witness)
			}
		}
		t.shedLate(&lane.callers)
		t.shedLate(&lane.background)
	}
}

// nextQueue returns the queue whose head should start now: a witness, then callers, then background work, and among
// equals the oldest.
func (t *turn) nextQueue() *queue {
	for _, lane := range t.waiting {
		if lane.witnesses.Len() > 0 {
			return &lane.witnesses
		}
	}
	if q := t.oldestReady(func(l *Lane) *queue { return &l.callers }); q != nil {
		return q
	}
	// A quarter of the slots are for callers only, who would otherwise wait for a refresh to end.
	if t.backgroundCalls >= t.cfg.MaxLoads-t.cfg.MaxLoads/4 {
		return nil
	}
	return t.oldestReady(func(l *Lane) *queue { return &l.background })
}

func (t *turn) oldestReady(queueOf func(*Lane) *queue) (oldest *queue) {
	for _, lane := range t.waiting {
		q := queueOf(lane)
		if q.Len() == 0 {
			continue
		}
		if at := q.readyAt(); at > t.now {
			t.wakeBy(at)
		} else if oldest == nil || q.head().before(oldest.head()) {
			oldest = q
		}
	}
	return oldest
}

func (t *turn) shedLate(q *queue) {
	for late := true; late && q.Len() > 0; {
		late = t.shedIfLate(q.head())
	}
}

func (t *turn) shedIfLate(ticket *Ticket) (late bool) {
	if deadline := ticket.at.Add(t.cfg.MaxWait); deadline > t.now {
		t.wakeBy(deadline)
		return false
	}
	lane := ticket.queue.lane
	t.dequeue(ticket)
	t.shed(lane, ticket, errNoRoom)
	return true
}

// hopeless reports whether a new caller could not start within MaxWait. Refusing it now keeps the queue, and the
// goroutines in it, from growing for as long as MaxWait. Only a standing queue counts, so that a burst is not judged by
// one slow call.
func (t *turn) hopeless(l *Lane) bool {
	if head := l.callers.head(); head == nil || t.now.Sub(head.at) <= t.cfg.MaxWait/20 {
		return false
	}
	var calls, work float64
	for _, lane := range t.waiting {
		n := float64(lane.callers.Len() / lane.cfg.MaxBatch)
		calls += n
		work += n * lane.usual.Seconds()
	}
	wait := work / float64(t.cfg.MaxLoads)
	if t.limiter != nil {
		wait = max(wait, calls/t.cfg.LoadsPerSecond)
	}
	return wait > t.cfg.MaxWait.Seconds()
}

const (
	// fewCalls may run in a lane before its misses gather. Free slots alone would leave moderate traffic unbatched.
	fewCalls = 2
	// maxGather is the most that gathering adds to a caller's wait.
	maxGather = 10 * time.Millisecond
	// backgroundSpread is the time over which a backlog of refreshes is sent, which flattens a wave of expiries.
	backgroundSpread = 500 * time.Millisecond
	// maxBackgroundGather is the most that gathering delays a refresh.
	maxBackgroundGather = time.Second
)

// readyAt returns when the head of a non-empty queue has gathered for long enough. A lone ticket is ready at once.
func (q *queue) readyAt() clock.Time {
	l, head := q.lane, q.head()
	switch {
	case q == &l.background:
		batches := time.Duration(1 + q.Len()/l.cfg.MaxBatch)
		return min(head.at, l.lastBackground.Add(backgroundSpread/batches))
	case l.running < fewCalls || q.Len() >= l.limit(head):
		return 0
	}
	gather := min(maxGather, l.guard.cfg.MaxWait/2)
	if l.stats.Calls > 0 {
		gather = min(gather, l.usual)
	}
	return head.at.Add(gather)
}

// gatherFor returns how long a background ticket may wait for company: half of what two usual calls leave of its slack.
func (l *Lane) gatherFor(slack time.Duration) time.Duration {
	if l.cfg.MaxBatch == 1 {
		return 0
	}
	return min(max(slack/2-l.usual, 0), maxBackgroundGather)
}
