// Package redistier makes the levee caches of many processes one fleet, through Redis.
//
// An entry in Redis holds a key's record (its value, or the fact that it has no row) and the lease of the one process
// that is loading it. A write erases the entry and appends a notice to a log, which every process follows; one that
// finds a gap in the log distrusts all it holds. Clear starts a new generation, which older records do not belong to.
//
// Reads go on without Redis when it is slow or down, and writes are replayed when it returns. docs/fleet.md has the
// promises, the cost of each failure, the layout and the ACL rights.
package redistier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/levee/levee/internal/tier"
)

// Tier is the value of levee.Options.Tier. It serves one cache, or none: a job that only writes rows calls its
// Invalidate and Clear. It needs no closing, and runs no goroutine of its own unless a write awaits replay.
type Tier[K comparable, V any] struct {
	config   *config[K, V]
	solo     *writer // for writes while no cache is attached
	attached atomic.Bool
	link     atomic.Pointer[link[K, V]]
}

// New returns a Tier, or an error that names the bad option. It does not contact Redis.
func New[K comparable, V any](o Options[K, V]) (*Tier[K, V], error) {
	c, err := newConfig(o)
	if err != nil {
		return nil, err
	}
	solo := newWriter(newServer(c.Client, c.Timeout, nil), c.layout, c.MaxReplicaLag)
	solo.server.helpers.Close() // so that none stays after its task: nobody closes a Tier
	solo.next = firstCall       // no follower has connected before it
	return &Tier[K, V]{config: c, solo: solo}, nil
}

// Invalidate makes every cache of the fleet forget keys. Call it after their rows are committed. The write goes
// ahead even if ctx has ended.
//
// If Redis cannot be reached, the error matches levee.ErrDeferred and the write is replayed for as long as the process
// and the client live. A job that is about to exit should call Invalidate again until it returns nil.
func (t *Tier[K, V]) Invalidate(_ context.Context, keys ...K) error {
	if len(keys) == 0 {
		return nil
	}
	if l := t.link.Load(); l != nil {
		if err := l.Write(keys); !errors.Is(err, errClosed) {
			l.host.Changed(slices.Clone(keys))
			return err
		}
	}
	return t.solo.write(t.config.changeOf(keys, t.solo.server))
}

// Clear is Invalidate for every key. Its cost does not depend on their number.
func (t *Tier[K, V]) Clear(context.Context) error {
	if l := t.link.Load(); l != nil {
		if err := l.Clear(); !errors.Is(err, errClosed) {
			l.host.Reset()
			return err
		}
	}
	return t.solo.write(change{all: true})
}

// Attach is called by levee.New. It fails if the Tier has been given to another cache.
func (t *Tier[K, V]) Attach(host tier.Host[K, V]) (tier.Link[K, V], error) {
	if host.ReplicaLag > t.config.MaxReplicaLag {
		return nil, fmt.Errorf("redistier: the cache's ReplicaLag (%v) is above Options.MaxReplicaLag (%v)",
			host.ReplicaLag, t.config.MaxReplicaLag)
	}
	if t.attached.Swap(true) {
		return nil, errors.New("redistier: a Tier serves one cache; make another with the same Options")
	}
	l := newLink(t.config, host)
	t.link.Store(l)
	return l, nil
}
