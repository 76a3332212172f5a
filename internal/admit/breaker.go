package admit

import (
	"slices"
	"time"

	"github.com/levee/levee/internal/clock"
)

const (
	// suspiciousStreak is how many calls must fail in a row before the origin is doubted.
	suspiciousStreak = 16
	// distinctWithWitness and distinctAlone are how many different keys must be among those failures, if a witness
	// failed too and if nothing has ever loaded.
	distinctWithWitness = 3
	distinctAlone       = 32
	// witnessEvery is how often a probe is the witness, so that a flood of bad keys cannot hold the breaker open.
	witnessEvery = 3
	// witnessAge is how old a witness may grow while all is well. Replacing it costs an allocation.
	witnessAge = 10 * time.Millisecond
)

// witness is a key that loaded well lately. A run of failures may be a run of bad keys; the origin is only blamed once
// the witness fails too.
type witness struct {
	lane   *Lane
	id     uint64
	at     clock.Time
	submit func()
}

type breaker struct {
	cooldown time.Duration // zero: never opens
	witness  witness

	// While closed.
	streak        int
	failedIDs     []uint64
	witnessFailed bool
	nextInquiry   clock.Time

	open         bool
	probe        *Call
	failedProbes int
	nextProbe    clock.Time
}

// judge tells the breaker how a call ended.
func (t *turn) judge(call *Call, outcome Outcome) {
	b := &t.breaker
	wasProbe := b.probe == call
	if wasProbe {
		b.probe = nil
	}
	switch {
	case b.cooldown == 0:
	case outcome == Succeeded:
		t.acquit(call)
	case wasProbe && outcome != Entangled:
		b.failedProbes++
		b.nextProbe = t.now.Add(b.cooldown)
		t.tendBreaker()
	case outcome == Failed && !b.open:
		t.suspect(call)
	}
}

func (t *turn) acquit(call *Call) {
	b := &t.breaker
	if b.streak > 0 || b.witness.submit == nil || t.now.Sub(b.witness.at) > witnessAge {
		first := call.Tickets[0]
		b.witness = witness{call.lane, first.ID, t.now, first.Job.Rerun()}
		b.streak, b.failedIDs, b.witnessFailed = 0, b.failedIDs[:0], false
	}
	if b.open {
		t.moveBreaker(false)
	}
}

func (t *turn) suspect(call *Call) {
	b := &t.breaker
	id := call.Tickets[0].ID
	b.streak++
	if len(b.failedIDs) < distinctAlone && !slices.Contains(b.failedIDs, id) {
		b.failedIDs = append(b.failedIDs, id)
	}
	hasWitness := b.witness.submit != nil
	b.witnessFailed = b.witnessFailed || hasWitness && id == b.witness.id && len(call.Tickets) == 1
	switch {
	case b.streak < suspiciousStreak || len(b.failedIDs) < distinctWithWitness:
	case b.witnessFailed || !hasWitness && len(b.failedIDs) == distinctAlone:
		t.moveBreaker(true)
	case hasWitness && t.now >= b.nextInquiry:
		t.askWitness()
	}
}

func (t *turn) askWitness() {
	t.breaker.nextInquiry = t.now.Add(t.breaker.cooldown)
	t.later = append(t.later, t.breaker.witness.submit)
}

func (t *turn) moveBreaker(open bool) {
	b := &t.breaker
	b.open, b.probe, b.failedProbes, b.nextProbe = open, nil, 0, t.now.Add(b.cooldown)
	for _, lane := range t.lanes {
		t.later = append(t.later, func() { lane.cfg.BreakerMoved(open) })
	}
}

// witnessTurn reports whether the next probe is kept for the witness. The turn lapses if the witness does not come.
func (b *breaker) witnessTurn(now clock.Time) bool {
	return b.open && b.probe == nil && b.witness.submit != nil && b.failedProbes%witnessEvery == witnessEvery-1 &&
		now < b.nextProbe.Add(b.cooldown)
}

// tendBreaker sends the witness when its turn has come.
func (t *turn) tendBreaker() {
	switch b := &t.breaker; {
	case !b.witnessTurn(t.now):
	case t.now < b.nextProbe:
		t.wakeBy(b.nextProbe)
	case t.now >= b.nextInquiry:
		t.askWitness()
	}
}

// probeAndRefuse empties the queues of an open breaker, but for one probe and the loads that running loaders wait for.
func (t *turn) probeAndRefuse() {
	b := &t.breaker
	for _, lane := range slices.Backward(t.waiting) {
		for _, q := range [...]*queue{&lane.witnesses, &lane.callers, &lane.background} {
			if q.Len() > 0 && b.probe == nil && t.now >= b.nextProbe && t.busy < t.cfg.MaxLoads &&
				(q.head().Witness || !b.witnessTurn(t.now)) && t.mayStart() {
				b.probe = t.takeBatch(q)
				t.start(b.probe, nil)
			}
			for _, ticket := range slices.Clone(q.tickets) {
				if ticket.sponsors == 0 {
					t.dequeue(ticket)
					t.shed(lane, ticket, errBreakerOpen)
				}
			}
		}
	}
}
