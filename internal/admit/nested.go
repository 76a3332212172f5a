package admit

import (
	"errors"
	"sync"
)

var (
	// ErrCycle is the answer to a loader that would wait for its own result.
	ErrCycle = errors.New("levee: load cycle: a loader asked for a key that is waiting for that loader")
	// ErrEntangled is ErrCycle where the cycle runs through a batch, whose keys need not depend on each other. A load
	// of the key on its own may well succeed.
	ErrEntangled = errors.New("levee: the key is in a batch that is waiting for this loader")
)

// waitGraph guards every call's awaited set. It is global because a cycle can run through several guards, and only
// loaders that call a cache take it.
var waitGraph sync.Mutex

// nesting is the state of a call whose loader waits for other loads, or is waited for by one.
type nesting struct {
	// Under waitGraph.
	awaited map[*Ticket]int
	// Under the call's guard.mu: the tickets that may borrow its slot.
	claims map[*Ticket]int
}

func (c *Call) nested() *nesting {
	if c.nesting.Load() == nil {
		c.nesting.CompareAndSwap(nil, &nesting{awaited: map[*Ticket]int{}, claims: map[*Ticket]int{}})
	}
	return c.nesting.Load()
}

// Await declares that c's loader waits for a ticket of lane, submitted or not, until it calls done. The ticket may then
// run in the slot of c, or of the nearest call under lane's guard that waits for c.
func (c *Call) Await(lane *Lane, ticket *Ticket) (done func(), err error) {
	waitGraph.Lock()
	if ticket.leadsTo(c, true, map[*Call]bool{}) {
		defer waitGraph.Unlock()
		if ticket.leadsTo(c, false, map[*Call]bool{}) {
			return nil, ErrCycle
		}
		return nil, ErrEntangled
	}
	c.nested().awaited[ticket]++
	if ticket.parent == nil {
		ticket.parent = c
	}
	lender := c.nearest(lane.guard, map[*Call]bool{})
	waitGraph.Unlock()

	lender.claim(ticket, +1)
	return func() {
		lender.claim(ticket, -1)
		waitGraph.Lock()
		defer waitGraph.Unlock()
		count(c.nested().awaited, ticket, -1)
	}, nil
}

// leadsTo reports whether the ticket cannot end before the target does.
func (t *Ticket) leadsTo(target *Call, throughBatches bool, seen map[*Call]bool) bool {
	call := t.call.Load()
	if call == nil || seen[call] || len(call.Tickets) > 1 && !throughBatches {
		return false
	}
	if call == target {
		return true
	}
	seen[call] = true
	for next := range call.nested().awaited {
		if next.leadsTo(target, throughBatches, seen) {
			return true
		}
	}
	return false
}

// nearest returns c or the closest of its ancestors under g, or nil.
func (c *Call) nearest(g *Guard, seen map[*Call]bool) *Call {
	if c == nil || seen[c] {
		return nil
	}
	if c.lane.guard == g {
		return c
	}
	seen[c] = true
	for _, ticket := range c.Tickets {
		if found := ticket.parent.nearest(g, seen); found != nil {
			return found
		}
	}
	return nil
}

func count(set map[*Ticket]int, ticket *Ticket, delta int) {
	if set[ticket] += delta; set[ticket] == 0 {
		delete(set, ticket)
	}
}

func (c *Call) claim(ticket *Ticket, delta int) {
	if c == nil {
		return
	}
	t := c.lane.guard.lock()
	defer t.unlock()
	claims := c.nested().claims
	if len(claims) == 0 && c.state == running {
		t.lenders = append(t.lenders, c)
	}
	ticket.sponsors += int32(delta)
	if count(claims, ticket, delta); len(claims) == 0 {
		t.lenders = without(t.lenders, c)
	}
}

// lendSlots starts, in the slot of each waiting loader, one call of what it waits for. The breaker does not apply: a
// probe could never succeed if its nested loads were refused.
func (t *turn) lendSlots() {
	for _, lender := range t.lenders {
		if lender.borrower != nil {
			continue
		}
		var call *Call
		for ticket := range lender.nested().claims {
			if ticket.queue == nil {
				continue
			}
			if call == nil {
				if !t.mayStart() {
					return
				}
				call = ticket.queue.lane.newCall()
			}
			if ticket.queue.lane == call.lane && !t.board(call, ticket) {
				break
			}
		}
		if call != nil {
			t.start(call, lender)
		}
	}
}
