package levee

import (
	"context"
	"errors"

	"github.com/levee/levee/internal/admit"
)

// GetMany is Get for each key; absent keys are left out of the map. If some keys fail it returns the others with the
// first error. Any number of keys will do: they join the guard's queue a few calls at a time.
func (c *Cache[K, V]) GetMany(ctx context.Context, keys []K) (map[K]V, error) {
	b := bulk[K, V]{c: c, request: request{ctx: ctx}, values: make(map[K]V, len(keys))}
	return b.values, b.resolve(keys)
}

// Warm loads the keys that are not fresh in memory, behind live traffic, and waits for them. Absent keys are no error.
// If some keys fail it loads the others and returns the first error.
func (c *Cache[K, V]) Warm(ctx context.Context, keys []K) error {
	b := bulk[K, V]{c: c, request: request{ctx: ctx, background: true}}
	return b.resolve(keys)
}

// bulkWindow returns enough keys to keep the guard busy, and no more than its rate lets start in time.
func bulkWindow(guard admit.Config, maxBatch int) int {
	calls := min(float64(guard.MaxLoads), 1024)
	if guard.LoadsPerSecond > 0 {
		calls = min(calls, max(guard.LoadsPerSecond*guard.MaxWait.Seconds()/2, 1))
	}
	return max(min(int(calls)*maxBatch, 1<<16), maxBatch)
}

// bulk is a request for many keys.
type bulk[K comparable, V any] struct {
	c *Cache[K, V]
	request

	// unsent reads wait for room in the window, and sent ones for their flights.
	unsent []*bulkRead[K, V]
	sent   []*bulkRead[K, V]
	// progress counts the flights that ended well.
	progress int

	values map[K]V // nil for Warm
	err    error
}

type bulkRead[K comparable, V any] struct {
	read[K, V]
	progressWhenSent int
}

func (b *bulk[K, V]) resolve(keys []K) error {
	c := b.c
	if c.closing.Load() {
		return ErrClosed
	}
	var seen map[K]struct{}
	for _, key := range keys {
		entry, hash, err := c.values.Lookup(key)
		if !b.background && c.plainHit(entry, hash) {
			b.values[key] = entry.Value
			continue
		}
		r := read[K, V]{key: key, hash: hash, entry: entry, err: err}
		if err != nil || c.consult(&b.request, &r) {
			b.collect(&r)
			continue
		}
		if seen == nil {
			seen = map[K]struct{}{}
		}
		if _, repeated := seen[key]; !repeated {
			seen[key] = struct{}{}
			b.unsent = append(b.unsent, &bulkRead[K, V]{read: r})
		}
	}
	for len(b.unsent)+len(b.sent) > 0 {
		b.send()
		if len(b.sent) > 0 {
			r := b.sent[0]
			b.sent = b.sent[1:]
			b.receive(r)
		}
	}
	return b.err
}

// send fills the window, once it has room for a whole batch.
func (b *bulk[K, V]) send() {
	c := b.c
	if len(b.sent)+c.opts.MaxBatch > c.window {
		return
	}
	var started []*flight[K, V]
	// Deferred, because a hook may end this goroutine, and others may have joined these flights.
	defer func() { c.launch(started...) }()
	for len(b.unsent) > 0 && len(b.sent) < c.window {
		r := b.unsent[0]
		b.unsent = b.unsent[1:]
		if f := c.board(&b.request, &r.read); f != nil {
			started = append(started, f)
		}
		r.progressWhenSent = b.progress
		b.sent = append(b.sent, r)
	}
}

func (b *bulk[K, V]) receive(r *bulkRead[K, V]) {
	c, f := b.c, r.flight
	if f != nil && c.wait(&b.request, &r.read) {
		shed := errors.Is(f.err, ErrOverloaded)
		switch {
		case f.source != 0:
			b.progress++
		case shed && b.progress > r.progressWhenSent:
			// It was queued behind this request's own keys, which must not shed it.
			b.unsent = append(b.unsent, r)
			return
		case shed:
			// Each further window would wait for MaxWait in turn.
			b.refusal = f.err
		}
		if !c.accept(&b.request, &r.read, f) {
			b.unsent = append(b.unsent, r)
			return
		}
	}
	b.collect(&r.read)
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
