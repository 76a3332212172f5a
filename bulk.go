package levee

import (
	"context"
	"sync"
	"time"

	"github.com/levee/levee/internal/admit"
)

// GetMany is Get for each key; absent keys are left out of the map. If some keys fail it returns the others with the
// first error. Any number of keys will do: they join the guard's queue a few calls at a time.
func (c *Cache[K, V]) GetMany(ctx context.Context, keys []K) (map[K]V, error) {
	values := make(map[K]V, len(keys))
	return values, c.resolveAll(request{ctx: ctx}, keys, values)
}

// Warm loads the keys that are not fresh in memory, behind live traffic, and waits for them. Absent keys are no error.
// If some keys fail it loads the others and returns the first error.
func (c *Cache[K, V]) Warm(ctx context.Context, keys []K) error {
	return c.resolveAll(request{ctx: ctx, background: true}, keys, nil)
}

// bulkWindow returns enough keys to keep the guard busy, and no more than its rate lets start in time.
func bulkWindow(guard admit.Config, maxBatch int) int {
	calls := min(float64(guard.MaxLoads), 1024)
	if guard.LoadsPerSecond > 0 {
		calls = min(calls, max(guard.LoadsPerSecond*guard.MaxWait.Seconds()/2, 1))
	}
	return max(min(int(calls)*maxBatch, 1<<16), maxBatch)
}

// resolveAll takes each key through every step, and puts the values in the map unless it is nil.
func (c *Cache[K, V]) resolveAll(q request, keys []K, values map[K]V) error {
	if c.closing.Load() {
		return ErrClosed
	}
	var b *bulk[K, V] // made by the first key that is not a hit
	add := func(r read[K, V]) {
		if b == nil {
			b = &bulk[K, V]{c: c, request: q, values: values, seen: map[K]struct{}{}}
		}
		b.add(r)
	}
	for len(keys) > 0 {
		found, n, err := c.values.FindAll(keys)
		now := c.clock.Now()
		for i := 0; i < n; i++ {
			if i += c.plainHits(keys[i:n], found[i:n], now, values); i < n {
				add(read[K, V]{miss: miss[K, V]{key: keys[i], hash: found[i].Hash, entry: found[i].Entry}})
			}
		}
		if keys = keys[n:]; err != nil {
			add(read[K, V]{err: err})
			keys = keys[1:]
		}
	}
	if b == nil {
		return nil
	}
	if len(b.unsent) > 0 {
		b.load()
	}
	return b.err
}

// bulk is a request for many keys.
type bulk[K comparable, V any] struct {
	c *Cache[K, V]
	request

	seen map[K]struct{}
	// unsent reads wait for room in the window, and sent ones for their flights.
	unsent []miss[K, V]
	sent   map[*read[K, V]]struct{}
	// shed reads are sent again if another of the request's flights ends well: a request does not shed itself.
	shed       []miss[K, V]
	shedWith   error
	progressed bool // since shed reads were last sent again

	mu      sync.Mutex
	landed  []*read[K, V]
	arrival chan struct{} // has a token if landed may not be empty

	values map[K]V
	err    error
}

func (b *bulk[K, V]) add(r read[K, V]) {
	if r.err != nil || b.c.consult(&b.request, &r) {
		b.collect(&r)
		return
	}
	if _, repeated := b.seen[r.key]; repeated {
		return
	}
	b.seen[r.key] = struct{}{}
	b.unsent = append(b.unsent, r.miss)
}

func (b *bulk[K, V]) newRead(m miss[K, V]) *read[K, V] {
	r := &read[K, V]{miss: m}
	r.onLanding = func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.landed = append(b.landed, r); len(b.landed) == 1 {
			b.arrival <- struct{}{}
		}
	}
	return r
}

// load sends the reads a window at a time, and takes them back in whatever order they land.
func (b *bulk[K, V]) load() {
	c := b.c
	b.sent, b.arrival = map[*read[K, V]]struct{}{}, make(chan struct{}, 1)
	var soft <-chan time.Time
	if c.opts.SoftTimeout > 0 && !b.background {
		soft = time.After(c.opts.SoftTimeout)
	}
	for impatient := false; len(b.unsent)+len(b.sent) > 0; b.reviewShed() {
		b.send()
		if impatient {
			b.settleForStale()
		}
		if len(b.sent) == 0 || len(b.unsent) > 0 && b.hasRoom() {
			continue
		}
		select {
		case <-b.arrival:
			b.mu.Lock()
			landed := b.landed
			b.landed = nil
			b.mu.Unlock()
			for _, r := range landed {
				// It may have left that flight.
				if r.flight != nil && r.flight.hasLanded() {
					b.receive(r)
				}
			}
		case <-b.ctx.Done():
			for r := range b.sent {
				if r.quit(b.ctx) {
					b.finish(r)
				} else {
					b.receive(r)
				}
			}
		case <-soft:
			impatient = true
		}
	}
}

// hasRoom reports whether the window can take a whole batch, and the guard is not refusing.
func (b *bulk[K, V]) hasRoom() bool {
	return len(b.sent)+b.c.opts.MaxBatch <= b.c.window && len(b.shed) == 0
}

// send fills the window.
func (b *bulk[K, V]) send() {
	c := b.c
	if !b.hasRoom() {
		return
	}
	var started []*flight[K, V]
	// Deferred, because a hook may end this goroutine, and others may have joined these flights.
	defer func() { c.launch(started...) }()
	for len(b.unsent) > 0 && len(b.sent) < c.window {
		r := b.newRead(b.unsent[0])
		b.unsent = b.unsent[1:]
		if f := c.board(&b.request, r); f != nil {
			started = append(started, f)
		}
		if r.flight == nil {
			b.collect(r)
			continue
		}
		b.sent[r] = struct{}{}
	}
}

func (b *bulk[K, V]) settleForStale() {
	for r := range b.sent {
		if r.entry != nil && b.c.settleForStale(r) {
			b.finish(r)
		}
	}
}

func (b *bulk[K, V]) receive(r *read[K, V]) {
	f := r.stepOff()
	if f.source != 0 {
		b.progressed = true
	}
	switch {
	case f.shed:
		b.shed, b.shedWith = append(b.shed, r.miss), f.err
	case b.c.accept(&b.request, r, f):
		b.collect(r)
	default:
		b.unsent = append(b.unsent, r.miss)
	}
	delete(b.sent, r)
}

// reviewShed sends the shed reads again if the request has made progress. If none is to come it
// gives up, on the unsent reads too, or each further window would wait for MaxWait in turn.
func (b *bulk[K, V]) reviewShed() {
	if len(b.shed) == 0 {
		return
	}
	if !b.progressed {
		if len(b.sent) > 0 {
			return
		}
		b.refusal = b.shedWith
	}
	b.unsent, b.shed, b.progressed = append(b.unsent, b.shed...), nil, false
}

func (b *bulk[K, V]) finish(r *read[K, V]) {
	delete(b.sent, r)
	b.collect(r)
}

func (b *bulk[K, V]) collect(r *read[K, V]) {
	err := r.err
	if err == nil && b.values != nil {
		var result Result[V]
		if result, err = b.c.deliver(r); err == nil {
			b.values[r.key] = result.Value
		}
	}
	//nolint:errorlint // only the cache's own verdict means absent; a Fallback's error is reported whatever it wraps
	if b.err == nil && err != error(b.c.notFound) {
		b.err = err
	}
}
