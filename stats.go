package levee

import "time"

// Stats is a snapshot of a cache. Counts of type uint64 start at New and only grow; the other fields are current
// levels. The fields are read one by one, so under load they need not add up exactly.
type Stats struct {
	// Name is Options.Name.
	Name string

	// Hits counts keys answered with a fresh value from memory.
	Hits uint64
	// StaleAnswers counts keys answered with an expired value, within StaleWhileRevalidate or StaleIfError.
	StaleAnswers uint64
	// TierAnswers counts keys answered, with a value or not-found, from the shared tier.
	TierAnswers uint64
	// OriginAnswers counts keys answered, with a value or not-found, by a load that the caller started or joined.
	OriginAnswers uint64
	// FallbackAnswers counts keys answered by Options.Fallback.
	FallbackAnswers uint64
	// NegativeHits counts keys answered not-found from memory.
	NegativeHits uint64
	// InvalidKeys counts keys that Options.ValidKey refused.
	InvalidKeys uint64
	// FailedAnswers counts keys whose callers got an error because a load failed or was shed.
	FailedAnswers uint64

	// GateRejections counts keys that the gate answered not-found.
	GateRejections uint64
	// GateFalsePositives counts keys that the gate knew and the origin did not have, deleted rows among them.
	GateFalsePositives uint64
	// GateRechecks counts keys that the gate would have rejected and sent to the origin instead.
	GateRechecks uint64
	// GateScanErrors counts scans that failed.
	GateScanErrors uint64
	// GateActive is false while the gate lets every key through, and without a gate.
	GateActive bool
	// GateAge is the time since the gate's last complete scan, or zero before the first.
	GateAge time.Duration

	// JoinedLoads counts callers that waited for a load which was already under way.
	JoinedLoads uint64
	// Refreshes counts keys sent for reloading in the background.
	Refreshes uint64
	// Loads counts finished calls of Load and LoadMany, abandoned ones included.
	Loads uint64
	// LoadedKeys counts the keys of those calls.
	LoadedKeys uint64
	// LoadErrors counts those calls that failed, panicked or timed out. Not-found is no failure.
	LoadErrors uint64
	// LoadLatency holds the durations of those calls.
	LoadLatency Histogram
	// Running is the number of this cache's loader calls under way.
	Running int
	// Queued is the number of this cache's keys that wait for the guard.
	Queued int
	// Shed counts keys that the guard refused with ErrOverloaded.
	Shed uint64
	// BreakerOpen is true while the guard lets nothing but probes through.
	BreakerOpen bool

	// Entries is Len.
	Entries int
	// Weight is the total of Options.Weigh over the entries, or zero without it.
	Weight int64
	// NegativeEntries is the number of keys remembered as not found.
	NegativeEntries int
	// Evictions counts values dropped for lack of room.
	Evictions uint64

	// TierDown is true while the tier's server is taken for dead.
	TierDown bool
	// TierErrors counts tier calls that failed or timed out, and values that could not be encoded or decoded.
	TierErrors uint64
	// TierOversized counts values that stayed local because they were above the tier's size limit.
	TierOversized uint64
	// TierLag is the time since this process last knew that it had seen every write of the fleet.
	TierLag time.Duration
	// DeferredWrites is the number of writes that await replay to the tier.
	DeferredWrites int
}

// Histogram is a distribution of durations.
type Histogram struct {
	// Bounds are the inclusive upper ends of the buckets, ascending, and the same for every cache.
	Bounds [15]time.Duration
	// Counts[i] is the number of durations above Bounds[i-1] and at most Bounds[i]. The last has no upper end.
	Counts [16]uint64
	// Sum is the total of the durations.
	Sum time.Duration
}
