package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/workload"
)

func writeTrace[T any](t *testing.T, folder, name string, keys []T) {
	t.Helper()
	var file bytes.Buffer
	zipper := gzip.NewWriter(&file)
	require.NoError(t, binary.Write(zipper, binary.LittleEndian, keys))
	require.NoError(t, zipper.Close())
	require.NoError(t, os.WriteFile(filepath.Join(folder, name+traceSuffix), file.Bytes(), 0o600))
}

var loopOf500 = workload.Keys(2000, func(i int) uint32 { return uint32(i % 500) })

func TestCapacitiesComeFromFlagReadmeOrKeys(t *testing.T) {
	folder := t.TempDir()
	writeTrace(t, folder, "listed", loopOf500)
	writeTrace(t, folder, "unlisted", loopOf500)
	readme := "# Traces\n\n| file | what | capacities |\n|---|---|---|\n| listed | a loop | 1,000; 20 |\n\nMore text.\n"
	require.NoError(t, os.WriteFile(filepath.Join(folder, "README.md"), []byte(readme), 0o600))

	traces, err := choose(folder, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, []trace{{"listed", loopOf500, []int{1000, 20}}, {"unlisted", loopOf500, []int{5, 50}}}, traces)

	traces, err = choose(folder, cli.Choice{"listed"}, []int{7})
	require.NoError(t, err)
	assert.Equal(t, []trace{{"listed", loopOf500, []int{7}}}, traces)
}

func TestBadFolders(t *testing.T) {
	folder := t.TempDir()
	_, err := choose(folder, nil, nil)
	require.ErrorContains(t, err, "has no *.u32.gz file")
	_, err = choose(folder, cli.Choice{"typo"}, nil)
	require.ErrorContains(t, err, `no trace is named "typo"`)
	writeTrace(t, folder, "cut", []byte{1, 2, 3, 4, 5})
	_, err = choose(folder, nil, nil)
	require.ErrorContains(t, err, "cut.u32.gz: 5 bytes")
}

func TestKnownMissRatios(t *testing.T) {
	misses, err := medianMisses(allCaches, loopOf500, 1000, 1)
	require.NoError(t, err)
	for _, name := range allCaches {
		assert.InDelta(t, 0.25, misses[name], 0, "%s misses only the first pass", name)
	}
	ratio, err := missRatio(caches.LRU, loopOf500, 499)
	require.NoError(t, err)
	assert.InDelta(t, 1, ratio, 0)
	assert.InDelta(t, 1, geometricMean([]float64{0.5, 2}), 1e-9)
}

func TestSyntheticWorkloadsRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, synthetic(8), cli.Settings{Rounds: 1}))
	assert.Regexp(t, `geometric mean \| \d\.\d+ +\| 1\.000`, out.String())
}
