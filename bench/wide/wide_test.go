package main

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
)

func TestMain(m *testing.M) {
	if _, isChild := os.LookupEnv(childVariable); isChild {
		main()
		return
	}
	m.Run()
}

func TestEverySectionRuns(t *testing.T) {
	s := survey{divisor: 1000, Settings: cli.Settings{
		Caches: cli.Choice{caches.Levee, caches.OtterCoarse}, Rounds: 1, Duration: time.Microsecond,
	}}
	for _, section := range sections {
		t.Run(section.name, func(t *testing.T) {
			t.Parallel()
			table, err := section.run(s)
			require.NoError(t, err)
			assert.NotEmpty(t, table.String())
		})
	}
}

func TestLateAnswersAreCounted(t *testing.T) {
	cache, err := newStamped(caches.Levee, time.Hour)
	require.NoError(t, err)
	defer cache.Close()
	seen, err := cache.readWhile(func() {})
	require.NoError(t, err)
	assert.Zero(t, seen.Late)

	cache.epoch = cache.epoch.Add(-2 * time.Hour) // as if the cache had slept through two hours
	seen, err = cache.readWhile(func() {})
	require.NoError(t, err)
	assert.Equal(t, seen.Reads, seen.Late)
	assert.GreaterOrEqual(t, seen.Worst, time.Hour)
}
