package admit

import (
	"slices"
	"time"
)

// LatencyBounds are the upper ends of the buckets of Stats.Latency.
var LatencyBounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

// Stats describes one lane; see levee.Stats.
type Stats struct {
	Calls, Keys     uint64
	TotalLatency    time.Duration
	Latency         [len(LatencyBounds) + 1]uint64
	Errors, Shed    uint64
	Running, Queued int
	BreakerOpen     bool
}

// Stats returns a snapshot.
func (l *Lane) Stats() Stats {
	l.guard.mu.Lock()
	defer l.guard.mu.Unlock()
	stats := l.stats
	stats.Running, stats.Queued, stats.BreakerOpen = l.running, l.queued(), l.guard.breaker.open
	return stats
}

// Usual returns about how long the lane's calls take, without a lock.
func (l *Lane) Usual() time.Duration { return time.Duration(l.roughUsual.Load()) }

func (l *Lane) record(keys int, took time.Duration, failed bool) {
	if l.stats.Calls == 0 {
		l.usual = took
	}
	l.usual += (took - l.usual) / 8
	if (l.usual - l.Usual()).Abs() >= time.Millisecond {
		l.roughUsual.Store(int64(l.usual))
	}
	l.stats.Calls++
	l.stats.Keys += uint64(keys)
	l.stats.TotalLatency += took
	bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
	l.stats.Latency[bucket]++
	if failed {
		l.stats.Errors++
	}
}

// SlotsInUse lets tests check that no slot leaks.
func (g *Guard) SlotsInUse() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.busy
}
