package redistier

import (
	"context"
	"slices"
	"time"

	"github.com/levee/levee/internal/tier"
)

// exchange takes a batch of asks to Redis, and sorts them by their next step.
type exchange[K comparable, V any] struct {
	*link[K, V]
	generation *generation
	wakeMark   uint64
	learned    bool
	scratch    []byte // the record that is being decoded

	settled []*ask[K, V] // have their outcome
	unsure  []*ask[K, V] // have their outcome, unless there has been a Clear
	behind  []*ask[K, V] // go again when the log has been read
	again   []*ask[K, V]
}

func (l *link[K, V]) send(asks []*ask[K, V]) {
	if l.closed.Load() {
		return
	}
	x := &exchange[K, V]{link: l, generation: l.follower.awaitStart(), wakeMark: l.waiters.mark()}
	x.settled = make([]*ask[K, V], 0, len(asks))
	if x.generation == nil || l.server.down() != nil {
		x.bypass(asks...)
	} else {
		x.consult(x.shareable(asks))
	}
	if len(x.unsure)+len(x.behind) > 0 {
		next := &exchange[K, V]{link: l, generation: x.generation}
		l.background.Go(func() { next.confirm(x.unsure, x.behind) })
	}
	x.finish()
}

// shareable names the asks, and returns those that Redis may answer.
func (x *exchange[K, V]) shareable(asks []*ask[K, V]) []*ask[K, V] {
	x.eachGuarded(x.server, len(asks), func(i int) (err error) {
		if asks[i].name == "" {
			asks[i].name, err = x.nameOf(asks[i].Key)
		}
		return err
	}, func(_ int, err error) { x.server.codecFailed("encode a key", err) })
	overdue := time.Since(x.epoch) - x.queueLimit()
	return slices.DeleteFunc(asks, func(a *ask[K, V]) bool {
		local := a.name == "" || a.queued < overdue || x.writer.awaitsReplay(a.name)
		if local {
			x.bypass(a)
		}
		return local
	})
}

func (x *exchange[K, V]) consult(asks []*ask[K, V]) {
	if len(asks) >= minPeek && x.peeking.Load() && x.server.oneSlot.Load() {
		asks = x.peek(asks)
	}
	if len(asks) > 0 {
		x.acquire(asks)
	}
}

func (x *exchange[K, V]) acquire(asks []*ask[K, V]) {
	tokens, orders := x.leases.newTokens(len(asks)), make([]any, len(asks))
	for i, a := range asks {
		orders[i] = tokens[i] + a.flags() + a.useless
	}
	shared := []any{x.shape, x.generation.id, x.Lease.Milliseconds()}
	answers, err := x.server.evalEach(routine, acquireScript, namesOf(asks), shared, orders)
	if err != nil {
		for i, a := range asks {
			x.leases.orphan(&lease{name: a.name, token: tokens[i]}) // the call may yet arrive
		}
		x.fail(asks)
		return
	}
	var found []foundRecord[K, V]
	for i, a := range asks {
		switch v := parseVerdict(answers[i]); v.kind {
		case verdictLeased:
			x.take(a, &lease{name: a.name, token: tokens[i], generation: x.generation.id, verdict: v})
		case verdictHeld:
			x.wait(a, v)
		case verdictBehind:
			x.behind = append(x.behind, a)
		case verdictAgain:
			x.again = append(x.again, a)
		case verdictFull:
			x.server.errors.Add(1)
			x.bypass(a)
		default:
			found = append(found, foundRecord[K, V]{ask: a, answer: answers[i]})
		}
	}
	x.learn(asks, answers, len(found))
	x.accept(found)
}

// learn shapes the next batch by the first call of this one.
func (x *exchange[K, V]) learn(asks []*ask[K, V], answers []answer, hits int) {
	if x.learned {
		return
	}
	x.learned = true
	size := 0
	for i, a := range asks {
		size += len(a.name) + answers[i].entrySize
	}
	// The script bounds its own reply, but plain reads do not, and a Cluster runs it once for each key.
	x.window.Store(max(1, min(int64(batchBytes*len(asks)/size), 2*x.window.Load(), maxBatch)))
	x.slow.Store(answers[0].received.Sub(answers[0].sent) > x.Timeout/slowShare)
	if len(asks) >= minPeek {
		x.peeking.Store(worthPeeking(hits, len(asks)))
	}
}

// fail gives up on a batch, whose reply may have been too large to come in time.
func (x *exchange[K, V]) fail(asks []*ask[K, V]) {
	x.window.Store(max(1, min(int64(len(asks))/2, firstWindow)))
	x.peeking.Store(false)
	x.bypass(asks...)
}

func (x *exchange[K, V]) bypass(asks ...*ask[K, V]) {
	for _, a := range asks {
		x.forget(a)
	}
	x.settled = append(x.settled, asks...)
}

// forget takes back an outcome that has not been delivered.
func (x *exchange[K, V]) forget(a *ask[K, V]) {
	x.Release(a.Request)
	a.Outcome, a.Lease, a.LagUntil, a.Record = tier.Bypass, nil, time.Time{}, tier.Record[V]{}
}

func (x *exchange[K, V]) take(a *ask[K, V], granted *lease) {
	x.leases.hold(granted)
	a.Outcome, a.Lease = tier.Leased, granted
	if x.host.ReplicaLag <= 0 {
		x.settled = append(x.settled, a)
		return
	}
	written := x.generation.began
	if granted.written.After(written) {
		written = granted.written
	}
	if until := written.Add(x.host.ReplicaLag); until.After(granted.received) {
		a.LagUntil = until
	}
	x.unsure = append(x.unsure, a)
}

func (x *exchange[K, V]) wait(a *ask[K, V], v verdict) {
	if a.vigil == nil {
		a.vigil = &vigil{since: v.received}
	}
	waited := v.received.Sub(a.vigil.since)
	if a.vigil.holder != v.holder {
		a.vigil.holder = v.holder
		a.vigil.holders++
	}
	patience := x.host.Patience
	if a.Nested.Load() {
		patience = min(patience, nestedPatience)
	}
	if waited >= patience || a.vigil.holders > maxHolders {
		x.bypass(a)
		return
	}
	poll := min(max(waited, polling.least), polling.most)
	limit := min(poll, patience-waited, v.lapses.Sub(v.received)+time.Millisecond)
	if !x.waiters.park(a.name, a, x.wakeMark, limit) {
		x.again = append(x.again, a)
	}
}

// confirm reads the log. An entry cannot show a Clear, which matters if the outcome is not-found or depends on the
// time of the last write; an old value is dropped a moment later, like any other copy.
func (x *exchange[K, V]) confirm(unsure, behind []*ask[K, V]) {
	defer x.finish()
	if x.Sync(context.Background()) != nil {
		x.bypass(slices.Concat(unsure, behind)...)
		return
	}
	cleared := x.follower.generation.Load().id != x.generation.id
	for _, a := range behind {
		a.synced = !cleared
	}
	x.again = behind
	if !cleared {
		x.settled = unsure
		return
	}
	for _, a := range unsure {
		x.forget(a)
	}
	x.again = append(x.again, unsure...)
}

func (x *exchange[K, V]) finish() {
	if len(x.again) > 0 {
		x.enqueue(x.again)
	}
	if len(x.settled) == 0 || x.closed.Load() {
		return
	}
	requests := make([]*tier.Request[K, V], len(x.settled))
	for i, a := range x.settled {
		requests[i] = a.Request
	}
	x.host.Answer(requests)
}
