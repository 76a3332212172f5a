package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/levee/levee/internal/store"
)

type modelEntry struct {
	value  int
	weight int64
}

// model is a map that learns of evictions from the store.
type model struct {
	f         *fixture[int, int]
	cfg       store.Config
	entries   map[int]modelEntry
	debts     []store.Debt
	version   int
	evictions uint64
}

// keys draws a run of keys, since only long runs fill chunks and tables.
func (m *model) keys(t *rapid.T) (keys []int) {
	from := rapid.IntRange(0, 600).Draw(t, "from")
	for i := range rapid.SampledFrom([]int{1, 3, 40, 400}).Draw(t, "keys") {
		keys = append(keys, from+i)
	}
	return keys
}

func (m *model) put(t *rapid.T) {
	weight, pinned := rapid.Int64Range(0, 30).Draw(t, "weight"), rapid.IntRange(0, 5).Draw(t, "pin") == 5
	for _, key := range m.keys(t) {
		m.version++
		m.debts = append(m.debts, m.f.startPut(key, m.version, forever, weight, pinned))
		switch {
		case m.cfg.MaxWeight == 0:
			m.entries[key] = modelEntry{m.version, 1}
		case weight > m.cfg.MaxWeight:
			delete(m.entries, key)
		default:
			m.entries[key] = modelEntry{m.version, max(weight, 1)}
		}
	}
}

func (m *model) delete(t *rapid.T) {
	for _, key := range m.keys(t) {
		m.debts = append(m.debts, m.f.startDelete(key))
		delete(m.entries, key)
	}
}

func (m *model) pin(t *rapid.T) {
	pinned := rapid.Bool().Draw(t, "pinned")
	for _, key := range m.keys(t) {
		m.debts = append(m.debts, m.f.startPin(key, pinned))
	}
}

func (m *model) read(t *rapid.T) {
	for _, key := range m.keys(t) {
		want, ok := m.entries[key]
		e := m.f.get(key)
		require.Equal(t, ok, e != nil)
		if ok {
			require.Equal(t, want.value, e.Value())
			e.Touch()
		}
	}
}

func (m *model) clear(*rapid.T) {
	m.f.Clear()
	clear(m.entries)
}

func (m *model) settle(t *rapid.T) {
	stride := rapid.SampledFrom([]int{1, 7919, 104_729}).Draw(t, "stride") // primes, so each debt comes once
	if len(m.debts)%stride == 0 {
		stride = 1
	}
	for i := range m.debts {
		m.f.Settle(m.debts[int64(i)*int64(stride)%int64(len(m.debts))])
	}
	m.debts = nil
	require.NoError(t, m.f.Check())

	var weight int64
	for key, want := range m.entries {
		if m.f.get(key) == nil {
			delete(m.entries, key)
			m.evictions++
			continue
		}
		require.Equal(t, want.weight, m.f.WeightOf(m.f.hash(key), key))
		weight += want.weight
	}
	require.Len(t, m.entries, m.f.Len())
	require.Equal(t, m.evictions, m.f.Evictions())
	if m.cfg.MaxWeight > 0 {
		require.Equal(t, weight, m.f.Weight())
	}
}

func TestStoreAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := store.Config{
			MaxEntries: rapid.SampledFrom([]int{0, 1, 5, 300}).Draw(t, "MaxEntries"),
			MaxWeight:  rapid.SampledFrom([]int64{0, 20, 3000}).Draw(t, "MaxWeight"),
		}
		m := &model{f: newFixture[int, int](cfg), cfg: cfg, entries: map[int]modelEntry{}}
		t.Repeat(map[string]func(*rapid.T){
			"put": m.put, "delete": m.delete, "pin": m.pin, "read": m.read, "clear": m.clear, "settle": m.settle,
			"put and settle": func(t *rapid.T) { m.put(t); m.settle(t) },
		})
		m.settle(t)
	})
}
