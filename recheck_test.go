package levee_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

const unannounced = "nobody announced"

func TestUnannouncedRowHealsWhenItIsAskedForAgain(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, levee.GateOptions{})
		notFound(t, g.cache, 200)
		advance(500 * time.Millisecond)
		notFound(t, g.cache, 200)
		assert.Empty(t, g.log.lines(unannounced))
		advance(500 * time.Millisecond)
		for range 50 {
			get(t, g.cache, 200)
		}
		assert.EqualValues(t, 1, g.Stats().GateRechecks, "the gate has learnt the key")
		advance(time.Second)
		get(t, g.cache, 201) // a first ask
		assert.Len(t, g.log.lines(unannounced), 1)
	})
}

func TestUnannouncedRowHealsAtTheNextRebuild(t *testing.T) {
	each(t, gates, func(t *testing.T, kind gateMaker) {
		g := newGated(t, kind, levee.GateOptions{})
		g.name(span(0, 101)...)
		g.nextScan()
		get(t, g.cache, 100)
		advance(2 * time.Second)
		assert.Len(t, g.log.lines(unannounced), 1)
		get(t, g.cache, 200) // a first ask
	})
}

func TestRowAnnouncedJustAfterAScanSawItRaisesNoAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bloom"], levee.GateOptions{})
		g.name(span(0, 101)...)
		g.nextScan()
		require.NoError(t, g.Invalidate(t.Context(), 100))
		advance(10 * time.Second)
		assert.Empty(t, g.log.lines(""))
		notFound(t, g.cache, 200)
	})
}

func TestUnannouncedRowHealsAmidAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t, gates["Bloom"], levee.GateOptions{})
		notFound(t, g.cache, 200)
		assert.Empty(t, getMany(t, g.cache, span(-50_000, 0)))
		advance(time.Second)
		get(t, g.cache, 200)
		assert.Equal(t, 1, g.db.count(), "a flood that repeats no key is not rechecked")
	})
}

func TestRechecksStayWithinTheirBudget(t *testing.T) {
	rates := map[string][2]int{"default": {0, 10}, "set": {3, 3}, "Off": {levee.Off, 0}}
	each(t, rates, func(t *testing.T, rate [2]int) {
		g := newGated(t, gates["Bloom"], levee.GateOptions{RechecksPerSecond: rate[0]})
		for range 210 {
			getMany(t, g.cache, span(-300, 0))
			advance(100 * time.Millisecond)
		}
		assert.InDelta(t, 20*rate[1], g.db.count(), float64(2*rate[1]))
		assert.Empty(t, g.log.lines(unannounced))
	})
}

func TestRechecksNeverExceedTheirRateInAnySecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, db := single(t, options{Gate: levee.Bitmap(scanOf[int](), levee.GateOptions{})})
		require.NoError(t, c.Ready(t.Context()))
		for range 50 {
			getMany(t, c, span(-200, 0))
			advance(100 * time.Millisecond)
		}
		assert.LessOrEqual(t, busiestSecond(db.log()), 10)
	})
}
