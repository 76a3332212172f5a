package levee

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/backoff"
	"github.com/levee/levee/internal/clock"
)

const (
	// A default rebuild interval spends a thousandth of the time scanning.
	scanShare          = 1000
	minRebuildInterval = time.Minute
	maxRebuildInterval = time.Hour

	firstScanRetry = time.Second
	followRetry    = 100 * time.Millisecond
	// fleetScanSpread keeps the processes that one Clear or gap reset from scanning at the same moment.
	fleetScanSpread = time.Second
	// announceDelay is how long after a scan saw a row its writer may still be about to announce it.
	announceDelay = time.Second
	// minAnnouncedHold covers a scan of a replica whose lag the user did not state.
	minAnnouncedHold = 30 * time.Second
)

// rebuilder is the state of the goroutine that keeps a gate's survey fresh.
type rebuilder struct {
	ctx          context.Context // ends at close
	stop         context.CancelFunc
	stopped      chan struct{}
	lastFinished atomic.Pointer[clock.Time]
	lastDrop     clock.Time // of announcements; only the goroutine uses it

	mu sync.Mutex
	// era ends at the next reset. A survey is only used in the era in which its scan began.
	era       context.Context
	endEra    context.CancelFunc
	fleetWide bool          // the last reset was
	lastErr   error         // of this era's last scan
	scanEnded chan struct{} // closed and replaced after each scan
}

func (r *rebuilder) init() {
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.era, r.endEra = context.WithCancel(r.ctx)
	r.stopped, r.scanEnded = make(chan struct{}), make(chan struct{})
}

// reset opens the gate until a scan that starts after now is complete.
func (g *gate) reset(fleetWide bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.latest.Store(nil)
	g.endEra()
	g.era, g.endEra = context.WithCancel(g.ctx)
	g.fleetWide, g.lastErr = fleetWide, nil
}

func (g *gate) close() (stopped <-chan struct{}) {
	g.stop()
	g.reset(false)
	return g.stopped
}

func (g *gate) ready(ctx context.Context) error {
	for {
		g.mu.Lock()
		err, scanEnded, usable := g.lastErr, g.scanEnded, g.usable() != nil
		g.mu.Unlock()
		if usable {
			return nil
		}
		if err != nil {
			return fmt.Errorf("levee: the gate's scan failed: %w", err)
		}
		select {
		case <-scanEnded:
		case <-g.ctx.Done():
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// keepFresh scans until the gate is closed.
func (g *gate) keepFresh() {
	defer close(g.stopped)
	var rest time.Duration
	for g.ctx.Err() == nil {
		g.mu.Lock()
		era, fleetWide := g.era, g.fleetWide
		g.mu.Unlock()
		if fleetWide {
			rest += rand.N(fleetScanSpread)
		}
		// Resting as long as the last scan took keeps a run of Clears from scanning without pause.
		if sleep(g.ctx, rest) {
			rest = g.rebuildThrough(era)
		}
	}
}

// rebuildThrough rebuilds on schedule until the era ends, and returns how long the gate should then rest.
func (g *gate) rebuildThrough(era context.Context) (rest time.Duration) {
	var restUntil clock.Time
	g.awaitAnnouncements(era)
	// The rows written before the era were never announced to it, so the scan's replica must have them.
	sleep(era, g.replicaLag)
	for failures := 0; g.awaitAnnouncements(era); {
		began := g.clock.Now()
		found, err := g.runScan(era)
		took := g.clock.Now().Sub(began)
		restUntil = began.Add(2 * took)
		interval := g.rebuildEvery
		if interval == 0 {
			interval = min(max(min(took, maxRebuildInterval)*scanShare, minRebuildInterval), maxRebuildInterval)
		}
		var next *survey
		if err == nil {
			next = &survey{ids: g.sets.fixed(found.ids, found.count), count: found.count}
		}
		if !g.publish(era, next, interval, err) {
			break
		}
		if hold := max(g.replicaLag, min(interval/2, minAnnouncedHold)); began.Sub(g.lastDrop) >= hold &&
			(err == nil || g.dropUnusable()) {
			g.dropOlder()
			g.lastDrop = g.clock.Now()
		}
		g.logScan(err, failures)
		if err != nil {
			sleep(era, backoff.After(failures, firstScanRetry, min(interval, minRebuildInterval)))
			failures++
			continue
		}
		failures = 0
		wake := g.clock.Now().Add(interval - portion(interval, 0.2*rand.Float64()))
		g.checkStrangers(era, found.strangers, min(announceDelay, interval/2))
		sleep(era, wake.Sub(g.clock.Now()))
	}
	return max(restUntil.Sub(g.clock.Now()), 0)
}

// awaitAnnouncements returns true once no announcement can be missed, or false when the era ends.
func (g *gate) awaitAnnouncements(era context.Context) bool {
	for era.Err() == nil && g.follow(era) != nil {
		sleep(era, followRetry)
	}
	return era.Err() == nil
}

// publish records the end of a scan, unless its era is over.
func (g *gate) publish(era context.Context, next *survey, interval time.Duration, err error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if era.Err() != nil {
		return false
	}
	if g.lastErr = err; err == nil {
		now := g.clock.Now()
		next.usableUntil = now.Add(interval).Add(interval)
		g.latest.Store(next)
		g.lastFinished.Store(&now)
	} else {
		g.scanErrors.Add(1)
	}
	close(g.scanEnded)
	g.scanEnded = make(chan struct{})
	return true
}

// dropUnusable frees a survey that is too old, and reports whether the gate has none. Only then may a failed scan let
// announcements go, which it must or they would pile up for as long as scans fail.
func (g *gate) dropUnusable() bool {
	if g.usable() != nil {
		return false
	}
	g.latest.Store(nil)
	return true
}

func (g *gate) logScan(err error, earlierFailures int) {
	switch {
	case err != nil && earlierFailures == 0:
		// The error's text may quote a row.
		g.log.Write(slog.LevelWarn, "levee: the gate's scan failed and will be retried",
			slog.String("error_type", fmt.Sprintf("%T", err)))
	case err == nil && earlierFailures > 0:
		g.log.Write(slog.LevelInfo, "levee: the gate's scan works again")
	}
}

// checkStrangers waits for late announcements of the rows that a scan was the first to see.
func (g *gate) checkStrangers(era context.Context, strangers []uint64, delay time.Duration) {
	if len(strangers) > 0 && sleep(era, delay) &&
		slices.ContainsFunc(strangers, func(id uint64) bool { return !g.announced(id) }) {
		g.foundUnannounced()
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
