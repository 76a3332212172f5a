// Package metrics defines, once, how the fields of levee.Stats are exported.
package metrics

import "github.com/levee/levee"

const (
	// CacheLabel holds Options.Name on every series.
	CacheLabel = "cache"
	// SourceLabel tells the series of one metric apart, where it has several.
	SourceLabel = "source"
	// Seconds is the only unit. Everything else is a plain number.
	Seconds = "s"
)

// Info describes a metric.
type Info struct {
	// Name is dotted, as OpenTelemetry writes it, and has no suffix for the unit or the kind.
	Name string
	Unit string
	Help string
}

// Metric is a counter or a gauge.
type Metric struct {
	Info
	Counter bool
	Series  []Series
}

// Series is one number of a cache.
type Series struct {
	// Source is the value of SourceLabel, or empty for a metric without it.
	Source string
	Read   reader
}

type (
	stats  = *levee.Stats
	reader = func(stats) float64
)

// LoadDuration describes Stats.LoadLatency, the only histogram.
var LoadDuration = Info{Name: "levee.load.duration", Unit: Seconds, Help: "Duration of loader calls."}

// All lists every counter and gauge.
var All = []Metric{
	{
		Info:    Info{Name: "levee.answers", Help: "Keys answered with a value or not-found, by source."},
		Counter: true,
		Series: []Series{
			{"memory", func(s stats) float64 { return float64(s.Hits) }},
			{"stale", func(s stats) float64 { return float64(s.StaleAnswers) }},
			{"tier", func(s stats) float64 { return float64(s.TierAnswers) }},
			{"origin", func(s stats) float64 { return float64(s.OriginAnswers) }},
			{"fallback", func(s stats) float64 { return float64(s.FallbackAnswers) }},
			{"negative", func(s stats) float64 { return float64(s.NegativeHits) }},
			{"invalid", func(s stats) float64 { return float64(s.InvalidKeys) }},
			{"gate", func(s stats) float64 { return float64(s.GateRejections) }},
		},
	},
	counter("levee.failures", "Keys whose callers got an error because a load failed or was shed.",
		func(s stats) uint64 { return s.FailedAnswers }),

	counter("levee.gate.false_positives", "Keys that the gate knew and the origin did not have.",
		func(s stats) uint64 { return s.GateFalsePositives }),
	counter("levee.gate.rechecks", "Keys that the gate would have rejected and sent to the origin instead.",
		func(s stats) uint64 { return s.GateRechecks }),
	counter("levee.gate.scan_errors", "Gate scans that failed.",
		func(s stats) uint64 { return s.GateScanErrors }),
	flag("levee.gate.active", "1 while a gate rejects unknown keys, 0 while it lets all through or there is none.",
		func(s stats) bool { return s.GateActive }),
	seconds("levee.gate.age", "Time since the gate's last complete scan, or 0 before the first.",
		func(s stats) float64 { return s.GateAge.Seconds() }),

	counter("levee.loads", "Finished loader calls.",
		func(s stats) uint64 { return s.Loads }),
	counter("levee.load.keys", "Keys of finished loader calls.",
		func(s stats) uint64 { return s.LoadedKeys }),
	counter("levee.load.errors", "Loader calls that failed, panicked or timed out.",
		func(s stats) uint64 { return s.LoadErrors }),
	counter("levee.load.joins", "Callers that waited for a load which was already under way.",
		func(s stats) uint64 { return s.JoinedLoads }),
	counter("levee.refreshes", "Keys sent for reloading in the background.",
		func(s stats) uint64 { return s.Refreshes }),

	gauge("levee.running_loads", "Loader calls under way.",
		func(s stats) float64 { return float64(s.Running) }),
	gauge("levee.queued_keys", "Keys that wait for the guard.",
		func(s stats) float64 { return float64(s.Queued) }),
	counter("levee.shed_keys", "Keys that the guard refused as overloaded.",
		func(s stats) uint64 { return s.Shed }),
	flag("levee.breaker.open", "1 while the guard lets nothing but probes through.",
		func(s stats) bool { return s.BreakerOpen }),

	gauge("levee.entries", "Values in memory.",
		func(s stats) float64 { return float64(s.Entries) }),
	gauge("levee.weight", "Total weight of the values in memory, or 0 without Weigh.",
		func(s stats) float64 { return float64(s.Weight) }),
	gauge("levee.negative_entries", "Keys remembered as not found.",
		func(s stats) float64 { return float64(s.NegativeEntries) }),
	counter("levee.evictions", "Values dropped for lack of room.",
		func(s stats) uint64 { return s.Evictions }),

	flag("levee.tier.down", "1 while the tier's server is taken for dead.",
		func(s stats) bool { return s.TierDown }),
	counter("levee.tier.errors", "Tier calls that failed or timed out, and values that failed to encode or decode.",
		func(s stats) uint64 { return s.TierErrors }),
	counter("levee.tier.oversized", "Values that stayed local because they were above the tier's size limit.",
		func(s stats) uint64 { return s.TierOversized }),
	seconds("levee.tier.lag", "Time since this process last knew that it had seen every write of the fleet.",
		func(s stats) float64 { return s.TierLag.Seconds() }),
	gauge("levee.tier.deferred_writes", "Writes that await replay to the tier.",
		func(s stats) float64 { return float64(s.DeferredWrites) }),
}

func gauge(name, help string, read reader) Metric {
	return Metric{Info: Info{Name: name, Help: help}, Series: []Series{{Read: read}}}
}

func counter(name, help string, read func(stats) uint64) Metric {
	m := gauge(name, help, func(s stats) float64 { return float64(read(s)) })
	m.Counter = true
	return m
}

func seconds(name, help string, read reader) Metric {
	m := gauge(name, help, read)
	m.Unit = Seconds
	return m
}

func flag(name, help string, read func(stats) bool) Metric {
	return gauge(name, help, func(s stats) float64 {
		if read(s) {
			return 1
		}
		return 0
	})
}

// Cumulative returns, for each bound in seconds, the number of durations at or below it, and the number of them all.
func Cumulative(h *levee.Histogram) (atMost map[float64]uint64, count uint64) {
	atMost = make(map[float64]uint64, len(h.Bounds))
	for i, bound := range h.Bounds {
		count += h.Counts[i]
		atMost[bound.Seconds()] = count
	}
	return atMost, count + h.Counts[len(h.Bounds)]
}
