package levee_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

type gateMaker = func(scan func(context.Context, func(int)) error, o levee.GateOptions) levee.Gate[int]

// gates are exact for the few keys that a test asks about, so that no false positive upsets it.
var gates = map[string]gateMaker{
	"Bitmap": levee.Bitmap[int],
	"Bloom": func(scan func(context.Context, func(int)) error, o levee.GateOptions) levee.Gate[int] {
		o.FalsePositiveRate = 1e-12
		return levee.Bloom(scan, o)
	},
}

// gated is a cache with a gate. The origin has every key from zero up, whatever the scan names, so a not-found for
// such a key is the gate's. No result is kept, so each Get reaches the gate.
type gated struct {
	*cache
	db *origin
	// scans has a call for each scan, which names its keys and then takes its time.
	scans *origin
	named atomic.Pointer[[]int]
	log   journal
}

// newGated returns a cache whose scan names the keys below 100. prepare runs before the first scan.
func newGated(t *testing.T, kind gateMaker, o levee.GateOptions, prepare ...func(scans *origin)) *gated {
	g := &gated{scans: newOrigin(t)}
	g.name(span(0, 100)...)
	for _, fn := range prepare {
		fn(g.scans)
	}
	g.cache, g.db = single(t, options{
		TTLFor: func(int, row) time.Duration { return 0 }, Logger: g.log.logger(),
		Gate: kind(func(ctx context.Context, add func(int)) error {
			for _, key := range *g.named.Load() {
				add(key)
			}
			_, err := g.scans.loadMany(ctx, nil)
			return err
		}, o),
	})
	synctest.Wait()
	return g
}

func (g *gated) name(keys ...int) { g.named.Store(&keys) }

// nextScan moves the clock until another scan has begun.
func (g *gated) nextScan() {
	for before := g.scans.count(); g.scans.count() == before; {
		advance(100 * time.Millisecond)
	}
}

var noRechecks = levee.GateOptions{RebuildEvery: time.Minute, RechecksPerSecond: levee.Off}

func TestGateAnswersUnknownKeysWithoutALoad(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, levee.GateOptions{})
		require.NoError(t, g.Ready(t.Context()))
		for key := 100; key < 1000; key++ {
			notFound(t, g.cache, key)
		}
		assert.Len(t, getMany(t, g.cache, span(0, 2000)), 100)
		require.NoError(t, g.Warm(t.Context(), span(2000, 3000)))
		assert.Equal(t, 100, g.db.count())
		assert.Zero(t, g.Stats().NegativeEntries)
	})
}

func TestGateKnowsKeysWrittenBeforeDuringAndAfterARebuild(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, noRechecks)
		written := []int{}
		announce := func(key int) {
			require.NoError(t, errors.Join(g.Invalidate(t.Context(), key), g.Set(t.Context(), key+1, row{})))
			written = append(written, key, key+1)
			assert.Len(t, getMany(t, g.cache, written), len(written))
		}
		advance(45 * time.Second)
		announce(200) // the next scan reads a replica that lacks it
		g.scans.hold()
		g.nextScan()
		announce(300) // the scan has run past it
		g.scans.release()
		announce(400)
		notFound(t, g.cache, 500)
	})
}

func TestGateKnowsKeysWrittenDuringItsFirstScan(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, noRechecks, (*origin).hold)
		require.NoError(t, g.Invalidate(t.Context(), 200))
		advance(time.Minute)
		g.scans.release()
		get(t, g.cache, 200)
		notFound(t, g.cache, 201)
	})
}

func TestGateRejectsNoKnownKeyWhileRebuildsRaceWithWrites(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		var rows atomic.Int64
		c, _ := single(t, options{Gate: kind(func(_ context.Context, add func(int)) error {
			for key := range int(rows.Load()) {
				add(key)
			}
			runtime.Gosched()
			return nil
		}, levee.GateOptions{RebuildEvery: 5 * time.Nanosecond, RechecksPerSecond: levee.Off})})
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				for range 300 {
					key := int(rows.Add(1)) - 1
					assert.NoError(t, errors.Join(c.Invalidate(t.Context(), key), getErr(t, c, key)))
					time.Sleep(time.Nanosecond) // wakes at the very moments at which rebuilds begin
				}
			})
		}
		writers.Wait()
		assert.True(t, c.Stats().GateActive)
	})
}

func TestGateIsOpenUntilItsFirstScanIsComplete(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, noRechecks, (*origin).hold)
		get(t, g.cache, 200)
		assert.ErrorIs(t, g.Ready(within(t, time.Second)), context.DeadlineExceeded)
		ready := startDo(func() error { return g.Ready(t.Context()) })
		assert.False(t, ready.done())
		assert.False(t, g.Stats().GateActive)
		g.scans.release()
		ready.succeeds(t)
		notFound(t, g.cache, 201)
	})
}

func TestGateIsOpenAfterClearUntilALaterScan(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, noRechecks)
		g.scans.hold()
		g.nextScan()
		g.name(span(0, 300)...) // a bulk import, which the running scan has missed
		require.NoError(t, g.Clear(t.Context()))
		get(t, g.cache, 200)
		g.scans.releaseOne()
		get(t, g.cache, 201)
		g.scans.release()
		require.NoError(t, g.Ready(t.Context()))
		get(t, g.cache, 202)
		notFound(t, g.cache, 300)
	})
}

func TestGateOpensWhenItsScanIsTwoIntervalsOld(t *testing.T) {
	each(t, map[string]func(*origin){"hang": (*origin).hold, "fail": func(o *origin) { o.failWith(errDown) }},
		func(t *testing.T, spoil func(*origin)) {
			g := newGated(t, gates["Bloom"], noRechecks)
			spoil(g.scans)
			advance(2*time.Minute - 1)
			notFound(t, g.cache, 200)
			advance(1)
			get(t, g.cache, 200)
			assert.False(t, g.Stats().GateActive)
		})
}
