package levee_test

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestNewNamesTheBadField(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	bloom := func(o levee.GateOptions) levee.Gate[int] { return levee.Bloom(scanOf(1), o) }
	each(t, map[string][]options{
		"MaxBatch":             {{MaxBatch: -1}, {MaxBatch: math.MaxInt}},
		"Jitter":               {{Jitter: -0.1}, {Jitter: 1}, {Jitter: 20}, {Jitter: nan}, {Jitter: inf}},
		"RefreshAhead":         {{RefreshAhead: -0.1}, {RefreshAhead: 1}, {RefreshAhead: nan}},
		"NotFoundTTL":          {{NotFoundTTL: -time.Second}},
		"ReplicaLag":           {{ReplicaLag: -time.Second}},
		"StaleWhileRevalidate": {{StaleWhileRevalidate: -time.Second}},
		"StaleIfError":         {{StaleIfError: -time.Second}},
		"SoftTimeout":          {{SoftTimeout: -time.Second, StaleIfError: time.Hour}, {SoftTimeout: time.Second}},
		"MaxEntries":           {{MaxEntries: -1}},
		"MaxWeight":            {{MaxWeight: 10}, {MaxWeight: -10, Weigh: weighing(1)}},
		"Weigh":                {{Weigh: weighing(1)}},
		"Guard":                {{Guard: &levee.Guard{}}},
		"Gate": {
			{Gate: levee.Bloom[int](nil, levee.GateOptions{})}, {Gate: levee.Bitmap[int](nil, levee.GateOptions{})},
		},
		"FalsePositiveRate": {
			{Gate: bloom(levee.GateOptions{FalsePositiveRate: 1})},
			{Gate: bloom(levee.GateOptions{FalsePositiveRate: -0.1})},
			{Gate: bloom(levee.GateOptions{FalsePositiveRate: nan})},
			{Gate: bloom(levee.GateOptions{FalsePositiveRate: 1e-300})},
		},
		"RebuildEvery":      {{Gate: bloom(levee.GateOptions{RebuildEvery: -time.Second})}},
		"RechecksPerSecond": {{Gate: bloom(levee.GateOptions{RechecksPerSecond: -2})}},
	}, func(t *testing.T, bad []options) {
		for i, o := range bad {
			o.Load, o.TTL = newOrigin(t).load, time.Minute
			c, err := levee.New(o)
			assert.ErrorContains(t, err, "Options."+caseName(t), "case %d", i)
			assert.Nil(t, c)
		}
	})
}

func caseName(t *testing.T) string { return t.Name()[strings.LastIndex(t.Name(), "/")+1:] }

func TestNewNamesAMissingLoaderAndTTLTogether(t *testing.T) {
	for _, ttl := range []time.Duration{0, levee.Off, -time.Second} {
		_, err := levee.New(options{TTL: ttl})
		assert.ErrorContains(t, err, "Options.Load")
		assert.ErrorContains(t, err, "Options.TTL")
	}
}

func TestNewGuardNamesTheBadField(t *testing.T) {
	each(t, map[string][]levee.GuardOptions{
		"MaxLoads":       {{MaxLoads: -1}},
		"LoadsPerSecond": {{LoadsPerSecond: -2}, {LoadsPerSecond: math.NaN()}, {LoadsPerSecond: math.Inf(1)}},
		"MaxWait":        {{MaxWait: -time.Second}},
		"Timeout":        {{Timeout: -time.Second}},
		"Cooldown":       {{Cooldown: -time.Second}},
	}, func(t *testing.T, bad []levee.GuardOptions) {
		for _, o := range bad {
			g, err := levee.NewGuard(o)
			assert.ErrorContains(t, err, "GuardOptions."+caseName(t))
			assert.Nil(t, g)
		}
	})
}

func TestGateServesOneCacheAndARefusedNewDoesNotTakeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := options{Load: newOrigin(t).load, TTL: time.Minute, Gate: levee.Bloom(scanOf(1), levee.GateOptions{})}
		badField, badTier := o, o
		badField.Jitter, badTier.Tier = 2, &fakeTier{refusal: errDown}
		_, err := levee.New(badField)
		require.Error(t, err)
		_, err = levee.New(badTier)
		require.ErrorContains(t, err, "Options.Tier")
		open(t, o)
		_, err = levee.New(o)
		assert.ErrorContains(t, err, "Options.Gate")
	})
}

func TestExtremeOptionsWork(t *testing.T) {
	const never, off = levee.Never, levee.Off
	each(t, map[string]func() options{
		"least": func() options {
			return options{
				TTL: 1, NotFoundTTL: 1, MaxEntries: 1, MaxBatch: 1, ReplicaLag: 1, StaleIfError: 1, SoftTimeout: 1,
			}
		},
		"most": func() options {
			return options{
				TTL: never - 1, NotFoundTTL: never, ReplicaLag: never, MaxEntries: math.MaxInt, MaxBatch: 1 << 20,
				StaleIfError: never, StaleWhileRevalidate: never, SoftTimeout: never,
				Jitter: math.Nextafter(1, 0), RefreshAhead: math.Nextafter(1, 0),
				Guard: guard(levee.GuardOptions{
					MaxLoads: math.MaxInt, LoadsPerSecond: math.MaxFloat64,
					MaxWait: never, Timeout: never, Cooldown: never,
				}),
				Gate: levee.Bloom(scanOf(span(0, 300)...),
					levee.GateOptions{FalsePositiveRate: 0.999, RebuildEvery: never, RechecksPerSecond: math.MaxInt}),
			}
		},
		"heaviest": func() options { return options{MaxWeight: math.MaxInt64, Weigh: weighing(math.MaxInt64 / 3)} },
		"lightest": func() options { return options{MaxWeight: 1, Weigh: weighing(1)} },
		"no wait":  func() options { return options{Guard: guard(levee.GuardOptions{MaxLoads: 1, MaxWait: 1})} },
		"Off": func() options {
			return options{
				Jitter: off, RefreshAhead: off, NotFoundTTL: off, ReplicaLag: off, StaleIfError: off,
				StaleWhileRevalidate: off, SoftTimeout: off,
				Guard: guard(levee.GuardOptions{LoadsPerSecond: off, Cooldown: off}),
			}
		},
	}, func(t *testing.T, extreme func() options) {
		for _, openWith := range loaders {
			c, db := openWith(t, extreme())
			db.takes(time.Millisecond)
			for version := 1; version <= 3; version++ {
				advance(time.Minute)
				assert.Len(t, getMany(t, c, span(-10, 300)), 300)
				invalidate.commit(t, c, db, 1, version)
				assert.Equal(t, row{1, version}, get(t, c, 1))
				assert.GreaterOrEqual(t, c.Stats().Weight, int64(0))
			}
		}
	})
}
