package levee_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestNotFoundMatchesBothErrorsFromEveryStep(t *testing.T) {
	errNoRecord := errors.New("record not found")
	each(t, map[string]struct{ option, own error }{"default": {nil, sql.ErrNoRows}, "set": {errNoRecord, errNoRecord}},
		func(t *testing.T, tc struct{ option, own error }) {
			c := open(t, options{
				NotFound: tc.option,
				ValidKey: func(key int) bool { return key != 1 },
				Gate:     levee.Bitmap(scanOf(1, 3, 4), levee.GateOptions{}),
				Load: func(_ context.Context, key int) (row, error) {
					return row{key, 1}, fmt.Errorf("query: %w", map[int]error{3: tc.own, 4: levee.ErrNotFound}[key])
				},
			})
			require.NoError(t, c.Ready(t.Context()))
			many, _ := batched(t, options{NotFound: tc.option})
			for c, keys := range map[*cache][]int{c: {1, 2, 3, 4, 3, 4}, many: {-1, -1}} {
				for _, key := range keys {
					r, err := c.Lookup(t.Context(), key)
					assert.ErrorIs(t, err, levee.ErrNotFound)
					assert.ErrorIs(t, err, tc.own)
					assert.Zero(t, r)
				}
			}
		})
}

func TestNotFoundOptionReplacesTheDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{NotFound: errors.New("record not found")})
		assert.NotErrorIs(t, getErr(t, c, -1), levee.ErrNotFound)
	})
}

func TestInvalidKeyIsNotFoundAndNothingElseIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{ValidKey: func(key int) bool { return key < 10 }, Fallback: placeholder})
		notFound(t, c, 10)
		assert.Empty(t, getMany(t, c, []int{11}))
		require.NoError(t, errors.Join(c.Warm(t.Context(), []int{12}), c.SetPinned(t.Context(), []int{13})))
		assert.ErrorContains(t, c.Set(t.Context(), 14, row{}), "ValidKey")
		advance(time.Hour)
		assert.Zero(t, db.count()+c.Len()+c.Stats().NegativeEntries)
	})
}

func TestAbsenceIsRememberedForAJitteredNotFoundTTL(t *testing.T) {
	each(t, map[string]struct{ ttl, set, want time.Duration }{
		"default":   {time.Hour, 0, 30 * time.Second},
		"short TTL": {10 * time.Second, 0, 10 * time.Second},
		"set":       {time.Hour, time.Minute, time.Minute},
	}, func(t *testing.T, tc struct{ ttl, set, want time.Duration }) {
		c, db := batched(t, options{TTL: tc.ttl, NotFoundTTL: tc.set, StaleWhileRevalidate: time.Hour})
		keys := span(-800, 0)
		reloads := func() int {
			before := len(db.asked())
			getMany(t, c, keys)
			return len(db.asked()) - before
		}
		require.Equal(t, 800, reloads())
		advance(tc.want*8/10 - 1)
		assert.Zero(t, reloads())
		advance(tc.want/10 + 1)
		early := reloads()
		assert.InDelta(t, 400, early, 100)
		advance(tc.want / 10)
		assert.Equal(t, 800-early, reloads())
	})
}

func TestNotFoundTTLOffRemembersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{NotFoundTTL: levee.Off})
		notFound(t, c, -1)
		notFound(t, c, -1)
		assert.Equal(t, 2, db.count())
	})
}

func TestAbsentKeysHaveABudgetOfTheirOwn(t *testing.T) {
	each(t, map[string][2]int{"small": {100, 1000}, "large": {20_000, 2000}}, func(t *testing.T, budget [2]int) {
		c, _ := batched(t, options{MaxEntries: budget[0]})
		getMany(t, c, span(0, 100))
		getMany(t, c, span(-5000, 0))
		assert.Equal(t, 100, fresh(c, span(0, 100)...))
		assert.InDelta(t, budget[1]*95/100, c.Stats().NegativeEntries, float64(budget[1]*5/100))
	})
}
