package keyhash_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/keyhash"
)

type pair struct{ tenant, id int64 }

type named struct {
	tenant uint8
	name   string
}

func hashOf[K comparable](t *testing.T, h keyhash.Hasher[K], key K) uint64 {
	t.Helper()
	hash, err := h.Hash(key)
	require.NoError(t, err)
	return hash
}

func assertAlike[K comparable](t *testing.T, a, b K) {
	t.Helper()
	h := keyhash.New[K]()
	assert.Equal(t, hashOf(t, h, a), hashOf(t, h, b))
}

func assertApart[K comparable](t *testing.T, keys ...K) {
	t.Helper()
	h, hashes := keyhash.New[K](), map[uint64]bool{}
	for _, key := range keys {
		hashes[hashOf(t, h, key)] = true
	}
	assert.Len(t, hashes, len(keys))
}

func TestEqualKeysHashAlike(t *testing.T) {
	long := strings.Repeat("x", 100)
	for n := range len(long) {
		assertAlike(t, long[:n], strings.Clone(long[:n]))
	}
	assertAlike(t, named{1, long}, named{1, strings.Clone(long)})
	assertAlike(t, 0, math.Copysign(0, -1))
	assertAlike[any](t, long, strings.Clone(long))
	assertAlike[any](t, nil, nil)
	assertAlike(t, struct{}{}, struct{}{})
	assertAlike(t, &long, &long)
}

func TestPaddingAndBlankFieldsAreIgnored(t *testing.T) {
	type padded struct {
		a uint8
		_ uint8
		b uint32
	}
	clean := padded{a: 1, b: 2}
	dirty := clean
	copy((*[4]byte)(unsafe.Pointer(&dirty))[1:], "\xff\xff\xff")
	assertAlike(t, clean, dirty)
}

func TestEveryPartOfAKeyCounts(t *testing.T) {
	var texts []string
	for n := range 70 {
		zeros := strings.Repeat("\x00", n)
		texts = append(texts, zeros)
		for i := range n {
			texts = append(texts, zeros[:i]+"\x01"+zeros[i+1:])
		}
	}
	assertApart(t, texts...)
	assertApart(t, [2]string{"a b", "c"}, [2]string{"a", "b c"}, [2]string{"c", "a b"}, [2]string{"", "a bc"})
	assertApart(t, pair{0, 1}, pair{1, 0}, pair{1, 1}, pair{})
	assertApart(t, named{0, "a"}, named{1, "a"}, named{0, "b"})
	assertApart(t, [9]string{8: "a"}, [9]string{7: "a"}, [9]string{})
	assertApart[int8](t, -1, 0, 1)
	assertApart(t, new(int), new(int))
}

func TestHashersHaveTheirOwnSeeds(t *testing.T) {
	assert.NotEqual(t, hashOf(t, keyhash.New[int](), 0), hashOf(t, keyhash.New[int](), 0))
	assert.NotEqual(t, hashOf(t, keyhash.New[string](), ""), hashOf(t, keyhash.New[string](), ""))
}

func errorOf[K comparable](key K) error {
	h := keyhash.New[K]()
	_, err := h.Hash(key)
	return err
}

func TestUnusableKeysAreRefused(t *testing.T) {
	nan := math.NaN()
	for _, err := range []error{
		errorOf(nan), errorOf(float32(nan)), errorOf(complex(0, nan)), errorOf[any](nan),
		errorOf(struct{ a [2]float64 }{[2]float64{1, nan}}),
	} {
		require.ErrorContains(t, err, "NaN")
	}
	for _, err := range []error{
		errorOf[any]([]int{1}), errorOf[any](map[int]int{}), errorOf([1]any{t.Name}),
	} {
		require.ErrorContains(t, err, "not hashable")
	}
}

// assertUniform checks by chi-square that each 12-bit field of the hashes of a run of keys is no lumpier than chance.
func assertUniform[K comparable](t *testing.T, name string, key func(int64) K) {
	t.Helper()
	const cells, perCell = 1 << 12, 8
	h := keyhash.New[K]()
	hashes := make([]uint64, cells*perCell)
	for i := range hashes {
		hashes[i], _ = h.Hash(key(int64(i)))
	}
	for shift := 0; shift <= 52; shift += 4 {
		var counts [cells]float64
		for _, hash := range hashes {
			counts[hash>>shift%cells]++
		}
		var chiSquare float64
		for _, count := range counts {
			chiSquare += (count - perCell) * (count - perCell) / perCell
		}
		assert.Less(t, chiSquare, cells+10*math.Sqrt(2*cells), "%s, bits from %d", name, shift)
	}
}

func TestRegularKeysAreWellMixed(t *testing.T) {
	for shift := 0; shift <= 48; shift += 4 {
		assertUniform(t, "stride 2^"+strconv.Itoa(shift), func(i int64) int64 { return i << shift })
	}
	assertUniform(t, "stride 1000", func(i int64) int32 { return int32(i * 1000) })
	assertUniform(t, "string", func(i int64) string { return "user:" + strconv.FormatInt(i, 10) })
	assertUniform(t, "pair", func(i int64) pair { return pair{i >> 8, i & 0xff} })
	assertUniform(t, "named", func(i int64) named { return named{uint8(i), strconv.FormatInt(i>>8, 10)} })
}

func allocsOf[K comparable](key K) float64 {
	h := keyhash.New[K]()
	return testing.AllocsPerRun(10, func() { _, _ = h.Hash(key) })
}

func TestHashDoesNotAllocate(t *testing.T) {
	assert.Zero(t, allocsOf(1))
	assert.Zero(t, allocsOf(strings.Repeat("x", 100)))
	assert.Zero(t, allocsOf(named{1, "a"}))
	assert.Zero(t, allocsOf(1.5))
	assert.Zero(t, allocsOf[any]("a"))
}

func benchmarkHash[K comparable](key func(int64) K) func(*testing.B) {
	return func(b *testing.B) {
		h := keyhash.New[K]()
		var keys [1024]K
		for i := range keys {
			keys[i] = key(rand.Int64N(1e6))
		}
		for i := uint(0); b.Loop(); i++ {
			_, _ = h.Hash(keys[i%uint(len(keys))])
		}
	}
}

func BenchmarkHash(b *testing.B) {
	text := func(prefix string) func(int64) string {
		return func(i int64) string { return prefix + strconv.FormatInt(i, 10) }
	}
	b.Run("int64", benchmarkHash(func(i int64) int64 { return i }))
	b.Run("string", benchmarkHash(text("user:")))
	b.Run("long string", benchmarkHash(text(strings.Repeat("x", 60))))
	b.Run("pair", benchmarkHash(func(i int64) pair { return pair{i, i} }))
	b.Run("named", benchmarkHash(func(i int64) named { return named{1, text("user:")(i)} }))
	b.Run("float", benchmarkHash(func(i int64) float64 { return float64(i) }))
}
