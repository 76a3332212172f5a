package store_test

import (
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/store"
)

func (f *fixture[K, V]) overwrite(key K, value V, life store.Life) bool {
	hash := f.hash(key)
	f.Lock(hash)
	defer f.Unlock(hash)
	return f.OverwriteLocked(hash, key, value, life)
}

func TestOverwriteGivesAnEntryANewValueAndLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, store.Config{})
		f.putLife(1, 10, store.Life{Expires: clock.Time(time.Hour), Lead: time.Minute, Strict: true})
		e := f.get(1)
		require.True(t, e.Claim())
		require.True(t, f.overwrite(1, 11, store.Life{Expires: clock.Time(time.Minute), Lead: 512}))
		assert.Same(t, e, f.get(1))
		assert.Equal(t, 11, e.Value())
		assert.Equal(t, clock.Time(time.Minute), e.Expires())
		assert.Equal(t, clock.Time(time.Minute-512), e.Due())
		assert.False(t, e.Strict())
		assert.True(t, e.Claim(), "the new value has yet to be refreshed")
		time.Sleep(2 * time.Minute)
		assert.Zero(t, f.Len(), "it is freed at its new end")
	})
}

func TestOverwriteRefusesWhatNeedsANewEntry(t *testing.T) {
	plain, weighted := open(t, store.Config{}), open(t, store.Config{MaxWeight: 10})
	assert.False(t, plain.overwrite(1, 1, forever), "no entry")
	plain.putLife(1, 1, store.Life{Expires: clock.Time(time.Hour), Lead: 2 * time.Hour})
	assert.False(t, plain.overwrite(1, 1, forever), "due")
	weighted.put(1, 1)
	assert.False(t, weighted.overwrite(1, 1, forever), "weighted")
	assert.False(t, canOverwrite("two words"))
	assert.False(t, canOverwrite([8]byte{}), "not aligned")
}

func canOverwrite[V any](value V) bool {
	f := newFixture[int8, V](store.Config{})
	defer f.Close()
	f.put(1, value)
	return f.overwrite(1, value, forever)
}

func TestOverwrittenPointersAreFreedAndTheNewOnesKept(t *testing.T) {
	type wrapped struct {
		_    struct{}
		rows [1]*[64]byte
	}
	f := newFixture[int, wrapped](store.Config{})
	old, young := new([64]byte), &[64]byte{7}
	oldRef := weak.Make(old)
	f.put(1, wrapped{rows: [1]*[64]byte{old}})
	require.True(t, f.overwrite(1, wrapped{rows: [1]*[64]byte{young}}, forever))
	runtime.GC()
	assert.Nil(t, oldRef.Value())
	assert.EqualValues(t, 7, f.get(1).Value().rows[0][0])
}

func TestEntryNeverSeemsExpiredWhileItIsOverwritten(t *testing.T) {
	f := newFixture[int, int](store.Config{})
	defer f.Close()
	f.put(1, 0)
	const writes = 50_000
	lives := []store.Life{forever, {Expires: clock.Time(time.Hour), Lead: time.Minute}}
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for version := 1; version <= writes; version++ {
			f.overwrite(1, version, lives[version%2])
		}
	})
	for e := f.get(1); e.Value() < writes; {
		if expires := e.Expires(); expires < clock.Time(time.Minute) {
			require.Failf(t, "torn entry", "it expires at %d", expires)
		}
	}
}

func TestOldValueIsNeverSeenWithANewLife(t *testing.T) {
	const start, writes = clock.Time(time.Hour), 50_000
	f := newFixture[int, *int](store.Config{})
	defer f.Close()
	f.putLife(1, new(0), store.Life{Expires: start})
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for version := 1; version <= writes; version++ {
			f.overwrite(1, new(version), store.Life{Expires: start + clock.Time(version)})
		}
	})
	for e, version := f.get(1), 0; version < writes; {
		life := int(e.Expires() - start)
		if version = *e.Value(); version < life {
			require.Failf(t, "torn entry", "value %d has the life of %d", version, life)
		}
	}
}
