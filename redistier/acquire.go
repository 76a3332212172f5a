package redistier

import (
	"context"
	"slices"
	"time"

	"github.com/levee/levee/internal/tier"
)

const (
	// askWorkers lets one batch be decoded while the server works on the next.
	askWorkers = 2
	// firstWindow is the size of a batch while the size of records is unknown.
	firstWindow = 8
)

// ask is a request on its way. One goroutine owns it at a time.
type ask[K comparable, V any] struct {
	*tier.Request[K, V]
	name    string    // of the entry; empty until the key is encoded
	useless string    // the header of a record that was corrupt, or too old on arrival
	synced  bool      // the log was read because the entry seemed to be of a later generation
	waiting time.Time // since when another has had the lease
}

// Acquire implements tier.Link.
func (l *link[K, V]) Acquire(requests []*tier.Request[K, V]) {
	asks := make([]*ask[K, V], len(requests))
	for i, r := range requests {
		asks[i] = &ask[K, V]{Request: r}
	}
	l.asks.push(asks...)
}

// exchange is one round trip for a batch of asks, which it sorts by their next step.
type exchange[K comparable, V any] struct {
	*link[K, V]
	generation *generation
	wakeMark   uint64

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
	} else if asks = x.shareable(asks); len(asks) > 0 {
		x.roundTrip(asks)
	}
	if len(x.unsure)+len(x.behind) > 0 {
		next := &exchange[K, V]{link: l, generation: x.generation}
		l.background.Go(func() { next.confirm(x.unsure, x.behind) })
	}
	x.finish()
}

// shareable names the asks, and returns those that Redis may answer.
func (x *exchange[K, V]) shareable(asks []*ask[K, V]) []*ask[K, V] {
	eachGuarded(len(asks), func(i int) (err error) {
		if asks[i].name == "" {
			asks[i].name, err = x.nameOf(asks[i].Key)
		}
		return err
	}, func(_ int, err error) { x.server.codecFailed("encode a key", err) })
	return slices.DeleteFunc(asks, func(a *ask[K, V]) bool {
		local := a.name == "" || x.writer.awaitsReplay(a.name)
		if local {
			x.bypass(a)
		}
		return local
	})
}

func (x *exchange[K, V]) roundTrip(asks []*ask[K, V]) {
	names, tokens, orders := make([]string, len(asks)), x.leases.newTokens(len(asks)), make([]any, len(asks))
	for i, a := range asks {
		names[i], orders[i] = a.name, tokens[i]+a.flags()+a.useless
	}
	shared := []any{x.shape, x.generation.id, x.Lease.Milliseconds()}
	answers, err := x.server.evalEach(routine, acquireScript, names, shared, orders)
	if err != nil {
		x.window.Store(max(1, min(int64(len(asks))/2, firstWindow)))
		for i, a := range asks {
			x.leases.orphan(&lease{name: a.name, token: tokens[i]}) // the call may yet arrive
		}
		x.bypass(asks...)
		return
	}
	var found []foundRecord[K, V]
	size := 0
	for i, a := range asks {
		size += len(a.name) + len(answers[i].text)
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
	// The script bounds its own reply, but a Cluster runs it once for each key.
	x.window.Store(max(1, min(int64(batchBytes*len(asks)/size), 2*x.window.Load(), maxBatch)))
	x.accept(found)
}

func (a *ask[K, V]) flags() string {
	switch {
	case a.Refresh && a.synced:
		return "rs"
	case a.Refresh:
		return "r-"
	case a.synced:
		return "-s"
	}
	return "--"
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
	if a.waiting.IsZero() {
		a.waiting = v.received
	}
	waited := v.received.Sub(a.waiting)
	if waited >= x.host.Patience {
		x.bypass(a)
		return
	}
	poll := min(max(waited, polling.least), polling.most)
	limit := min(poll, x.host.Patience-waited, v.lapses.Sub(v.received)+time.Millisecond)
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
		x.asks.push(x.again...)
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
