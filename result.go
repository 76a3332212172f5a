package levee

// Result is a value and its provenance.
type Result[V any] struct {
	Value  V
	Source Source
	// Stale says that the value has expired and was served under StaleWhileRevalidate or StaleIfError.
	Stale bool
}

// Source says where a value came from. It is zero beside an error.
type Source uint8

const (
	// SourceMemory is this process's memory.
	SourceMemory Source = iota + 1
	// SourceTier is the shared tier.
	SourceTier
	// SourceOrigin is a loader call that the caller started or joined.
	SourceOrigin
	// SourceFallback is Options.Fallback.
	SourceFallback
)

// String returns "memory", "tier", "origin", "fallback" or "none".
func (s Source) String() string {
	if s > SourceFallback {
		s = 0
	}
	return [...]string{"none", "memory", "tier", "origin", "fallback"}[s]
}
