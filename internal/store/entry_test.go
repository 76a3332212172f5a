package store_test

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/store"
)

var maker = newFixture[int, int](store.Config{})

func newEntry(life store.Life) *store.Entry[int, int] { return maker.NewEntry(1, 1, life) }

func TestEntryOfTwoIntegersTakes32Bytes(t *testing.T) {
	assert.EqualValues(t, 32, unsafe.Sizeof(store.Entry[int64, int64]{}))
}

func TestEntryKeepsItsLife(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		life := store.Life{
			Expires: clock.Time(rapid.Int64Range(1, math.MaxInt64-1).Draw(t, "expires")),
			Lead:    time.Duration(rapid.Int64Min(0).Draw(t, "lead")),
			Strict:  rapid.Bool().Draw(t, "strict"),
		}
		e := newEntry(life)
		e.Claim()
		for range 100 {
			e.Touch()
		}
		require.Equal(t, life.Expires, e.Expires())
		require.Equal(t, life.Strict, e.Strict())
		lead := life.Expires.Sub(e.Due())
		require.LessOrEqual(t, lead, life.Lead)
		require.GreaterOrEqual(t, lead, life.Lead-life.Lead/100)
	})
}

func TestEntryThatNeverExpiresIsNeverDue(t *testing.T) {
	e := newEntry(store.Life{Expires: clock.Forever, Lead: time.Hour})
	assert.Equal(t, clock.Forever, e.Due())
	assert.Equal(t, clock.Forever, e.Expires())
}

func TestOneCallerWinsAClaim(t *testing.T) {
	e := newEntry(forever)
	for range 100 {
		var winners atomic.Int32
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				e.Touch()
				if e.Claim() {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		require.EqualValues(t, 1, winners.Load())
		e.Unclaim()
	}
}
