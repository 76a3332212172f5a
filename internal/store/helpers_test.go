package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/keyhash"
	"github.com/levee/levee/internal/store"
)

var forever = store.Life{Expires: clock.Forever}

// fixture drives a store as a cache does.
type fixture[K comparable, V any] struct {
	*store.Store[K, V]
	hasher keyhash.Hasher[K]
	clock  *clock.Clock
}

func newFixture[K comparable, V any](cfg store.Config) *fixture[K, V] {
	hasher := keyhash.New[K]()
	cfg.Clock = clock.New()
	return &fixture[K, V]{Store: store.New[K, V](hasher, cfg), hasher: hasher, clock: cfg.Clock}
}

// open returns a fixture whose invariants are checked when the test ends.
func open(t *testing.T, cfg store.Config) ints {
	t.Helper()
	f := newFixture[int, int](cfg)
	t.Cleanup(func() {
		require.NoError(t, f.Check())
		f.Close()
	})
	return ints{f}
}

func (f *fixture[K, V]) hash(key K) uint64 {
	hash, err := f.hasher.Hash(key)
	if err != nil {
		panic(err)
	}
	return hash
}

func (f *fixture[K, V]) startPut(key K, value V, life store.Life, weight int64, pinned bool) store.Debt {
	hash, e := f.hash(key), f.NewEntry(key, value, life)
	f.Lock(hash)
	defer f.Unlock(hash)
	return f.PutLocked(hash, e, weight, pinned)
}

func (f *fixture[K, V]) startDelete(key K) store.Debt {
	hash := f.hash(key)
	f.Lock(hash)
	defer f.Unlock(hash)
	return f.DeleteLocked(hash, key)
}

func (f *fixture[K, V]) startPin(key K, pinned bool) store.Debt {
	hash := f.hash(key)
	f.Lock(hash)
	defer f.Unlock(hash)
	return f.PinLocked(hash, key, pinned)
}

func (f *fixture[K, V]) put(key K, value V) { f.putLife(key, value, forever) }

func (f *fixture[K, V]) putLife(key K, value V, life store.Life) {
	f.Settle(f.startPut(key, value, life, 1, false))
}

func (f *fixture[K, V]) putWeight(key K, weight int64, pinned bool) {
	var value V
	f.Settle(f.startPut(key, value, forever, weight, pinned))
}

func (f *fixture[K, V]) delete(key K) { f.Settle(f.startDelete(key)) }

func (f *fixture[K, V]) get(key K) *store.Entry[K, V] { return f.Find(f.hash(key), key) }

// read is a read-through Get, and reports whether it hit.
func (f *fixture[K, V]) read(key K) bool {
	if e := f.get(key); e != nil {
		e.Touch()
		return true
	}
	f.putWeight(key, 1, false)
	return false
}

// ints is the fixture that most tests use.
type ints struct{ *fixture[int, int] }

// fill puts the keys in [from, to).
func (f ints) fill(from, to int) {
	for key := from; key < to; key++ {
		f.put(key, key)
	}
}

// resident counts the keys in [0, to) that are stored.
func (f ints) resident(to int) (n int) {
	for key := range to {
		if f.get(key) != nil {
			n++
		}
	}
	return n
}
