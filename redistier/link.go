package redistier

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/tier"
)

// link is a Tier at work for a cache. No lock of this package is held while another is taken, or while Redis, the
// host or a codec is called.
type link[K comparable, V any] struct {
	*config[K, V]
	host     tier.Host[K, V]
	epoch    time.Time
	server   *server
	writer   *writer
	follower *follower
	leases   *leases
	asks     lane[*ask[K, V]]
	waiters  waiters[*ask[K, V]]

	window    atomic.Int64 // how many asks make a batch
	peeking   atomic.Bool  // the last large batch was nearly all hits
	slow      atomic.Bool  // the last batch waited long for its reply
	oversized atomic.Uint64
	closed    atomic.Bool
	// background counts the loops and confirmations. Only newLink and the workers of asks add to it.
	background sync.WaitGroup
	close      func() error
}

func newLink[K comparable, V any](c *config[K, V], host tier.Host[K, V]) *link[K, V] {
	s := newServer(c.Client, c.Timeout, host.Logger)
	l := &link[K, V]{config: c, host: host, epoch: time.Now(), server: s}
	l.writer = newWriter(s, c.layout, c.MaxReplicaLag)
	l.follower = newFollower(s, c.layout, l.writer.origin, l.heard)
	l.leases = newLeases(s, c.layout, c.Lease)
	l.asks.width = askWorkers
	l.asks.fit = l.nextBatch
	l.asks.run = l.send
	l.window.Store(firstWindow)
	l.waiters.resume = l.enqueue
	l.writer.applied = l.wrote
	s.onChange = l.serverChanged
	l.close = sync.OnceValue(l.shutDown)

	l.background.Go(l.follower.run)
	l.background.Go(l.leases.renew)
	l.background.Go(l.listen)
	return l
}

func (l *link[K, V]) serverChanged(down bool) {
	if down {
		l.waiters.wakeAll()
		nudge(l.follower.bell)
		return
	}
	nudge(l.writer.retry)
	nudge(l.leases.revived)
}

// heard passes on what the follower read.
func (l *link[K, V]) heard(n news) {
	keys := make([]K, len(n.keys))
	l.eachGuarded(l.server, len(keys), func(i int) (err error) {
		keys[i], err = l.Key.Unmarshal([]byte(n.keys[i]))
		return err
	}, func(_ int, err error) {
		l.server.codecFailed("decode a written key, and distrusts every key instead", err)
		n.reset = true
	})
	switch {
	case n.reset:
		l.host.Reset()
		l.waiters.wakeAll()
	case len(keys) > 0:
		l.host.Changed(keys)
		for _, key := range n.keys {
			l.waiters.wake(l.entryPrefix + key)
		}
	}
}

// wrote follows this link's own writes, of which heard says nothing.
func (l *link[K, V]) wrote(c change) error {
	if !c.all {
		for _, name := range c.names {
			l.waiters.wake(name)
		}
		return nil
	}
	defer l.waiters.wakeAll()
	if l.closed.Load() {
		return nil
	}
	// Until the follower has seen the new generation, this link would accept records of the old one.
	return l.Sync(context.Background())
}

// Write implements tier.Link.
func (l *link[K, V]) Write(keys []K) error {
	if len(keys) == 0 {
		return nil
	}
	l.follower.awaitStart() // the cache may be about to store a value
	return l.writer.write(l.changeOf(keys, l.server))
}

// Clear implements tier.Link.
func (l *link[K, V]) Clear() error { return l.writer.write(change{all: true}) }

// Sync implements tier.Link.
func (l *link[K, V]) Sync(ctx context.Context) error { return l.follower.sync(ctx) }

// Stats implements tier.Link.
func (l *link[K, V]) Stats() tier.Stats {
	return tier.Stats{
		Down:      l.server.down() != nil,
		Errors:    l.server.errors.Load(),
		Oversized: l.oversized.Load(),
		Deferred:  int(l.writer.deferred.Load()),
		Lag:       l.follower.lag(),
	}
}

// Close implements tier.Link.
func (l *link[K, V]) Close() error { return l.close() }

func (l *link[K, V]) shutDown() error {
	l.closed.Store(true)
	l.asks.close()
	l.waiters.wakeAll() // stops their timers
	err := l.writer.close()
	l.leases.close()
	l.server.cancel()
	l.background.Wait()
	l.server.helpers.Close()
	l.server.closeJournal(l.Timeout)
	return err
}
