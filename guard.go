package levee

import (
	"cmp"
	"math"
	"time"

	"github.com/levee/levee/internal/admit"
)

// Guard stands between caches and their origin. It bounds the loader calls in number, rate and time, serves callers
// before background work, and stops calling an origin that fails as a whole. Caches of any types may share one. It
// needs no closing.
type Guard struct {
	admit *admit.Guard
}

// GuardOptions configures a guard. The zero of every field is a safe default.
type GuardOptions struct {
	// MaxLoads is the most loader calls at once; match it to the connection pool. The default is 32.
	MaxLoads int
	// LoadsPerSecond is the most loader calls that start in a second. By default there is no limit.
	LoadsPerSecond float64
	// MaxWait is the longest that a load is queued before it fails with ErrOverloaded. The default is 5 s.
	MaxWait time.Duration
	// Timeout ends a loader's context and releases its waiters, whether or not it returns. The default is 10 s.
	Timeout time.Duration
	// Cooldown is the time between the probes of an open breaker, or Off for no breaker. The default is 1 s.
	Cooldown time.Duration
}

// NewGuard returns a guard, or an error that names each bad field.
func NewGuard(o GuardOptions) (*Guard, error) {
	check := fieldChecker{of: "GuardOptions"}
	check.that(o.MaxLoads >= 0, "MaxLoads", "must not be negative")
	check.that(o.LoadsPerSecond == Off || o.LoadsPerSecond >= 0 && !math.IsInf(o.LoadsPerSecond, 1),
		"LoadsPerSecond", "must be positive and finite, or Off")
	check.that(o.MaxWait >= 0, "MaxWait", "must be positive, or Never")
	check.that(o.Timeout >= 0, "Timeout", "must be positive, or Never")
	check.optional(o.Cooldown, "Cooldown")
	if check.err != nil {
		return nil, check.err
	}
	return newGuard(o), nil
}

func newGuard(o GuardOptions) *Guard {
	return &Guard{admit.New(admit.Config{
		MaxLoads:       cmp.Or(o.MaxLoads, 32),
		LoadsPerSecond: setting(o.LoadsPerSecond, 0),
		MaxWait:        cmp.Or(o.MaxWait, 5*time.Second),
		Timeout:        cmp.Or(o.Timeout, 10*time.Second),
		Cooldown:       setting(o.Cooldown, time.Second),
	})}
}
