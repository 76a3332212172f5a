package levee_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestReadInTheRefreshWindowReloadsInTheBackground(t *testing.T) {
	type window struct {
		fraction float64
		opens    time.Duration
	}
	each(t, map[string]window{
		"default": {0, 90 * time.Second}, "0.3": {0.3, 70 * time.Second}, "0.8": {0.8, 20 * time.Second},
	}, func(t *testing.T, w window) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off, RefreshAhead: w.fraction})
		getMany(t, c, []int{1, 2, 3})
		db.write(1, 2)
		advance(w.opens - time.Second)
		get(t, c, 1)
		require.Equal(t, 3, db.count())
		advance(2 * time.Second)
		db.hold()
		for range 10 {
			assert.Equal(t, result{Value: row{1, 1}, Source: levee.SourceMemory}, lookup(t, c, 1))
			assert.Len(t, getMany(t, c, []int{2}), 1)
		}
		db.release()
		assert.ElementsMatch(t, []int{1, 2}, db.asked()[3:], "each once, and not the key that nobody read")
		assert.Equal(t, row{1, 2}, get(t, c, 1))
	})
}

func TestRefreshAheadOffNeverReloadsAFreshValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, exact(options{TTL: time.Second}))
		db.takes(400 * time.Millisecond)
		get(t, c, 1)
		advance(600*time.Millisecond - 1)
		get(t, c, 1)
		assert.Equal(t, 1, db.count())
	})
}

func TestRefreshOutlivesTheRequestThatSetItOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off})
		get(t, c, 1)
		db.takes(time.Second)
		for version := 2; version <= 3; version++ {
			db.write(1, version)
			advance(95 * time.Second)
			ctx, leave := leaving(t)
			startGet(ctx, c, 1).succeeds(t)
			leave()
			advance(2 * time.Second)
			assert.Equal(t, result{Value: row{1, version}, Source: levee.SourceMemory}, lookup(t, c, 1))
		}
	})
}

func TestSteadilyReadKeyNeverMakesAReaderWait(t *testing.T) {
	each(t, loaders, func(t *testing.T, openWith opener) {
		for _, load := range []time.Duration{time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond} {
			c, db := openWith(t, options{TTL: 300 * time.Millisecond})
			db.takes(load)
			get(t, c, 1)
			for range 5000 {
				time.Sleep(2 * time.Millisecond)
				require.Equal(t, levee.SourceMemory, must(c.Lookup(t.Context(), 1)).Source, "a load takes %v", load)
			}
		}
	})
}

func TestSteadilyReadKeyMakesNoReaderWaitAfterASet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 300 * time.Millisecond})
		db.takes(50 * time.Millisecond)
		get(t, c, 1)
		require.NoError(t, c.Set(t.Context(), 1, row{1, 1}))
		for range 500 {
			time.Sleep(2 * time.Millisecond)
			require.Equal(t, levee.SourceMemory, lookup(t, c, 1).Source)
		}
	})
}

func TestRefreshNeverStartsBeforeHalfALife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 10 * time.Second, Jitter: levee.Off})
		db.takes(4 * time.Second)
		get(t, c, 1)
		advance(time.Second - 1)
		get(t, c, 1)
		assert.Equal(t, 1, db.count())
		advance(time.Second)
		get(t, c, 1)
		assert.Equal(t, 2, db.count())
	})
}

func TestFailedRefreshesBackOffAndExtendNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off, Guard: noBreaker()})
		get(t, c, 1)
		db.failWith(errDown)
		advance(90 * time.Second)
		for range 1000 {
			get(t, c, 1)
			advance(10 * time.Millisecond)
		}
		assert.InDelta(t, 7, db.count()-1, 5, "retries")
		assert.ErrorIs(t, getErr(t, c, 1), errDown)
	})
}

func TestRefreshThatFindsNoRowRemovesTheValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{TTL: 100 * time.Second, Jitter: levee.Off, StaleIfError: time.Hour})
		get(t, c, 1)
		db.write(1, 0)
		advance(95 * time.Second)
		get(t, c, 1)
		synctest.Wait()
		notFound(t, c, 1)
		assert.Zero(t, c.Len())
	})
}
