package codec_test

import (
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/codec"
)

type tenantKey struct {
	tenant string
	id     int64
}

func newKey[K comparable](t testing.TB) *codec.Key[K] {
	c, err := codec.NewKey[K]()
	require.NoError(t, err)
	return c
}

// keyBytes also checks that the bytes decode to the key.
func keyBytes[K comparable](t testing.TB, key K) string {
	c := newKey[K](t)
	data, err := c.Marshal(key)
	require.NoError(t, err)
	got, err := c.Unmarshal(data)
	require.NoError(t, err)
	require.True(t, got == key, "%v came back as %v", key, got)
	return string(data)
}

// Running services read these bytes: a change needs a new version of the Redis layout.
func TestKeyFormat(t *testing.T) {
	type slug string
	require.Empty(t, keyBytes(t, ""))
	require.Equal(t, "}a\xff\x00", keyBytes(t, slug("}a\xff\x00")))
	require.Equal(t, "-9223372036854775808", keyBytes(t, int64(math.MinInt64)))
	require.Equal(t, "18446744073709551615", keyBytes(t, uint64(math.MaxUint64)))
	require.Equal(t, "5", keyBytes(t, time.May))
	require.Equal(t, "\xc3", keyBytes(t, true))
	require.Equal(t, "\x80", keyBytes(t, struct{}{}))
	require.Equal(t, "\xc4\x100123456789abcdef", keyBytes(t, uuid.UUID([]byte("0123456789abcdef"))))
	require.Equal(t, "\x82\xa2id\xcc\xc8\xa6tenant\xa4acme", keyBytes(t, tenantKey{"acme", 200}))
	require.Equal(t, "\x92\xa3a b\xa1c", keyBytes(t, [2]string{"a b", "c"}))
	require.Equal(t, "\xc4\x04\x7f\x00\x00\x01", keyBytes(t, netip.MustParseAddr("127.0.0.1")))
}

func TestKeysSurviveRefactoring(t *testing.T) {
	type before struct {
		id     uint32
		_      int
		tenant string
	}
	require.Equal(t, keyBytes(t, int64(-70_000)), keyBytes(t, int32(-70_000)))
	require.Equal(t, keyBytes(t, tenantKey{"a", 200}), keyBytes(t, before{id: 200, tenant: "a"}))
}

func TestFloatKeysFollowEquality(t *testing.T) {
	require.Equal(t, keyBytes(t, 0.0), keyBytes(t, math.Copysign(0, -1)))
	_, err := newKey[float64](t).Marshal(math.NaN())
	require.ErrorContains(t, err, "NaN")
}

func requireKeyRefused[K comparable](t *testing.T, field string) {
	t.Helper()
	_, err := codec.NewKey[K]()
	require.ErrorContains(t, err, field)
}

func TestKeysThatCannotBeKeptAreRefused(t *testing.T) {
	requireKeyRefused[struct{ owner *int }](t, ".owner (")
	requireKeyRefused[struct{ Day time.Time }](t, ".Day (")
	requireKeyRefused[struct{ Parts [2]any }](t, ".Parts[] (")
	requireKeyRefused[decimal.Decimal](t, ".value (")
	requireKeyRefused[chan int](t, "chan int")
	requireKeyRefused[complex64](t, "complex")
}

func requireOneSpelling[K comparable](t *testing.T, data []byte) {
	if key, err := newKey[K](t).Unmarshal(data); err == nil {
		require.Equal(t, string(data), keyBytes(t, key))
	}
}

func FuzzKeyBytes(f *testing.F) {
	for _, seed := range []string{"", "7", "07", "+7", "-0", "300", "\xc4\x00", keyBytes(f, tenantKey{"a", 1})} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		requireOneSpelling[int8](t, data)
		requireOneSpelling[uint64](t, data)
		requireOneSpelling[tenantKey](t, data)
		requireOneSpelling[[2]float32](t, data)
		requireOneSpelling[netip.Addr](t, data)
	})
}

func FuzzKeyPairs(f *testing.F) {
	type key struct {
		tenantKey
		Name  string
		Score float64
	}
	f.Add("a b", "c", int64(1), 0.0, "a", "b c", int64(1), 0.0)
	f.Add("", "", int64(0), 0.0, "", "", int64(0), math.Copysign(0, -1))
	f.Fuzz(func(t *testing.T, a, b string, i int64, x float64, c, d string, j int64, y float64) {
		if math.IsNaN(x) || math.IsNaN(y) {
			return
		}
		first, second := key{tenantKey{a, i}, b, x}, key{tenantKey{c, j}, d, y}
		require.Equal(t, first == second, keyBytes(t, first) == keyBytes(t, second))
	})
}

func benchmarkKey[K comparable](key K) func(*testing.B) {
	return func(b *testing.B) {
		c := newKey[K](b)
		for b.Loop() {
			_, _ = c.Marshal(key)
		}
	}
}

func BenchmarkKey(b *testing.B) {
	b.Run("int64", benchmarkKey(int64(123456789)))
	b.Run("string", benchmarkKey("user:123456789"))
	b.Run("struct", benchmarkKey(tenantKey{"acme", 123456789}))
}
