package levee_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// allowsExactly checks a Bitmap of ids, scanned and then announced, against each id and its neighbours.
func allowsExactly[K levee.Integer](t *testing.T, ids ...K) {
	t.Helper()
	known := map[K]bool{}
	var probes []K
	for _, id := range ids {
		known[id] = true
		probes = append(probes, id-1, id, id+1, K(uint64(id)^1<<32))
	}
	scanned := behind(t, levee.Bitmap(scanOf(ids...), levee.GateOptions{FalsePositiveRate: 0.5}))
	assert.Equal(t, known, must(scanned.GetMany(t.Context(), probes)))

	announced := behind(t, levee.Bitmap(scanOf[K](), levee.GateOptions{}))
	require.NoError(t, announced.Invalidate(t.Context(), ids...))
	assert.Equal(t, known, must(announced.GetMany(t.Context(), probes)))
}

func TestBitmapIsExactForDenseSparseNegativeAnd64BitIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type userID uint32
		allowsExactly[int8](t, math.MinInt8, -1, 0, math.MaxInt8)
		allowsExactly[userID](t, 0, 7, math.MaxUint32)
		allowsExactly[uint64](t, 1<<63, math.MaxUint64)
		allowsExactly[int64](t)

		random := rand.New(rand.NewPCG(1, 2))
		ids := []int64{math.MinInt64, math.MaxInt64, 3, 3}
		for i := range int64(600) {
			ids = append(ids, 3*i, -5*i, 1<<32-900+3*i, 1<<40+i<<22, int64(random.Uint64()))
		}
		allowsExactly(t, ids...)
	})
}
