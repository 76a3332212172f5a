package levee_test

import (
	"context"
	"math"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// numbering returns a cache that gives each load the next number, from 1.
func numbering[K comparable](t *testing.T) *levee.Cache[K, int64] {
	var loads atomic.Int64
	return open(t, levee.Options[K, int64]{Load: func(context.Context, K) (int64, error) { return loads.Add(1), nil }})
}

// distinguishes checks that each key is loaded once and keeps a value of its own.
func distinguishes[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	c := numbering[K](t)
	for range 2 {
		for i, key := range keys {
			require.EqualValues(t, i+1, get(t, c, key), "%T %v", key, key)
		}
	}
	require.NoError(t, c.Invalidate(t.Context(), keys[0]))
	assert.Equal(t, len(keys)-1, fresh(c, keys...))
}

func TestDistinctKeysOfAnyTypeKeepTheirOwnValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type pair struct{ a, b string }
		type padded struct {
			flag bool
			id   int64
			name string
		}
		distinguishes(t, struct{}{})
		distinguishes(t, false, true)
		distinguishes[int64](t, 0, -1, math.MinInt64, math.MaxInt64, 1<<32)
		distinguishes(t, "", "\x00", "\x00\x00", "\xff", "é", strings.Repeat("k", 1<<20), strings.Repeat("k", 1<<20+1))
		distinguishes(t, pair{"a b", "c"}, pair{"a", "b c"}, pair{"", "a"}, pair{"a", ""}, pair{})
		distinguishes(t, padded{}, padded{flag: true}, padded{id: 1}, padded{name: "1"})
		distinguishes(t, [16]byte{}, [16]byte{15: 1})
		distinguishes(t, 0, 1e-300, math.Inf(1), math.Inf(-1))
		distinguishes(t, nil, new(int), new(int))
		distinguishes[any](t, nil, 1, "1", 1.0, pair{}, [1]any{1})
		distinguishes(t, netip.Addr{}, netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("::ffff:192.0.2.1"))
		distinguishes(t, time.Time{}, time.Unix(1, 0), time.Unix(1, 1))
	})
}

func equates[K comparable](t *testing.T, a, b K) {
	t.Helper()
	c := numbering[K](t)
	assert.Equal(t, get(t, c, a), get(t, c, b))
}

func TestEqualKeysShareAnEntryHoweverTheyAreStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type point struct {
			name string
			x    float64
		}
		minusZero := math.Copysign(0, -1)
		equates(t, 0, minusZero)
		equates(t, point{"key", 0}, point{strings.Clone("key"), minusZero})
		equates[any](t, [2]string{"key"}, [2]string{strings.Clone("key")})
	})
}

func TestKeysWithOneHashKeepTheirOwnLoadsAndValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type (
			a      int
			b      int
			absent int
		)
		db := newOrigin(t)
		c := open(t, levee.Options[any, any]{Load: func(ctx context.Context, key any) (any, error) {
			if key == absent(1) {
				return nil, levee.ErrNotFound
			}
			_, err := db.load(ctx, 0)
			return key, err
		}})
		// The runtime hashes an interface's value without its type.
		require.Equal(t, must(c.HashOf(a(1))), must(c.HashOf(b(1))))
		notFound[any](t, c, absent(1))
		db.hold()
		getA := start(func() (any, error) { return c.Get(t.Context(), a(1)) })
		getB := start(func() (any, error) { return c.Get(t.Context(), b(1)) })
		require.NoError(t, c.Invalidate(t.Context(), absent(1)))
		db.release()
		assert.Equal(t, a(1), getA.succeeds(t))
		assert.Equal(t, b(1), getB.succeeds(t))
		require.NoError(t, c.Invalidate(t.Context(), a(1)))
		assert.Equal(t, b(1), get[any](t, c, b(1)))
		assert.Equal(t, 2, db.count())
	})
}

func refuses[K comparable](t *testing.T, good, bad K, cause string) {
	t.Helper()
	c, ctx := numbering[K](t), t.Context()
	assert.ErrorContains(t, getErr(t, c, bad), cause)
	_, err := c.Lookup(ctx, bad)
	assert.ErrorContains(t, err, cause)
	assert.ErrorContains(t, c.Set(ctx, bad, 1), cause)
	assert.ErrorContains(t, c.Warm(ctx, []K{bad}), cause)
	assert.ErrorContains(t, c.SetPinned(ctx, []K{bad}), cause)
	assert.Zero(t, fresh(c, bad)+c.Len())

	values, err := c.GetMany(ctx, []K{bad, good})
	assert.ErrorContains(t, err, cause)
	assert.Equal(t, map[K]int64{good: 1}, values)
	assert.ErrorContains(t, c.Invalidate(ctx, bad, good), cause)
	assert.Zero(t, c.Len(), "the good key is invalidated all the same")
}

func TestNaNAndUnhashableKeysAreRefusedAndLeakNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type wrapped struct{ id any }
		refuses(t, 1, math.NaN(), "NaN")
		refuses(t, [1]float32{1}, [1]float32{float32(math.NaN())}, "NaN")
		refuses[any](t, 1, math.NaN(), "NaN")
		refuses[any](t, 1, []int{1}, "hashable")
		refuses(t, wrapped{1}, wrapped{map[int]int{}}, "hashable")
	})
}
