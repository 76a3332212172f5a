package recipes_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// A unit test needs no mock of the cache and no fake clock: use the real cache, with a loader over memory, inside
// synctest, where sleeping takes no time.
func TestAPriceIsAtMostAnHourOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var price atomic.Int64 // the loader runs on another goroutine
		price.Store(100)

		// Create the cache, and any Guard, inside the bubble, and close it there.
		prices, err := levee.New(levee.Options[string, int64]{
			Load: func(context.Context, string) (int64, error) { return price.Load(), nil },
			TTL:  time.Hour,
		})
		require.NoError(t, err)
		defer prices.Close()
		requirePrice := func(want int64) {
			got, err := prices.Get(t.Context(), "sandbag")
			require.NoError(t, err)
			require.Equal(t, want, got)
		}

		requirePrice(100)
		price.Store(120)

		// Jitter and refresh ahead leave the first 70% of a TTL alone. Between that and the TTL either price is right.
		time.Sleep(40 * time.Minute)
		requirePrice(100)
		time.Sleep(20 * time.Minute)
		requirePrice(120)
	})
}
