package redistier

import (
	"time"

	"github.com/levee/levee/internal/tier"
)

const (
	// askWorkers lets one full batch be decoded while the server works on the next.
	askWorkers = 2
	// minHalved is the smallest batch that is worth a round trip of its own beside another.
	minHalved = 32
	// firstWindow is the size of a batch while the size of records is unknown.
	firstWindow = 8
	// A server is slow when a reply takes a slowShare of the timeout. Asks then queue for slowQueueFactor timeouts.
	slowShare, slowQueueFactor = 5, 5
	// maxHolders is how many loads of others an ask waits for. The second may take over from a dead process; more say
	// that the result is not being shared, and the fleet would load it in single file.
	maxHolders = 2
	// nestedPatience bounds the wait of a loader, for which the lease's holder may be waiting in turn.
	nestedPatience = 500 * time.Millisecond
)

// ask is a request on its way. One goroutine owns it at a time.
type ask[K comparable, V any] struct {
	*tier.Request[K, V]
	name    string        // of the entry; empty until the key is encoded
	useless string        // the header of a record that was corrupt, or too old on arrival
	synced  bool          // the log was read because the entry seemed to be of a later generation
	queued  time.Duration // when it last joined the queue, from the link's epoch
	vigil   *vigil        // nil until another is found to have the lease
}

// vigil is an ask's wait for the holders of a lease.
type vigil struct {
	since   time.Time
	holder  string // the token of the last of them
	holders int
}

// Acquire implements tier.Link.
func (l *link[K, V]) Acquire(requests []*tier.Request[K, V]) {
	asks := make([]*ask[K, V], len(requests))
	for i, r := range requests {
		asks[i] = &ask[K, V]{Request: r}
	}
	l.enqueue(asks)
}

func (l *link[K, V]) enqueue(asks []*ask[K, V]) {
	now := time.Since(l.epoch)
	for _, a := range asks {
		a.queued = now
	}
	l.asks.push(asks...)
}

// nextBatch returns how many of the waiting asks leave together. A large run of hits leaves in halves, so that this
// process works on one while the server works on the other. Misses stay together, to share a call to the origin.
func (l *link[K, V]) nextBatch(waiting []*ask[K, V]) int {
	n := len(waiting)
	if n > minHalved && l.peeking.Load() {
		n = max(n/2, minHalved)
	}
	return min(n, int(l.window.Load()))
}

// queueLimit keeps asks from piling up behind a server that is slow, though not slow enough to time out. Behind a quick
// one they wait on: the origin would take a burst no better.
func (l *link[K, V]) queueLimit() time.Duration {
	if l.slow.Load() {
		return slowQueueFactor * l.Timeout
	}
	return max(slowQueueFactor*l.Timeout, l.host.Patience)
}

func namesOf[K comparable, V any](asks []*ask[K, V]) []string {
	names := make([]string, len(asks))
	for i, a := range asks {
		names[i] = a.name
	}
	return names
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
