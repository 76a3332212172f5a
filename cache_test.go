package levee_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestLookupSaysWhereAValueCameFrom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Fallback: placeholder, Tier: &fakeTier{shared: map[int]row{2: {2, 5}}}})
		assert.Equal(t, result{Value: row{1, 1}, Source: levee.SourceOrigin}, lookup(t, c, 1))
		assert.Equal(t, result{Value: row{1, 1}, Source: levee.SourceMemory}, lookup(t, c, 1))
		assert.Equal(t, result{Value: row{2, 5}, Source: levee.SourceTier}, lookup(t, c, 2))
		db.failWith(errDown)
		assert.Equal(t, result{Value: row{3, -1}, Source: levee.SourceFallback}, lookup(t, c, 3))
		for source, name := range map[levee.Source]string{
			levee.SourceMemory: "memory", levee.SourceTier: "tier", levee.SourceOrigin: "origin",
			levee.SourceFallback: "fallback", 0: "none", 99: "none",
		} {
			assert.Equal(t, name, source.String())
		}
	})
}

func TestPeekHasNoSideEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off})
		require.NoError(t, c.Set(t.Context(), 1, row{1, 7}))
		advance(99 * time.Second)
		before := c.Stats()
		value, ok := c.Peek(1)
		assert.True(t, ok)
		assert.Equal(t, row{1, 7}, value)
		assert.Zero(t, fresh(c, 2))
		assert.Zero(t, db.count())
		assert.Equal(t, before, c.Stats())
		assert.Empty(t, c.HotKeys(1))
	})
}

func TestHitsAndRefusalsAllocateNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		bloom, _ := single(t, options{Gate: gates["Bloom"](scanOf(1, -1), levee.GateOptions{})})
		bitmap, _ := single(t, options{
			Gate:     levee.Bitmap(scanOf(span(0, 1000)...), levee.GateOptions{}),
			ValidKey: func(key int) bool { return key != 7 },
		})
		require.NoError(t, errors.Join(bloom.Ready(ctx), bitmap.Ready(ctx), bloom.Invalidate(ctx, 2)))
		type key struct {
			tenant string
			id     int
		}
		names, structs := numbering[string](t), numbering[key](t)
		unknown := 5000
		for name, read := range map[string]func(){
			"Get":            func() { _, _ = bloom.Get(ctx, 1) },
			"string key":     func() { _, _ = names.Get(ctx, "key") },
			"struct key":     func() { _, _ = structs.Get(ctx, key{"a", 1}) },
			"Lookup":         func() { _, _ = bloom.Lookup(ctx, 1) },
			"Peek":           func() { bloom.Peek(1) },
			"negative entry": func() { _, _ = bloom.Get(ctx, -1) },
			"invalid key":    func() { _, _ = bitmap.Get(ctx, 7) },
			"Bloom":          func() { unknown++; _, _ = bloom.Get(ctx, unknown) },
			"Bitmap":         func() { unknown++; _, _ = bitmap.Get(ctx, unknown) },
		} {
			read()
			synctest.Wait()
			assert.Zero(t, testing.AllocsPerRun(2000, read), name)
		}
		assert.Greater(t, bloom.Stats().GateRejections, uint64(2000))
		assert.Greater(t, bitmap.Stats().GateRejections, uint64(2000))
	})
}

// zipf reads n keys, of which first is the hottest, with the i-th as likely as 1/i^1.01.
func zipf(t *testing.T, c *cache, first, n int) {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, 19_999)
	for range n {
		_, _ = c.Get(t.Context(), first+int(ranks.Uint64()))
	}
}

func TestHotKeysFindsTheTopHundredAndFollowsAShift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{})
		require.NoError(t, c.Warm(t.Context(), span(0, 40_000)))
		for _, first := range []int{0, 20_000} {
			for range 5 {
				zipf(t, c, first, 40_000)
				advance(20 * time.Second)
			}
			top := c.HotKeys(100)
			assert.Equal(t, first, top[0])
			right := slices.DeleteFunc(top, func(key int) bool { return key < first || key >= first+100 })
			assert.GreaterOrEqual(t, len(right), 90)
		}
	})
}

func TestHotKeysOfAQuietCacheAreExactAndHaveValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{})
		for _, key := range []int{3, 1, 2, 1, 2, 1, -1, -1, -1, -1} {
			_ = getErr(t, c, key)
		}
		assert.Equal(t, []int{1, 2, 3}, c.HotKeys(math.MaxInt))
		assert.Equal(t, []int{1}, c.HotKeys(1))
		assert.Empty(t, c.HotKeys(0))
		assert.Empty(t, c.HotKeys(-1))
	})
}
