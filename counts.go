package levee

import (
	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/counter"
	"github.com/levee/levee/internal/hotkeys"
)

const (
	countHits counter.Kind = iota
	countStale
	countTier
	countOrigin
	countFallback
	countNegative
	countInvalid
	countFailed
	countRejected
	countFalsePositive
	countRechecked
	countJoined
	countRefreshes
	// countOthers is not reported. It lets a run of Peeks or Sets make the clock busy.
	countOthers
)

// count counts an event. Now and then it lets the clock know that the cache is in use.
func (c *Cache[K, V]) count(kind counter.Kind) {
	if c.counts.Inc(kind) <= hotkeys.Rarest {
		c.clock.Busy()
	}
}

// countRead is count for an answer with a value, which also makes its key hotter.
func (c *Cache[K, V]) countRead(kind counter.Kind, key K, hash uint64) {
	if lot := c.counts.Inc(kind); c.hot.Wants(lot) {
		c.sample(key, hash, lot)
	}
}

func (c *Cache[K, V]) sample(key K, hash uint64, lot uint32) {
	if lot <= hotkeys.Rarest {
		c.clock.Busy()
	}
	c.hot.Sample(key, hash, c.clock.Recent())
}

// Stats returns a snapshot of the cache's counts and levels.
func (c *Cache[K, V]) Stats() Stats {
	lane := c.lane.Stats()
	s := Stats{
		Name:               c.opts.Name,
		Hits:               c.counts.Sum(countHits),
		StaleAnswers:       c.counts.Sum(countStale),
		TierAnswers:        c.counts.Sum(countTier),
		OriginAnswers:      c.counts.Sum(countOrigin),
		FallbackAnswers:    c.counts.Sum(countFallback),
		NegativeHits:       c.counts.Sum(countNegative),
		InvalidKeys:        c.counts.Sum(countInvalid),
		FailedAnswers:      c.counts.Sum(countFailed),
		GateRejections:     c.counts.Sum(countRejected),
		GateFalsePositives: c.counts.Sum(countFalsePositive),
		GateRechecks:       c.counts.Sum(countRechecked),
		JoinedLoads:        c.counts.Sum(countJoined),
		Refreshes:          c.counts.Sum(countRefreshes),
		Loads:              lane.Calls,
		LoadedKeys:         lane.Keys,
		LoadErrors:         lane.Errors,
		LoadLatency:        Histogram{Bounds: admit.LatencyBounds, Counts: lane.Latency, Sum: lane.TotalLatency},
		Running:            lane.Running,
		Queued:             lane.Queued,
		Shed:               lane.Shed,
		BreakerOpen:        lane.BreakerOpen,
		Entries:            c.values.Len(),
		Weight:             c.values.Weight(),
		NegativeEntries:    c.absent.Len(),
		Evictions:          c.values.Evictions(),
	}
	if c.link != nil {
		tier := c.link.Stats()
		s.TierDown, s.TierErrors, s.TierOversized = tier.Down, tier.Errors, tier.Oversized
		s.TierLag, s.DeferredWrites = tier.Lag, tier.Deferred
	}
	if c.gate != nil {
		s.GateScanErrors = c.gate.scanErrors.Load()
		s.GateActive = !s.TierDown && c.gate.usable() != nil
		s.GateAge = c.gate.age()
	}
	return s
}
