package store_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/store"
)

func TestStoreHoldsExactlyMaxEntries(t *testing.T) {
	for _, n := range []int{1, 2, 3, 100, 5000} {
		f := open(t, store.Config{MaxEntries: n})
		f.fill(0, n)
		require.Equal(t, n, f.resident(n))
		require.Zero(t, f.Evictions())

		f.fill(n, 4*n)
		require.Equal(t, n, f.resident(4*n))
		require.Equal(t, n, f.Len())
		require.EqualValues(t, 3*n, f.Evictions())
	}
}

func TestNewKeyIsKeptEvenIfAllOthersAreHot(t *testing.T) {
	for _, n := range []int{1, 2, 10, 1000} {
		f := open(t, store.Config{MaxEntries: n})
		for key := range n + 50 {
			f.put(key, key)
			require.NotNil(t, f.get(key))
			for hot := range key + 1 {
				if e := f.get(hot); e != nil {
					e.Touch()
				}
			}
		}
	}
}

func TestKeysWithOneHashKeepTheirOwnValues(t *testing.T) {
	// The runtime hashes what an interface holds and not its type, so these keys collide under every seed.
	keys := []any{
		int64(0), uint64(0), [1]int64{}, [1]uint64{}, [2]int32{}, [2]uint32{}, [4]int16{}, [4]uint16{}, [8]int8{},
		[8]uint8{}, [2][4]int8{}, [4][2]int8{},
	}
	f := newFixture[any, int](store.Config{MaxEntries: len(keys)})
	for i, key := range keys {
		require.Equal(t, f.hash(keys[0]), f.hash(key))
		f.put(key, i)
	}
	for i, key := range keys {
		require.NoError(t, f.Check())
		for j, other := range keys[i:] {
			require.Equal(t, i+j, f.get(other).Value())
		}
		f.delete(key)
		require.Nil(t, f.get(key))
	}
}

func TestFindAllStopsAtAnUnusableKey(t *testing.T) {
	f := newFixture[float64, int](store.Config{})
	f.put(2, 20)
	found, n, err := f.FindAll([]float64{1, 2, math.NaN(), 2})
	require.Equal(t, 2, n)
	assert.Nil(t, found[0].Entry)
	assert.Equal(t, 20, found[1].Entry.Value())
	assert.ErrorContains(t, err, "NaN")
}

func TestReplacementNeedsNoSettling(t *testing.T) {
	f := open(t, store.Config{MaxEntries: 10})
	f.put(1, 1)
	f.get(1).Claim()
	assert.Zero(t, f.startPut(1, 2, forever, 7, false))
	assert.Equal(t, 2, f.get(1).Value())
	assert.True(t, f.get(1).Claim(), "the claim on the older entry is not inherited")
}

func TestHeavierReplacementEvicts(t *testing.T) {
	f := open(t, store.Config{MaxWeight: 100})
	f.fill(0, 100)
	f.putWeight(50, 31, false)
	assert.EqualValues(t, 100, f.Weight())
	assert.EqualValues(t, 31, f.WeightOf(f.hash(50), 50))
	assert.Equal(t, 70, f.Len())
}

func TestOversizedValueOnlyRemovesTheOlderOne(t *testing.T) {
	f := open(t, store.Config{MaxWeight: 100})
	f.fill(0, 100)
	f.putWeight(7, 101, false)
	assert.Zero(t, f.WeightOf(f.hash(7), 7))
	assert.Equal(t, 99, f.resident(100))
}

func TestHeavyValueFindsRoomOnItsFirstVisit(t *testing.T) {
	f := open(t, store.Config{MaxWeight: 1000})
	f.fill(0, 2000)
	f.putWeight(-1, 200, false)
	assert.NotNil(t, f.get(-1))
}

func TestExtremeWeightsStayBounded(t *testing.T) {
	light := open(t, store.Config{MaxWeight: 100})
	heavy := open(t, store.Config{MaxWeight: math.MaxInt64})
	for key := range 1000 {
		light.putWeight(key, 0, false)
		heavy.putWeight(key, math.MaxInt64>>(key%8), false)
	}
	assert.Equal(t, 100, light.Len())
	assert.Positive(t, heavy.Weight())
	assert.Less(t, heavy.Len(), 128)
}

func TestPinnedEntriesOutlastAnyTraffic(t *testing.T) {
	f := open(t, store.Config{MaxEntries: 100})
	for key := range 25 {
		f.putWeight(key, 1, true)
		f.put(25+key, 0)
		f.Settle(f.startPin(25+key, true))
	}
	churn := func(from int) {
		for key := from; key < from+5000; key++ {
			f.read(key)
			f.read(key - 10)
			f.read(key - 60)
		}
	}
	churn(1000)
	require.Equal(t, 50, f.resident(50))

	for key := range 50 {
		f.Settle(f.startPin(key, false))
	}
	churn(10_000)
	assert.Zero(t, f.resident(50))
}

func TestBoundsWinOverPins(t *testing.T) {
	byWeight, byCount := open(t, store.Config{MaxWeight: 100}), open(t, store.Config{MaxEntries: 10})
	for key := range 50 {
		byWeight.putWeight(key, 10, true)
		byCount.putWeight(key, 10, true)
	}
	assert.Equal(t, 10, byWeight.resident(50))
	assert.Equal(t, 10, byCount.resident(50))

	byWeight.fill(100, 1000)
	assert.Equal(t, 5, byWeight.resident(50))
}

func TestClearVoidsUnsettledDebts(t *testing.T) {
	f := open(t, store.Config{MaxEntries: 10})
	f.fill(0, 10)
	debts := []store.Debt{f.startPut(20, 0, forever, 1, false), f.startDelete(1), f.startPin(2, true)}
	f.Clear()
	require.Zero(t, f.Len())
	require.Zero(t, f.resident(30))

	f.fill(0, 10)
	for _, d := range debts {
		f.Settle(d)
		require.NoError(t, f.Check())
	}
	assert.Equal(t, 10, f.resident(10))
}

func TestClosedStoreStaysEmpty(t *testing.T) {
	f := open(t, store.Config{})
	f.put(1, 1)
	f.Close()
	f.Clear()
	f.put(2, 2)
	assert.Zero(t, f.resident(3))
	assert.Zero(t, f.Len())
}

func TestCheckNoticesAnUnsettledDebt(t *testing.T) {
	f := open(t, store.Config{})
	d := f.startPut(1, 1, forever, 1, false)
	require.Error(t, f.Check())
	f.Settle(d)
}

func TestLookupDoesNotAllocate(t *testing.T) {
	f := newFixture[string, int](store.Config{})
	f.put("here", 1)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		f.get("here").Touch()
		f.get("absent")
	}))
}
