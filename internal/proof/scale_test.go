package proof

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/levee/levee"
)

const (
	scaleEntries  = 1_000_000
	scaleGateKeys = 10_000_000
	scaleWaiters  = 100_000
	mebibyte      = 1 << 20
)

// TestTenTimesTheUsualSize holds a full cache, a large gate and a crowd of waiters at the same time.
func TestTenTimesTheUsualSize(t *testing.T) {
	memoryCap := envNumber(t, "LEVEE_SCALE_MIB", 0) * mebibyte
	if memoryCap == 0 {
		t.Skip("set LEVEE_SCALE_MIB to the memory cap, such as 1024")
	}
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	began := time.Now()
	report := func(stage string) {
		took, heap := time.Since(began), liveHeap()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		t.Logf("%-36s %6.2f s; MiB: %4d live heap, %4d stacks, %4d peak",
			stage, took.Seconds(), heap/mebibyte, stats.StackInuse/mebibyte, stats.Sys/mebibyte)
		// Sys is all that the runtime ever took from the system. It does not fall, so no peak escapes it.
		require.LessOrEqual(t, stats.Sys, memoryCap, "memory is above the cap")
		began = time.Now()
	}

	// The rows are the even keys.
	var stall atomic.Pointer[chan struct{}]
	guard, err := levee.NewGuard(levee.GuardOptions{MaxWait: levee.Never, Timeout: levee.Never})
	require.NoError(t, err)
	cache, err := levee.New(levee.Options[int64, int64]{
		TTL: time.Hour, MaxEntries: scaleEntries, Guard: guard,
		LoadMany: func(_ context.Context, keys []int64) (map[int64]int64, error) {
			if release := stall.Load(); release != nil {
				<-*release
			}
			values := make(map[int64]int64, len(keys))
			for _, key := range keys {
				if key%2 == 0 {
					values[key] = -key
				}
			}
			return values, nil
		},
		Gate: levee.Bloom(func(_ context.Context, add func(int64)) error {
			for row := range int64(scaleGateKeys) {
				add(2 * row)
			}
			return nil
		}, levee.GateOptions{RechecksPerSecond: levee.Off}),
	})
	require.NoError(t, err)
	defer cache.Close()
	ctx := t.Context()

	require.NoError(t, cache.Ready(ctx))
	report("10M keys scanned")

	fill := func(firstRow int64) {
		keys := make([]int64, scaleEntries)
		for i := range keys {
			keys[i] = 2 * (firstRow + int64(i))
		}
		require.NoError(t, cache.Warm(ctx, keys))
		require.Equal(t, scaleEntries, cache.Len())
	}
	fill(0)
	report("1M entries warmed")
	fill(scaleEntries)
	report("1M more, with eviction")

	before := cache.Stats()
	for row := range int64(scaleEntries) {
		if _, err := cache.Get(ctx, 2*row+1); !errors.Is(err, levee.ErrNotFound) {
			require.ErrorIs(t, err, levee.ErrNotFound)
		}
	}
	passed := cache.Stats().LoadedKeys - before.LoadedKeys
	require.Less(t, passed, uint64(scaleEntries/1000))
	report(fmt.Sprintf("1M absent keys, %d let through", passed))

	// Half of the crowd wants one key, and the others a key each.
	release := make(chan struct{})
	stall.Store(&release)
	before = cache.Stats()
	var crowd errgroup.Group
	for i := range int64(scaleWaiters) {
		crowd.Go(func() error {
			key := 2 * (2*scaleEntries + i%2*i)
			if value, err := cache.Get(ctx, key); err != nil || value != -key {
				return errors.Join(fmt.Errorf("key %d has the value %d", key, value), err)
			}
			return nil
		})
	}
	require.Eventually(t, func() bool {
		s := cache.Stats()
		return s.JoinedLoads-before.JoinedLoads == scaleWaiters/2-1 && s.Queued >= scaleWaiters/2-32*100
	}, time.Minute, 10*ms)
	report("100,000 callers waiting")
	close(release)
	require.NoError(t, crowd.Wait())
	require.EqualValues(t, scaleWaiters/2+1, cache.Stats().LoadedKeys-before.LoadedKeys)
	report("all of them answered")

	require.NoError(t, cache.Close())
	report("closed")
	runtime.KeepAlive(cache)
}
