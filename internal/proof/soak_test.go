package proof

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/levee/levee"
)

const (
	soakRows    = 10_000
	soakEntries = 1000
	soakClients = 16
	soakTimeout = 10 * ms
	// A round is counted in calls, so that a slow machine fills the tables as far as a fast one.
	soakCallsPerClient = 100
	minSoakRounds      = 8
)

// weather is the percentage of loader calls that go wrong in each part of a round.
var weather = [...]int{0, 5, 0, 100}

// soakOrigin has rows that always exist, and whose value is their version.
type soakOrigin struct {
	versions, announced [soakRows]atomic.Int64
	faults              atomic.Int64
	// strangers numbers the keys without rows, none of which is used twice.
	strangers atomic.Int64
}

func (o *soakOrigin) misbehave(ctx context.Context) error {
	if rand.Int64N(100) >= o.faults.Load() {
		return nil
	}
	switch rand.N(20) {
	case 0:
		panic(errOrigin)
	case 1:
		runtime.Goexit()
	case 2:
		<-ctx.Done()
	case 3:
		time.Sleep(2 * soakTimeout)
	}
	return errOrigin
}

func (o *soakOrigin) loadMany(ctx context.Context, keys []int64) (map[int64]int64, error) {
	values := map[int64]int64{}
	for _, key := range keys {
		if key < soakRows {
			values[key] = o.versions[key].Load()
		}
	}
	return values, o.misbehave(ctx)
}

func (o *soakOrigin) scan(ctx context.Context, add func(int64)) error {
	for key := range int64(soakRows) {
		add(key)
	}
	ctx, cancel := context.WithTimeout(ctx, soakTimeout)
	defer cancel()
	return o.misbehave(ctx)
}

func (o *soakOrigin) stranger() int64 { return soakRows + o.strangers.Add(1) }

// soak has caches that last, since a leak in a closed one would not show, and one that is replaced in each round.
type soak struct {
	soakOrigin
	guard  *levee.Guard
	caches [3]*levee.Cache[int64, int64]
}

func (s *soak) open(t *testing.T, i int) {
	o := levee.Options[int64, int64]{
		LoadMany: s.loadMany, TTL: 100 * ms, MaxEntries: soakEntries, Guard: s.guard, Logger: quiet,
	}
	gate := levee.GateOptions{RebuildEvery: 100 * ms}
	switch i {
	case 0:
		o.Gate, o.StaleWhileRevalidate = levee.Bloom(s.scan, gate), 100*ms
	case 1:
		o.TTL, o.NotFoundTTL, o.StaleIfError = time.Hour, time.Hour, time.Hour
		o.MaxBatch, o.SoftTimeout, o.ReplicaLag = 1, ms, 5*ms
	default:
		o.Gate = levee.Bitmap(s.scan, gate)
	}
	var err error
	s.caches[i], err = levee.New(o)
	require.NoError(t, err)
}

// step makes one random call, and returns an error if its answer is wrong.
func (s *soak) step(d *dice) error {
	ctx, cancel := context.WithTimeout(context.Background(), oneOf(d, 0, ms, time.Minute, time.Minute))
	defer cancel()
	cache, key := oneOf(d, s.caches[:]...), int64(d.below(oneOf(d, 10, soakEntries, soakRows)))
	floor := s.announced[key].Load()

	switch n := d.below(1000); {
	case n < 600:
		version, err := cache.Get(ctx, key)
		if errors.Is(err, levee.ErrNotFound) {
			return fmt.Errorf("row %d was denied", key)
		}
		if err == nil && version < floor {
			return fmt.Errorf("row %d is at version %d, and Get returned %d", key, floor, version)
		}
	case n < 750:
		if _, err := cache.Get(ctx, s.stranger()); err == nil {
			return errors.New("a key without a row has a value")
		}
	case n < 880:
		keys := []int64{key, s.stranger()}
		for range 20 {
			keys = append(keys, int64(d.below(soakRows)))
		}
		values, err := cache.GetMany(ctx, keys)
		if version, found := values[key]; found && version < floor || !found && err == nil {
			return fmt.Errorf("row %d is at version %d, and GetMany returned %d, %t", key, floor, version, found)
		}
	case n < 980:
		return s.update(ctx, key)
	case n == 980:
		return s.caches[2].Clear(ctx) // in the others it would wipe out a leak
	case n < 990:
		cache.HotKeys(10)
		return cache.Set(ctx, s.stranger(), 0)
	default:
		_ = cache.SetPinned(ctx, []int64{key, key / 2, s.stranger()}) // its loads may fail
	}
	return nil
}

func (s *soak) update(ctx context.Context, key int64) (err error) {
	version := s.versions[key].Add(1)
	for _, cache := range s.caches {
		err = errors.Join(err, cache.Invalidate(ctx, key, s.stranger()))
	}
	s.announced[key].Store(version) // a racing writer may lower it again, which only asks less
	return err
}

func (s *soak) round(t *testing.T, seed uint64) {
	for part, faults := range weather {
		s.faults.Store(int64(faults))
		var clients errgroup.Group
		for i := range soakClients {
			d := newDice(seed, uint64(part*soakClients+i))
			clients.Go(func() (err error) {
				for range soakCallsPerClient {
					err = errors.Join(err, s.step(d))
				}
				return err
			})
		}
		require.NoError(t, clients.Wait())
	}
	s.faults.Store(0)
	require.NoError(t, s.caches[2].Close())
	s.open(t, 2)
	require.Eventually(t, func() bool {
		_, err := s.caches[1].Get(t.Context(), s.stranger())
		return errors.Is(err, levee.ErrNotFound)
	}, time.Minute, ms, "loads do not recover from the outage")
	require.Eventually(t, func() bool {
		stats := s.caches[1].Stats()
		return max(stats.Entries, stats.NegativeEntries) <= soakEntries
	}, 10*time.Second, ms, "a table is above its bound")
}

func liveHeap() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

var idleWorker = regexp.MustCompile(`\[chan receive[^\]]*\]:\n\S*workers\.\(\*Pool\S*\)\.work\(`)

// busyGoroutines leaves out the idle workers that each cache keeps for a moment, and checks their own bound.
func busyGoroutines(t *testing.T, caches int) uint64 {
	var dump bytes.Buffer
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&dump, 2))
	idle := len(idleWorker.FindAll(dump.Bytes(), -1))
	require.LessOrEqual(t, idle, 32*caches)
	return uint64(bytes.Count(dump.Bytes(), []byte("]:\n")) - idle)
}

func TestSoak(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("LEVEE_SOAK"), "1s"))
	require.NoError(t, err, "LEVEE_SOAK")
	seed := envNumber(t, "LEVEE_SEED", rand.Uint64N(1<<48))
	fmt.Printf("repeat the soak with LEVEE_SEED=%d\n", seed)

	s := new(soak)
	s.guard, err = levee.NewGuard(levee.GuardOptions{
		MaxLoads: 8, MaxWait: 20 * ms, Timeout: soakTimeout, Cooldown: 5 * ms,
	})
	require.NoError(t, err)
	for i := range s.caches {
		s.open(t, i)
		defer func() { require.NoError(t, s.caches[i].Close()) }()
	}
	var heaps, goroutines []uint64
	for began := time.Now(); len(heaps) < minSoakRounds || time.Since(began) < duration; {
		s.round(t, seed+uint64(len(heaps)))
		heaps, goroutines = append(heaps, liveHeap()), append(goroutines, busyGoroutines(t, len(s.caches)))
	}

	stats := s.caches[1].Stats()
	t.Logf("%d rounds, %d calls; in one cache %d loads, %d of them failed, and %d keys shed",
		len(heaps), len(heaps)*len(weather)*soakClients*soakCallsPerClient, stats.Loads, stats.LoadErrors, stats.Shed)
	requireFlat(t, "heap bytes", heaps, 1<<20)
	requireFlat(t, "goroutines", goroutines, 16)
}

// requireFlat compares the second quarter of the samples with the last. The first is for the tables to fill.
func requireFlat(t *testing.T, what string, samples []uint64, slack uint64) {
	quarter := len(samples) / 4
	median := func(part []uint64) uint64 { return slices.Sorted(slices.Values(part))[(len(part)-1)/2] }
	early, late := median(samples[quarter:2*quarter]), median(samples[3*quarter:])
	t.Logf("%s: %d early, %d late, %d at most", what, early, late, slices.Max(samples))
	require.LessOrEqual(t, late, early+slack, "%s grew", what)
}
