package origin_test

import (
	"database/sql"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/origin"
)

func TestPoolQueuesAndCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := origin.Default()
		config.PoolTimeout = 5 * time.Millisecond
		db := origin.New(config)
		var callers sync.WaitGroup
		for id := range int64(200) {
			callers.Go(func() { _, _ = db.Load(t.Context(), id) })
		}
		callers.Wait()
		time.Sleep(time.Second)
		_, err := db.Load(t.Context(), 1)
		require.NoError(t, err)
		assert.Equal(t, origin.Stats{Queries: 201, Answered: 3*32 + 1, PeakAtOnce: 200, Peak100ms: 200}, db.Stats())
	})
}

func TestBatchesAbsentRowsAndOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := origin.Default()
		config.Exists = func(id int64) bool { return id > 0 }
		db, start := origin.New(config), time.Now()
		rows, err := db.LoadMany(t.Context(), []int64{-1, 1, 2})
		require.NoError(t, err)
		assert.Len(t, rows, 2)
		assert.Equal(t, 2040*time.Microsecond, time.Since(start))
		_, err = db.Load(t.Context(), -1)
		require.ErrorIs(t, err, sql.ErrNoRows)
		db.SetDown(true)
		_, err = db.Load(t.Context(), 1)
		require.ErrorIs(t, err, origin.ErrDown)
	})
}
