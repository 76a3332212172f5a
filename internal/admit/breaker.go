package admit

import (
	"cmp"
	"slices"
	"time"

	"github.com/levee/levee/internal/clock"
)

const (
	// suspiciousStreak is how many calls must fail in a row before the origin is doubted.
	suspiciousStreak = 16
	// distinctWithWitness and distinctAlone are how many different keys must be among those failures, if the witnesses
	// failed too and if nothing has ever loaded.
	distinctWithWitness = 3
	distinctAlone       = 32
	// jurySize is how many lanes' witnesses must fail. With two, one cache's broken table does not shut out the others.
	jurySize = 2
	// witnessEvery is how often a probe is a witness, so that a flood of bad keys cannot hold the breaker open.
	witnessEvery = 3
	// witnessAge is how old a witness may grow while all is well. Replacing it costs an allocation.
	witnessAge = 10 * time.Millisecond
)

// witness is a key of a lane that loaded well lately. A run of failures may be a run of bad keys; the origin is only
// blamed once witnesses fail too.
type witness struct {
	id     uint64
	at     clock.Time
	summon func() // nil until something has loaded
	failed bool   // during the present streak
}

type breaker struct {
	cooldown time.Duration // zero: never opens

	// While closed.
	streak      int
	failedIDs   []uint64
	nextInquiry clock.Time

	open         bool
	probe        *Call
	failedProbes int
	nextProbe    clock.Time
}

// witnesses returns those of the lanes that have one, latest first.
func (g *Guard) witnesses() (all []*witness) {
	for _, lane := range g.lanes {
		if lane.witness.summon != nil {
			all = append(all, &lane.witness)
		}
	}
	slices.SortFunc(all, func(a, b *witness) int { return cmp.Compare(b.at, a.at) })
	return all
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
	b, w := &t.breaker, &call.lane.witness
	if b.streak > 0 || w.summon == nil || t.now.Sub(w.at) > witnessAge {
		first := call.Tickets[0]
		*w = witness{id: first.ID, at: t.now, summon: first.Job.Rerun()}
	}
	if b.streak > 0 {
		b.streak, b.failedIDs = 0, b.failedIDs[:0]
		for _, lane := range t.lanes {
			lane.witness.failed = false
		}
	}
	if b.open {
		t.moveBreaker(false)
	}
}

func (t *turn) suspect(call *Call) {
	b, first := &t.breaker, call.Tickets[0]
	jury := t.witnesses()
	jury = jury[:min(len(jury), jurySize)]
	b.streak++

	// With no witness, a batch that fails says too little: each may hold one bad key. One of its keys is tried alone.
	telling := len(jury) > 0 || len(call.Tickets) == 1 || t.now >= call.alarm
	if !telling {
		if b.streak >= suspiciousStreak {
			call.Tickets[b.streak%len(call.Tickets)].witness, call.mustRetry = true, true
		}
		return
	}
	if len(b.failedIDs) < distinctAlone && !slices.Contains(b.failedIDs, first.ID) {
		b.failedIDs = append(b.failedIDs, first.ID)
	}
	if len(call.Tickets) == 1 {
		call.lane.witness.failed = call.lane.witness.failed || first.ID == call.lane.witness.id
	} else if slices.ContainsFunc(call.Tickets, func(ticket *Ticket) bool { return ticket.witness }) {
		b.nextInquiry = t.now // it was summoned too late to be alone
	}

	enough := distinctWithWitness
	if len(jury) == 0 {
		enough = distinctAlone
	}
	switch unheard := slices.DeleteFunc(jury, func(w *witness) bool { return w.failed }); {
	case b.streak < suspiciousStreak || len(b.failedIDs) < enough:
	case len(unheard) == 0:
		t.moveBreaker(true)
	case t.now >= b.nextInquiry:
		t.summon(unheard...)
	}
}

func (t *turn) summon(witnesses ...*witness) {
	t.breaker.nextInquiry = t.now.Add(t.breaker.cooldown)
	for _, w := range witnesses {
		t.later = append(t.later, w.summon)
	}
}

func (t *turn) moveBreaker(open bool) {
	b := &t.breaker
	b.open, b.probe, b.failedProbes, b.nextProbe = open, nil, 0, t.now.Add(b.cooldown)
	for _, lane := range t.lanes {
		lane.cfg.BreakerMoved(open)
	}
	t.tendBreaker()
}

// witnessTurn reports whether the next probe is kept for a witness. The turn lapses if none comes.
func (t *turn) witnessTurn() bool {
	b := &t.breaker
	return b.failedProbes%witnessEvery == witnessEvery-1 && t.now < b.nextProbe.Add(b.cooldown) && len(t.witnesses()) > 0
}

// tendBreaker summons a witness to probe when it is its turn, or when a whole cooldown has brought no other probe.
func (t *turn) tendBreaker() {
	b := &t.breaker
	if !b.open || b.probe != nil {
		return
	}
	all := t.witnesses()
	if len(all) == 0 {
		return
	}
	due := b.nextProbe
	if !t.witnessTurn() {
		due = due.Add(b.cooldown)
	}
	if due = max(due, b.nextInquiry); t.now >= due {
		t.summon(all[b.failedProbes/witnessEvery%len(all)])
		due = b.nextInquiry
	}
	t.wakeBy(due)
}

// probeAndRefuse empties the queues of an open breaker, but for one probe and the loads that running loaders wait for.
func (t *turn) probeAndRefuse() {
	b := &t.breaker
	for _, lane := range slices.Backward(t.waiting) {
		for _, q := range [...]*queue{&lane.witnesses, &lane.callers, &lane.background} {
			if q.Len() > 0 && b.probe == nil && t.now >= b.nextProbe && t.busy < t.cfg.MaxLoads &&
				(q == &lane.witnesses || !t.witnessTurn()) && t.mayStart() {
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
