package levee_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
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
					time.Sleep(1) // wakes at the very moments at which rebuilds begin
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
	each(t, map[string]func(*origin){"scans hang": (*origin).hold, "scans fail": func(o *origin) { o.failWith(errDown) }},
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

func TestFailedScanIsNeverUsedAndIsRetried(t *testing.T) {
	each(t, map[string]func(){"error": func() {}, "panic": crashByPanic, "Goexit": crashByGoexit},
		func(t *testing.T, crash func()) {
			spoil := func(scans *origin) { scans.onCall(func(context.Context, []int) error { crash(); return errDown }) }
			g := newGated(t, gates["Bloom"], noRechecks, spoil)
			err := g.Ready(t.Context())
			require.Error(t, err)
			assert.True(t, errors.Is(err, errDown) || strings.Contains(err.Error(), inStack), err)
			get(t, g.cache, 200)
			advance(time.Minute)
			assert.InDelta(t, 6, g.scans.count(), 3, "retries back off")

			g.scans.onCall(nil)
			g.nextScan()
			require.NoError(t, g.Ready(t.Context()))
			g.name(1)
			spoil(g.scans)
			g.nextScan()
			get(t, g.cache, 99)
			notFound(t, g.cache, 201)
		})
}

func TestScanThatHangsIsGivenUpAndItsLateKeysAreIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bitmap"], noRechecks, (*origin).hold)
		g.scans.pass()
		g.name(1)
		advance(30 * time.Minute)
		g.scans.release()
		get(t, g.cache, 1)
		notFound(t, g.cache, 2)
	})
}

func TestScanMayAddFromManyGoroutines(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		c, _ := batched(t, options{Gate: kind(func(_ context.Context, add func(int)) error {
			var parts sync.WaitGroup
			for part := range 4 {
				parts.Go(func() {
					for _, key := range span(part*1000, part*1000+1500) {
						add(key)
					}
				})
			}
			parts.Wait()
			return nil
		}, noRechecks)})
		require.NoError(t, c.Ready(t.Context()))
		assert.Len(t, getMany(t, c, span(0, 5000)), 4500)
	})
}

func TestGateForgetsDeletedKeysOverRebuilds(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, noRechecks)
		g.name(span(0, 99)...)
		require.NoError(t, g.Invalidate(t.Context(), 99))
		for range 3 {
			g.nextScan()
		}
		notFound(t, g.cache, 99)
	})
}

func TestGateKeepsAnnouncementsWhileReplicasLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{ReplicaLag: time.Minute, Gate: levee.Bitmap(func(context.Context, func(int)) error { return nil },
			levee.GateOptions{RebuildEvery: time.Second, RechecksPerSecond: levee.Off})})
		for key := range 10 {
			require.NoError(t, c.Invalidate(t.Context(), key))
			advance(time.Minute)
			get(t, c, key)
			advance(7 * time.Second)
		}
	})
}

func TestRebuildIntervalFollowsTheScansDuration(t *testing.T) {
	each(t, map[string]struct{ set, scan, want time.Duration }{
		"quick scan":    {0, time.Millisecond, time.Minute},
		"middling scan": {0, time.Second, 1000 * time.Second},
		"slow scan":     {0, time.Minute, time.Hour},
		"set":           {5 * time.Second, time.Second, 5 * time.Second},
	}, func(t *testing.T, tc struct{ set, scan, want time.Duration }) {
		g := newGated(t, gates["Bloom"], levee.GateOptions{RebuildEvery: tc.set}, func(o *origin) { o.takes(tc.scan) })
		advance(10 * tc.want)
		scans, rests := g.scans.log(), map[time.Duration]bool{}
		for i, scan := range scans[1:] {
			rest := scan.at.Sub(scans[i].at) - tc.scan
			assert.InDelta(t, 0.9, float64(rest)/float64(tc.want), 0.1001)
			rests[rest] = true
		}
		assert.Greater(t, len(rests), 5, "jitter")
	})
}

func TestRebuildEveryOffScansOnlyAtTheStartAndAfterClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bloom"], levee.GateOptions{RebuildEvery: levee.Off})
		advance(1000 * time.Hour)
		notFound(t, g.cache, 200)
		assert.Equal(t, 1, g.scans.count())
		require.NoError(t, g.Clear(t.Context()))
		assert.Equal(t, 2, g.scans.count())
	})
}
