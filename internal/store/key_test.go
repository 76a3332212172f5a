package store_test

import (
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/store"
)

func TestEveryByteOfAKeyTellsItFromAnother(t *testing.T) {
	f := newFixture[string, int](store.Config{})
	for size := range 50 {
		key := strings.Repeat("k", size)
		e := f.NewEntry(key, 0, forever)
		assert.True(t, e.Has(key))
		assert.Equal(t, size >= 8 && size <= 24, e.HasText(key), "%d bytes", size)
		others := []string{key + "k"}
		for i := range size {
			others = append(others, key[:i]+"x"+key[i+1:], key[:i])
		}
		for _, other := range others {
			assert.False(t, e.Has(other) || e.HasText(other), "%q and %q", key, other)
		}
	}
}

func TestKeysWithSeveralStringsAreKeptWhole(t *testing.T) {
	type key struct {
		tenant string
		id     int32
		names  [2]string
	}
	f := newFixture[key, int](store.Config{})
	var keys []key
	for i := range 20 * 20 * 3 {
		keys = append(keys, key{strings.Repeat("t", i%20), 7, [2]string{"ab"[:i/400], strings.Repeat("n", i/20%20)}})
		f.put(keys[i], i)
	}
	runtime.GC()
	for i, key := range keys {
		require.Equal(t, i, f.get(key).Value())
	}
	require.NoError(t, f.Check())
}

func TestShortKeyDoesNotKeepItsBufferAlive(t *testing.T) {
	f := newFixture[string, int](store.Config{})
	body := strings.Repeat("0123456789", 1000)
	buffer := weak.Make(unsafe.StringData(body))
	f.put(body[10:46], 1)
	runtime.GC()
	assert.Nil(t, buffer.Value())
	assert.NotNil(t, f.get("012345678901234567890123456789012345"))
}

func TestGuessFindsMostKeysAndFindAllTheRest(t *testing.T) {
	const n = 20_000
	f := newFixture[string, int](store.Config{MaxEntries: n})
	keys := make([]string, 2*n)
	for i := range keys {
		if keys[i] = strconv.Itoa(i); i%2 == 0 {
			f.put(keys[i], i)
		}
	}
	guessed := 0
	for at := 0; at < len(keys); {
		found, count, err := f.FindAll(keys[at:])
		require.NoError(t, err)
		for _, result := range found[:count] {
			require.Equal(t, f.hash(keys[at]), result.Hash)
			require.Equal(t, at%2 == 0, result.Entry != nil && result.Entry.Value() == at)
			require.Same(t, f.get(keys[at]), result.Entry)
			if result.Entry != nil && f.Guess(f.Spot(result.Hash), result.Hash) == result.Entry {
				guessed++
			}
			at++
		}
	}
	assert.Greater(t, guessed, n*85/100)
}
