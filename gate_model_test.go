package levee

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// modelIDs draws runs of ids, dense and sparse, around the edges at which a bitmap changes its form.
func modelIDs(t *rapid.T, label string) (ids []uint64) {
	for range rapid.IntRange(0, 4).Draw(t, label+" runs") {
		first := modelPick[uint64](t, "first", 0, 1<<32-300, 1<<32, 1<<63-5, math.MaxUint64-300)
		gap := modelPick[uint64](t, "gap", 0, 1, 3, maxDenseGap, maxDenseGap+1, 1<<32)
		for i := range modelPick[uint64](t, "length", 1, minDenseIDs-1, minDenseIDs, 2000) {
			ids = append(ids, first+i*gap)
		}
	}
	return ids
}

func TestModelBitmapIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids, others := modelIDs(t, "ids"), modelIDs(t, "others")
		var found findings
		want := map[uint64]bool{}
		for _, id := range ids {
			found.add(id)
			want[id] = true
		}
		set := bitmapMaker{}.fixed(found.ids, found.count)
		for _, id := range slices.Concat(ids, others) {
			for _, near := range []uint64{id, id - 1, id + 1, id ^ 1<<32} {
				if set.has(near) != want[near] {
					t.Fatalf("has(%d) is %t", near, set.has(near))
				}
			}
		}
	})
}

// A gate has a scan's filter and two generations of announced keys, and the rate is that of all three together.
func TestModelBloomKeepsItsKeysAndItsRate(t *testing.T) {
	const probes = 5000
	rapid.Check(t, func(t *rapid.T) {
		maker := bloomMaker{modelPick(t, "rate", 0.001, 1e-12, 0.02, 0.2, 0.5, 0.99)}
		scanned := modelPick(t, "scanned", 0, 1, minBloomKeys, 3000)
		announced := modelPick(t, "announced", 0, 1, minBloomKeys+1, 10_000)
		hashes := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "hashes"), 0))

		var found findings
		for range scanned {
			found.add(hashes.Uint64())
		}
		known := slices.Concat(found.ids...)
		fixed, older, newer := maker.fixed(found.ids, scanned), maker.growing(scanned), maker.growing(scanned)
		for i := range announced {
			known = append(known, hashes.Uint64())
			[]growingSet{older, newer}[i%2].add(known[len(known)-1])
		}
		has := func(id uint64) bool { return fixed.has(id) || older.has(id) || newer.has(id) }

		require.False(t, slices.ContainsFunc(known, func(id uint64) bool { return !has(id) }), "a key was lost")
		passed := 0.0
		for range probes {
			if has(hashes.Uint64()) {
				passed++
			}
		}
		expected := probes * maker.rate
		require.LessOrEqual(t, passed, expected+7*math.Sqrt(expected)+1) // chance exceeds that once in 10^8 runs
	})
}

// modelTable is an origin whose scans read a snapshot and then take their time.
type modelTable struct {
	mu        sync.Mutex
	rows      map[int8]bool
	loads     int
	scanTakes time.Duration
	scansFail bool
	// lastScan is when the last complete scan ended, if it began after the last Clear.
	lastScan time.Time
}

func (m *modelTable) edit(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *modelTable) load(_ context.Context, key int8) (_ int8, err error) {
	m.edit(func() {
		if m.loads++; !m.rows[key] {
			err = ErrNotFound
		}
	})
	return key, err
}

func (m *modelTable) scan(ctx context.Context, add func(int8)) (err error) {
	var keys []int8
	var takes time.Duration
	m.edit(func() {
		if keys, takes = slices.Sorted(maps.Keys(m.rows)), m.scanTakes; m.scansFail {
			keys, err = keys[:len(keys)/2], errors.New("the scan broke off")
		}
	})
	for _, key := range keys {
		add(key)
	}
	if sleep(ctx, takes) && err == nil {
		m.edit(func() { m.lastScan = time.Now() })
	}
	return errors.Join(err, ctx.Err())
}

// modelGate drives a cache that keeps nothing, so that every Get asks the gate.
type modelGate struct {
	modelTable
	cache    *Cache[int8, int8]
	interval time.Duration
	// promised has the keys that the gate may not reject: rows that were announced.
	promised map[int8]bool
}

var modelKeys = rapid.Int8Range(-4, 4)

func (m *modelGate) actions() map[string]func(*rapid.T) {
	ctx := context.Background()
	return map[string]func(*rapid.T){
		"": m.check,
		"insert": func(t *rapid.T) {
			key := modelKeys.Draw(t, "key")
			m.edit(func() { m.rows[key] = true })
			switch modelPick(t, "announced by", "Invalidate", "Set", "nobody") {
			case "Invalidate":
				require.NoError(t, m.cache.Invalidate(ctx, key))
			case "Set":
				require.NoError(t, m.cache.Set(ctx, key, key))
			default:
				return
			}
			m.promised[key] = true
		},
		"delete": func(t *rapid.T) {
			key := modelKeys.Draw(t, "key")
			m.edit(func() { delete(m.rows, key) })
			delete(m.promised, key)
			require.NoError(t, m.cache.Invalidate(ctx, key))
		},
		"clear": func(t *rapid.T) {
			m.edit(func() { m.lastScan, m.promised = time.Time{}, maps.Clone(m.rows) })
			require.NoError(t, m.cache.Clear(ctx))
		},
		"scans change": func(t *rapid.T) {
			takes := m.interval / 4 * modelPick[time.Duration](t, "quarters", 0, 1, 4, 12)
			fail := rapid.Bool().Draw(t, "fail")
			m.edit(func() { m.scanTakes, m.scansFail = takes, fail })
		},
		"wait": func(t *rapid.T) {
			time.Sleep(m.interval / 4 * modelPick[time.Duration](t, "quarters", 1, 2, 4, 9))
		},
	}
}

// ask reports whether the key was found, and whether the origin was asked.
func (m *modelGate) ask(t *rapid.T, key int8) (found, loaded bool) {
	before := m.loads
	_, err := m.cache.Get(context.Background(), key)
	if err != nil {
		require.ErrorIs(t, err, ErrNotFound)
	}
	return err == nil, m.loads > before
}

func (m *modelGate) check(t *rapid.T) {
	synctest.Wait()
	// Asking would teach the gate the key, and hide its loss.
	for key := range m.promised {
		hash, _ := m.cache.HashOf(key)
		require.NotEqual(t, rejected, m.cache.gate.judge(m.cache.gateID(key, hash)), "key %d", key)
	}
	var sure bool
	m.edit(func() { sure = !m.lastScan.IsZero() && time.Since(m.lastScan) < 2*m.interval })
	require.Equal(t, sure, m.cache.Stats().GateActive)
	_, loaded := m.ask(t, math.MinInt8)
	require.Equal(t, !sure, loaded, "a key that never existed was loaded")
}

func TestModelGate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &modelGate{
			modelTable: modelTable{rows: rapid.MapOf(modelKeys, rapid.Just(true)).Draw(t, "rows")},
			interval:   modelPick(t, "RebuildEvery", time.Minute, 4*time.Millisecond, 4*time.Minute),
		}
		m.promised, m.scanTakes = maps.Clone(m.rows), modelPick(t, "first scan", 0, m.interval)
		gate := modelPick(t, "gate", Bloom[int8], Bitmap[int8])(m.scan,
			GateOptions{RebuildEvery: m.interval, RechecksPerSecond: Off, FalsePositiveRate: 1e-12})
		rapid.SyncTest(t, func(t *rapid.T) {
			var err error
			m.cache, err = New(Options[int8, int8]{
				Load: m.load, TTL: 1, TTLFor: func(int8, int8) time.Duration { return 0 }, NotFoundTTL: Off,
				Gate: gate, Logger: slog.New(slog.DiscardHandler),
			})
			require.NoError(t, err)
			defer m.cache.Close()
			t.Repeat(m.actions())

			// Rebuilds find the rows that nobody announced, and forget the deleted ones.
			m.edit(func() { m.scanTakes, m.scansFail = 0, false })
			time.Sleep(10 * m.interval)
			synctest.Wait()
			for key := int8(-4); key <= 4; key++ {
				found, loaded := m.ask(t, key)
				require.Equal(t, m.rows[key], found, "key %d was found", key)
				require.Equal(t, m.rows[key], loaded, "key %d was loaded", key)
			}
			require.NoError(t, m.cache.CheckInvariants())
		})
	})
}

func TestModelRechecksStayWithinTheirBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		perSecond, keys := rapid.IntRange(1, 20).Draw(t, "RechecksPerSecond"), modelPick(t, "keys", 1, 50)
		every := time.Duration(rapid.IntRange(50, 500).Draw(t, "ms between rounds")) * time.Millisecond
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &modelGate{}
			var err error
			m.cache, err = New(Options[int8, int8]{
				Load: m.load, TTL: time.Hour, NotFoundTTL: Off,
				Gate: Bitmap(m.scan, GateOptions{RechecksPerSecond: perSecond}),
			})
			require.NoError(t, err)
			defer m.cache.Close()
			require.NoError(t, m.cache.Ready(context.Background()))

			for began := time.Now(); time.Since(began) < 5*time.Second; time.Sleep(every) {
				for key := range keys {
					m.ask(t, int8(key))
				}
				// The first second has no rechecks, and saves up one second's worth.
				age := time.Since(began)
				require.LessOrEqual(t, float64(m.loads), float64(perSecond)*(age+recheckTick).Seconds())
				require.Equal(t, age >= time.Second, m.loads > 0, "rechecks after %v", age)
			}
			modelAtRest(t, m.cache)
		})
	})
}
