package levee

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/store"
)

// Clear goes over the shards once for the flights and once for the entries. Holding the last shard stops it within its
// first pass, whichever that is, and a load in the first shard then lands between the two.
func TestModelLoadThatLandsInTheMiddleOfClearIsNotKept(t *testing.T) {
	ctx, loading, release := t.Context(), make(chan struct{}), make(chan struct{})
	c, err := New(Options[int, int]{TTL: Never, Load: func(context.Context, int) (int, error) {
		close(loading)
		<-release
		return 1, nil
	}})
	require.NoError(t, err)
	defer c.Close()

	var inFirstShard []int
	for key := 0; len(inFirstShard) < 2; key++ {
		if hash, _ := c.HashOf(key); store.ShardOf(hash) == 0 {
			inFirstShard = append(inFirstShard, key)
		}
	}
	loaded, resident := inFirstShard[0], inFirstShard[1]
	awaitFlight := func(test func(*flight[int, int]) bool) {
		require.Eventually(t, func() bool {
			c.values.Lock(store.HashIn(0))
			defer c.values.Unlock(store.HashIn(0))
			return test(c.shards[0].flights.first(0))
		}, time.Minute, time.Millisecond)
	}

	require.NoError(t, c.Set(ctx, resident, 1))
	var calls sync.WaitGroup
	calls.Go(func() { _, _ = c.Get(ctx, loaded) })
	<-loading

	lastShard := store.HashIn(store.Shards - 1)
	c.values.Lock(lastShard)
	calls.Go(func() { _ = c.Clear(ctx) })
	awaitFlight(func(f *flight[int, int]) bool {
		_, stays := c.Peek(resident)
		return f.discard || !stays
	})
	close(release)
	awaitFlight(func(f *flight[int, int]) bool { return f == nil })
	c.values.Unlock(lastShard)
	calls.Wait()

	_, kept := c.Peek(loaded)
	require.False(t, kept)
	require.NoError(t, c.CheckInvariants())
}
