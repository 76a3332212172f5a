package hotkeys_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/hotkeys"
)

// reader feeds a tracker as a cache does, from a seeded source.
type reader struct {
	*hotkeys.Tracker[uint64]
	random  *rand.Rand
	now     clock.Time
	sampled int
}

func newReader(entries int) *reader {
	r := &reader{Tracker: hotkeys.New[uint64](), random: rand.New(rand.NewPCG(1, 2))}
	r.Fit(entries)
	return r
}

func (r *reader) read(key uint64, times int) {
	for range times {
		if r.Wants(r.random.Uint32()) {
			r.sample(key)
		}
	}
}

func (r *reader) sample(key uint64) {
	r.sampled++
	r.Sample(key, rand.NewPCG(key, key).Uint64(), r.now)
}

// zipf reads keys from first up for a time, at a rate.
func (r *reader) zipf(first uint64, d time.Duration, perSecond int) {
	ranks := rand.NewZipf(r.random, 1.01, 1, 1_000_000)
	for end := r.now.Add(d); r.now < end; r.now = r.now.Add(time.Second / time.Duration(perSecond)) {
		if r.Wants(r.random.Uint32()) {
			r.sample(first + ranks.Uint64())
		}
	}
}

func TestTopFindsTheTrueHundredAndFollowsAShift(t *testing.T) {
	for perSecond, d := range map[int]time.Duration{100: 30 * time.Minute, 5000: 2 * time.Minute, 20_000: time.Minute} {
		r := newReader(100_000)
		for _, first := range []uint64{0, 1 << 32} {
			r.zipf(first, d, perSecond)
			right := slices.DeleteFunc(r.Top(100, r.now), func(key uint64) bool { return key-first >= 100 })
			assert.GreaterOrEqual(t, len(right), 90, "%d reads a second, keys from %d", perSecond, first)
		}
	}
}

func TestBusyCacheIsSampledRarelyAndAQuietOneAlways(t *testing.T) {
	r := newReader(1)
	r.read(1, 1000)
	assert.Equal(t, 1000, r.sampled)

	for r.Wants(hotkeys.Rarest + 1) {
		require.Less(t, r.sampled, 1_000_000)
		r.sample(1)
	}
	r.sampled = 0
	r.read(1, 512_000)
	assert.InDelta(t, 1000, r.sampled, 150)

	r.now = r.now.Add(time.Hour)
	r.read(1, 5000)
	assert.True(t, r.Wants(math.MaxUint32))
}

func TestKeysCoolOffWithTime(t *testing.T) {
	r := newReader(10)
	r.read(1, 100)
	r.now = r.now.Add(20 * time.Minute)
	r.read(2, 20)
	assert.Equal(t, []uint64{2, 1}, r.Top(10, r.now))
	assert.Empty(t, r.Top(10, r.now.Add(24*time.Hour)))
}

func TestLastSamplesOfABusySpellCoolOffToo(t *testing.T) {
	r := newReader(10)
	r.read(1, 5)
	r.now = r.now.Add(24 * time.Hour)
	r.read(2, 1)
	assert.Equal(t, []uint64{2}, r.Top(10, r.now))
}

func TestKeysWithOneHashAreCountedApart(t *testing.T) {
	tracker := hotkeys.New[string]()
	for _, key := range []string{"a", "", "", "", "b", "b"} {
		tracker.Sample(key, 0, 0)
	}
	assert.Equal(t, []string{"", "b", "a"}, tracker.Top(10, 0))
}

func TestFitKeepsTheCountsAndStopsAtMaxKeys(t *testing.T) {
	r := newReader(1)
	for key := range uint64(5) {
		r.read(key, 1000-int(key))
	}
	assert.False(t, r.Full())
	r.Fit(1 << 29)
	assert.True(t, r.Full())
	assert.Equal(t, []uint64{0, 1, 2, 3, 4}, r.Top(10, r.now))
	for key := range uint64(25_000) {
		r.read(key, 1)
	}
	assert.InDelta(t, hotkeys.MaxKeys-500, len(r.Top(math.MaxInt, r.now)), 500)
}

func TestSampleAllocatesNothing(t *testing.T) {
	tracker := hotkeys.New[uint64]()
	var key uint64
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		key++
		tracker.Sample(key, key, 0)
	}))
}
