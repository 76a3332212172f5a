package admit

import (
	"container/heap"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
)

// Job is the load of one key.
type Job interface {
	// Fail ends a job that was refused, or whose call timed out or was closed. No lock is held.
	Fail(err error)
	// Rewind prepares a job whose call failed for another, and reports whether it can have one. It is called under the
	// guard's lock.
	Rewind() bool
	// Rerun returns a function that loads the same key again, with a summoned ticket, and keeps nothing else of the job
	// alive. Rerun itself is called under the guard's lock.
	Rerun() func()
}

// Ticket is a job's place in a lane. Its exported fields belong to the guard from Submit until the job ends.
type Ticket struct {
	Job Job
	// ID tells the job's key from others.
	ID uint64
	// Slack is how long a Background job could take without anybody having to wait for it.
	Slack time.Duration
	// Limit is the largest batch that the job may join, or zero for any. A failed call lowers it.
	Limit int32
	// Background jobs go after all others.
	Background bool

	urged bool
	// witness jobs test the origin for the breaker: alone, and before all others.
	witness  bool
	sponsors int32 // loaders that wait for this job
	index    int32
	queue    *queue
	at       clock.Time // when the job would like to start; MaxWait counts from here
	sequence uint64
	call     atomic.Pointer[Call]
	parent   *Call // the first loader that waited for this job; under waitGraph
}

func (t *Ticket) forCaller() bool { return !t.Background || t.urged }

// queue is a heap of tickets, the one that would like to start first on top.
type queue struct {
	lane    *Lane
	tickets []*Ticket
}

func (t *Ticket) before(u *Ticket) bool {
	return t.at < u.at || t.at == u.at && t.sequence < u.sequence
}

func (q *queue) Len() int           { return len(q.tickets) }
func (q *queue) Less(i, j int) bool { return q.tickets[i].before(q.tickets[j]) }

func (q *queue) Swap(i, j int) {
	q.tickets[i], q.tickets[j] = q.tickets[j], q.tickets[i]
	q.tickets[i].index, q.tickets[j].index = int32(i), int32(j)
}

func (q *queue) Push(x any) {
	ticket := x.(*Ticket)
	ticket.queue, ticket.index = q, int32(len(q.tickets))
	q.tickets = append(q.tickets, ticket)
}

func (q *queue) Pop() any {
	last := len(q.tickets) - 1
	ticket := q.tickets[last]
	ticket.queue, q.tickets[last] = nil, nil
	q.tickets = q.tickets[:last]
	if last == 0 && cap(q.tickets) > 1024 {
		q.tickets = nil // the room that a burst took is not kept
	}
	return ticket
}

func (q *queue) head() *Ticket {
	if len(q.tickets) == 0 {
		return nil
	}
	return q.tickets[0]
}

func (t *turn) enqueue(q *queue, ticket *Ticket) {
	if q.lane.queued() == 0 {
		t.waiting = append(t.waiting, q.lane)
	}
	heap.Push(q, ticket)
}

func (t *turn) dequeue(ticket *Ticket) {
	lane := ticket.queue.lane
	heap.Remove(ticket.queue, int(ticket.index))
	if lane.queued() == 0 {
		t.waiting = without(t.waiting, lane)
	}
}

// without removes item from a list whose order does not matter.
func without[T any](list []*T, item *T) []*T {
	last := len(list) - 1
	for i := last; i >= 0; i-- {
		if list[i] == item {
			list[i], list[last] = list[last], nil
			return list[:last]
		}
	}
	return list
}
