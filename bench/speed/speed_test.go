package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/workload"
)

var tinySizes = sizes{small: 200, large: 400, stream: 1000, heap: []int{2000}, gate: 10_000}

func TestEveryRowGetsAVerdict(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, cli.Settings{Rounds: 1, Duration: time.Microsecond}, 2, tinySizes))
	const memoryRows = 4
	verdicts := strings.Count(out.String(), "| met ") + strings.Count(out.String(), "| **short** ")
	assert.Equal(t, len(timedRows(tinySizes))+memoryRows, verdicts, out.String())
}

func TestAHitRowThatMissesFails(t *testing.T) {
	row := timedRow{prepare: func() enter { return hits(workload.Keys(10, workload.ID), []int64{-1}) }}
	_, err := row.measure([]string{caches.Levee}, measure.Plan{Goroutines: 1, Rounds: 1})
	assert.ErrorContains(t, err, "should only hit")
}

func TestTheMapIsNoPeer(t *testing.T) {
	measured := map[string]measure.Speed{
		caches.Levee: {PerSecond: 30, Allocs: 1}, caches.Otter: {PerSecond: 5}, caches.Theine: {PerSecond: 10},
		caches.Map: {PerSecond: 100},
	}
	assert.Equal(t, []string{"3x", "2x", "met"}, timedRow{target: 2}.judge(measured))
	assert.Contains(t, timedRow{target: 4}.judge(measured), "**short**")
	assert.Contains(t, timedRow{target: 2, allocationFree: true}.judge(measured), "**short**")
}
