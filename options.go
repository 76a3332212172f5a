package levee

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"
)

// Off turns off a setting whose zero means "default".
const Off = -1

// Never is a duration without end.
const Never time.Duration = math.MaxInt64

// Options configures a cache. A loader and TTL are required; the zero of every other field is a safe default.
//
// The functions are called concurrently and never under a lock. A panic in one becomes an error with the stack.
type Options[K comparable, V any] struct {
	// Name identifies the cache in logs and metrics.
	Name string

	// Load returns the value of one key, or ErrNotFound or NotFound if there is none. Its context ends at the guard's
	// Timeout and has none of the caller's values. A loader that calls a cache must pass that context on.
	Load func(ctx context.Context, key K) (V, error)
	// LoadMany returns the values of distinct keys; a key left out is not found, and with an error the map is ignored.
	// Misses and refreshes that wait together leave as one call. If Load is set too, it gets the lone keys.
	LoadMany func(ctx context.Context, keys []K) (map[K]V, error)
	// MaxBatch is the most keys in one call of LoadMany. The default is 100.
	MaxBatch int
	// NotFound is the repository's own "no such row". The default is sql.ErrNoRows.
	NotFound error
	// LoadContext returns load with chosen values of caller added, such as a span. It is called only for a loader call
	// whose keys were all asked for by one request. Only the values of its result are used, not its deadline.
	LoadContext func(load, caller context.Context) context.Context
	// Clone returns a deep copy. With it each caller gets a copy of its own, and Set stores one; without it values are
	// shared and must not be changed.
	Clone func(V) V

	// TTL is the longest that a value is fresh, counted from the start of its load. It may be Never.
	TTL time.Duration
	// TTLFor replaces TTL for each value. A value for which it returns zero or less is not cached.
	TTLFor func(key K, value V) time.Duration
	// Jitter shortens every lifetime by a random fraction up to this, which is below 1, or Off. The default is 0.2.
	Jitter float64
	// RefreshAhead is the last fraction of a life in which a read reloads the key in the background; it is below 1, or
	// Off. For a slow load the window widens, up to half the life. The default is 0.1.
	RefreshAhead float64
	// NotFoundTTL is how long a key is remembered as absent, or Off. The default is TTL or 30 s, whichever is less.
	NotFoundTTL time.Duration
	// ReplicaLag is for loaders that read a replica: a result whose load began this soon after a write to its key is
	// kept only until that time is up.
	ReplicaLag time.Duration

	// StaleWhileRevalidate is how long after its expiry a value is still returned at once, while it reloads.
	StaleWhileRevalidate time.Duration
	// StaleIfError is how long after its expiry a value is returned if its load fails or is shed.
	StaleIfError time.Duration
	// SoftTimeout is the longest that a caller waits for a load while a StaleIfError value is at hand.
	SoftTimeout time.Duration
	// Fallback answers when a load fails or is shed and there is no stale value. It is not called for not-found, nor
	// when the caller's context ends, and its result is never cached.
	Fallback func(ctx context.Context, key K, cause error) (V, error)

	// MaxEntries is the most values kept. The default is 100,000, unless MaxWeight is set. Absent keys have a budget of
	// their own: a tenth as many, and at least 1,000.
	MaxEntries int
	// MaxWeight is the most that the values weigh together. A heavier value is returned but not kept.
	MaxWeight int64
	// Weigh returns a value's weight, which is not negative. It goes with MaxWeight.
	Weigh func(key K, value V) int64

	// ValidKey reports whether a key could exist. If not, the key is not found and nothing else is asked.
	ValidKey func(key K) bool
	// Gate rejects keys that the origin does not have; see Bloom and Bitmap.
	Gate Gate[K]
	// Guard limits the loads. Share one among the caches of a database. By default a cache has one of its own.
	Guard *Guard
	// Tier shares values and writes among processes; see package redistier.
	Tier Tier[K, V]
	// Logger is told of changes of state, and never of keys or values. The default is slog.Default().
	Logger *slog.Logger
}

const (
	defaultMaxEntries = 100_000
	// maxBatchLimit is above the number of parameters that any database takes in one statement.
	maxBatchLimit = 1 << 20
)

// validate returns one error for each bad field.
func (o *Options[K, V]) validate() error {
	check := fieldChecker{of: "Options"}
	check.that(o.Load != nil || o.LoadMany != nil, "Load", "or LoadMany must be set")
	check.that(o.MaxBatch >= 0 && o.MaxBatch <= maxBatchLimit, "MaxBatch", "must be between 1 and 1,048,576")
	check.that(o.TTL > 0, "TTL", "must be positive, or Never")
	check.fraction(o.Jitter, "Jitter")
	check.fraction(o.RefreshAhead, "RefreshAhead")
	check.optional(o.NotFoundTTL, "NotFoundTTL")
	check.optional(o.ReplicaLag, "ReplicaLag")
	check.optional(o.StaleWhileRevalidate, "StaleWhileRevalidate")
	check.optional(o.StaleIfError, "StaleIfError")
	check.optional(o.SoftTimeout, "SoftTimeout")
	check.that(o.SoftTimeout <= 0 || o.StaleIfError > 0, "SoftTimeout", "needs StaleIfError")
	check.that(o.MaxEntries >= 0, "MaxEntries", "must not be negative")
	check.that(o.MaxWeight >= 0, "MaxWeight", "must not be negative")
	check.that(o.MaxWeight <= 0 || o.Weigh != nil, "MaxWeight", "needs Weigh")
	check.that(o.MaxWeight != 0 || o.Weigh == nil, "Weigh", "needs MaxWeight")
	check.that(o.Guard == nil || o.Guard.admit != nil, "Guard", "must come from NewGuard")
	if o.Gate != nil {
		return errors.Join(check.err, o.Gate.spec().validate())
	}
	return check.err
}

// withDefaults returns valid options in which zero means none.
func (o Options[K, V]) withDefaults() Options[K, V] {
	o.MaxBatch = cmp.Or(o.MaxBatch, 100)
	if o.LoadMany == nil {
		o.MaxBatch = 1
	}
	if o.NotFound == nil {
		o.NotFound = sql.ErrNoRows
	}
	o.Jitter = setting(o.Jitter, 0.2)
	o.RefreshAhead = setting(o.RefreshAhead, 0.1)
	o.NotFoundTTL = setting(o.NotFoundTTL, min(o.TTL, 30*time.Second))
	o.ReplicaLag = setting(o.ReplicaLag, 0)
	o.StaleWhileRevalidate = setting(o.StaleWhileRevalidate, 0)
	o.StaleIfError = setting(o.StaleIfError, 0)
	o.SoftTimeout = setting(o.SoftTimeout, 0)
	if o.MaxWeight == 0 {
		o.MaxEntries = cmp.Or(o.MaxEntries, defaultMaxEntries)
	}
	o.Logger = cmp.Or(o.Logger, slog.Default()).With("cache", o.Name)
	return o
}

// setting returns byDefault for zero, and zero for Off.
func setting[T ~int | ~int64 | ~float64](value, byDefault T) T {
	if value == Off {
		return 0
	}
	return cmp.Or(value, byDefault)
}

// fieldChecker collects errors that name the fields of one options struct.
type fieldChecker struct {
	of  string
	err error
}

func (c *fieldChecker) that(ok bool, field, problem string) {
	if !ok {
		c.err = errors.Join(c.err, fmt.Errorf("levee: %s.%s %s", c.of, field, problem))
	}
}

func (c *fieldChecker) fraction(value float64, field string) {
	c.that(value == Off || value >= 0 && value < 1, field, "must be a fraction below 1, or Off")
}

func (c *fieldChecker) optional(value time.Duration, field string) {
	c.that(value >= Off, field, "must be positive, or Off")
}
