package hotkeys

import (
	"sync"
	"time"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/stripe"
)

const (
	trays, traySamples = 16, 16
	// trayPatience is how long a tray in use may go without being emptied. A quiet cache thus records each sample at once.
	trayPatience = 10 * time.Millisecond
)

// tray gathers the samples of a few goroutines, so that the tracker's cache lines change cores once for all of them.
type tray[K comparable] struct {
	mu        sync.Mutex
	emptiedAt clock.Time
	n         int
	samples   [traySamples]slot[K]
}

// Sample records a read. It neither waits nor allocates.
func (t *Tracker[K]) Sample(key K, hash uint64, now clock.Time) {
	tray := &t.trays[stripe.Index()%trays]
	if !tray.mu.TryLock() {
		return
	}
	defer tray.mu.Unlock()
	tray.dropIfOld(now)
	if tray.n < traySamples {
		tray.samples[tray.n] = slot[K]{key, uint32(hash), 1}
		tray.n++
	}
	if (tray.n == traySamples || now.Sub(tray.emptiedAt) > trayPatience) && t.mu.TryLock() {
		defer t.mu.Unlock()
		t.recordLocked(tray.samples[:tray.n], now)
		tray.empty(now)
	}
}

// collect records what a tray holds.
func (t *Tracker[K]) collect(tray *tray[K], now clock.Time) {
	tray.mu.Lock()
	defer tray.mu.Unlock()
	tray.dropIfOld(now)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recordLocked(tray.samples[:tray.n], now)
	tray.empty(now)
}

// dropIfOld keeps the last samples of a busy spell from passing for new ones long after it.
func (t *tray[K]) dropIfOld(now clock.Time) {
	if now.Sub(t.emptiedAt) >= halfLife {
		t.empty(t.emptiedAt)
	}
}

func (t *tray[K]) empty(now clock.Time) {
	clear(t.samples[:t.n])
	t.n, t.emptiedAt = 0, now
}
