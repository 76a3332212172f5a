package levee

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// Gate knows which keys the origin has, from a scan of them and from Set and Invalidate, and answers not-found for the
// others without a load. It lets every key through while it is unsure. It comes from Bloom or Bitmap, and serves one
// cache.
type Gate[K comparable] interface {
	spec() *gateSpec[K]
}

// GateOptions configures a gate. The zero of every field is a safe default.
type GateOptions struct {
	// FalsePositiveRate is the share of absent keys that a Bloom gate lets through, from 1e-12 to below 1. The default
	// is 0.001.
	FalsePositiveRate float64
	// RebuildEvery is the longest time between scans, or Off to scan only at the start and after Clear. The default is
	// 1,000 times the last scan's duration, and between a minute and an hour.
	RebuildEvery time.Duration
	// RechecksPerSecond is how many rejected keys may be tried at the origin in a second, to find rows that nobody
	// announced, or Off. The default is 10.
	RechecksPerSecond int
}

var errGateTaken = errors.New("levee: Options.Gate already serves another cache")

// gateSpec is a gate before it has a cache.
type gateSpec[K comparable] struct {
	scan    func(context.Context, func(K)) error
	options GateOptions
	// exactID is nil if a key is known by its hash.
	exactID func(K) uint64
	sets    setMaker
	taken   atomic.Bool
}

func (s *gateSpec[K]) spec() *gateSpec[K] { return s }

func (s *gateSpec[K]) validate() error {
	o := s.options
	check := fieldChecker{of: "Options.Gate: GateOptions"}
	check.that(o.FalsePositiveRate == 0 || o.FalsePositiveRate >= 1e-12 && o.FalsePositiveRate < 1,
		"FalsePositiveRate", "must be at least 1e-12 and below 1")
	check.optional(o.RebuildEvery, "RebuildEvery")
	check.that(o.RechecksPerSecond >= Off, "RechecksPerSecond", "must be positive, or Off")
	check.of = "Options"
	check.that(s.scan != nil, "Gate", "needs a scan function")
	return check.err
}
