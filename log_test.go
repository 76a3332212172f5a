package levee_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestBreakerLogsOnceForEachChangeOfState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log journal
		c, db := single(t, options{Name: "users", Logger: log.logger()})
		get(t, c, 1)
		assert.Empty(t, log.lines(""))
		for outage := 1; outage <= 2; outage++ {
			trip(t, c, db)
			traffic(t, c, 10_000*outage, 5*time.Second)
			require.Len(t, log.lines(""), 2*outage-1)
			db.failWith(nil)
			traffic(t, c, 10_000*outage, 5*time.Second)
			require.Len(t, log.lines("cache=users"), 2*outage)
		}
		assert.Len(t, log.lines(`level=WARN msg="levee: the origin is failing`), 2)
		assert.Len(t, log.lines(`level=INFO msg="levee: the origin has recovered`), 2)
	})
}

func TestGateLogsOnceForEachChangeOfState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bloom"], noRechecks, func(scans *origin) { scans.failWith(errDown) })
		advance(time.Hour)
		assert.Len(t, g.log.lines(""), 1)
		assert.Len(t, g.log.lines("level=WARN"), 1)
		g.scans.failWith(nil)
		advance(time.Hour)
		assert.Len(t, g.log.lines(""), 2)
	})
}

func TestLogsAndErrorsHoldNoKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const secret = "alice@example.com"
		var log journal
		var scanned, down atomic.Bool
		c := open(t, levee.Options[string, string]{
			Logger: log.logger(),
			Load: func(_ context.Context, key string) (string, error) {
				if down.Load() {
					return "", errors.New("no answer for " + key)
				}
				return key, nil
			},
			Gate: levee.Bloom(func(context.Context, func(string)) error {
				if scanned.Swap(true) {
					return nil
				}
				return errors.New("bad row " + secret)
			}, levee.GateOptions{}),
		})
		advance(10 * time.Second)
		assert.NotContains(t, getErr(t, c, secret).Error(), secret)
		advance(time.Second)
		get(t, c, secret)
		require.NoError(t, c.Clear(t.Context()))
		down.Store(true)
		var err error
		for i := 0; !errors.Is(err, levee.ErrOverloaded); i++ {
			require.Less(t, i, 100)
			key := secret + strconv.Itoa(i)
			require.NoError(t, c.Invalidate(t.Context(), key))
			err = getErr(t, c, key)
			synctest.Wait()
		}
		assert.NotContains(t, err.Error(), secret)
		assert.Len(t, log.lines(""), 4, "a failed scan, a good one, an unannounced row and an open breaker")
		assert.Empty(t, log.lines(secret))
	})
}

// handlerFunc is a log handler that runs in place of writing each line.
type handlerFunc func()

func (h handlerFunc) Enabled(context.Context, slog.Level) bool  { return true }
func (h handlerFunc) Handle(context.Context, slog.Record) error { h(); return nil }
func (h handlerFunc) WithAttrs([]slog.Attr) slog.Handler        { return h }
func (h handlerFunc) WithGroup(string) slog.Handler             { return h }

func TestLoggerThatCrashesHarmsNothing(t *testing.T) {
	each(t, crashes, func(t *testing.T, crash func()) {
		c, db := single(t, options{Logger: slog.New(handlerFunc(crash))})
		trip(t, c, db)
		db.failWith(nil)
		advance(time.Second)
		get(t, c, 1)
		assert.False(t, counted(c).BreakerOpen)
	})
}

func TestLoggerThatBlocksHoldsNoCallerUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Logger: slog.New(handlerFunc(func() { <-t.Context().Done() }))})
		db.failWith(errDown)
		for key := range 100 {
			require.True(t, startGet(t.Context(), c, key).done(), "key %d", key)
		}
		db.failWith(nil)
		advance(time.Second)
		require.True(t, startGet(t.Context(), c, 1).done())
	})
}
