package redistier_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
)

// topologyTimeout is long, so that a busy machine does not pass for a dead server and loads can be counted.
const topologyTimeout, topologyLease = 10 * time.Second, time.Minute

// topologyLoadOnce creates or changes every row, and requires that the fleet then loads each once.
func topologyLoadOnce(f *chaosFleet) {
	writer, before := f.members[0], f.loads.Load()
	require.NoError(f.t, f.write(writer, writer.Invalidate, f.ids()...))
	for _, m := range f.members {
		require.NoError(f.t, m.Ready(f.t.Context())) // The notice has arrived, and overtakes no load.
	}
	f.requireConverged()
	require.EqualValues(f.t, chaosRows, f.loads.Load()-before)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.NewSentinel(t)
	f := newChaosFleet(t, time.Second, chaosLease, sentinel.Client(), sentinel.Client(), sentinel.Client())
	writer := f.members[0]
	require.NoError(t, f.write(writer, writer.Invalidate, f.ids()...))
	f.requireConverged()

	// A failover may lose acknowledged writes, and the promises with them, so the replica gets all there are.
	require.NoError(t, sentinel.Primary.Do("SET", "replicated", "yes").Err())
	f.eventually(func() error { return sentinel.Replica.Do("GET", "replicated").Err() })
	f.readOnly.Store(true)
	stop := f.startTraffic(1)
	sentinel.Primary.Kill()
	f.readOnly.Store(false)
	if err := f.write(writer, writer.Invalidate, f.ids()...); err != nil { // The sentinel may have been quicker.
		require.ErrorIs(t, err, levee.ErrDeferred)
	}
	f.awaitSteps(100)

	require.NoError(t, sentinel.Failover())
	f.awaitReady()
	f.awaitSteps(100)
	require.NoError(t, stop())
	f.requireConverged()
	f.requireSharing()
}

func TestClusterSlotsAndMigration(t *testing.T) {
	t.Parallel()
	cluster := redistest.NewCluster(t)
	f := newChaosFleet(t, topologyTimeout, topologyLease, cluster.Client(), cluster.Client(), cluster.Client())
	topologyLoadOnce(f)
	for _, node := range cluster.Nodes {
		entries, err := node.Do("DBSIZE").Int()
		require.NoError(t, err)
		require.Greater(t, entries, chaosRows/10, "the entries are spread over the nodes")
	}
	topologyLoadOnce(f)

	moving := []string{"chaos:levee1:log"}
	for _, id := range f.ids()[:8] {
		moving = append(moving, "chaos:levee1:k:"+strconv.FormatInt(id, 10))
	}
	stop := f.startTraffic(1)
	for _, name := range append(moving, moving[0]) {
		require.EqualValues(t, 1, f.members[0].client.Exists(t.Context(), name).Val(), name)
		slot, err := cluster.Slot(name)
		require.NoError(t, err)
		require.NoError(t, cluster.Migrate(slot, func() { f.awaitSteps(200) }))
		f.awaitSteps(100)
	}
	require.NoError(t, stop())
	f.requireConverged()
	f.requireSharing()
	for _, m := range f.members {
		require.Zero(t, m.Stats().TierErrors, "a migration is no failure")
	}
}
