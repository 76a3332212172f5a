package levee_test

import (
	"context"
	"errors"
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

func TestFailedScanIsNeverUsedAndIsRetried(t *testing.T) {
	each(t, map[string]func(){"error": func() {}, "panic": crashByPanic, "Goexit": crashByGoexit},
		func(t *testing.T, crash func()) {
			spoil := func(scans *origin) {
				scans.onCall(func(context.Context, []int) error { crash(); return errDown })
			}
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
		c, _ := single(t, options{ReplicaLag: time.Minute, Gate: levee.Bitmap(scanOf[int](),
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

func TestGateScansNoLaggingReplicaAfterClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var imported atomic.Bool
		scan := func(_ context.Context, add func(int)) error {
			if imported.Load() {
				add(1)
			}
			return nil
		}
		c, _ := single(t, options{ReplicaLag: 2 * time.Second, Gate: levee.Bitmap(scan, noRechecks)})
		advance(10 * time.Second)
		require.NoError(t, c.Clear(t.Context()))
		advance(2*time.Second - 1)
		imported.Store(true)
		advance(1)
		get(t, c, 1)
		require.NoError(t, c.Ready(t.Context()))
		notFound(t, c, 2)
	})
}
