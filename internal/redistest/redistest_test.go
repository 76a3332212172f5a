package redistest_test

import (
	"errors"
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/redistest"
)

const patience, poll = 30 * time.Second, 5 * time.Millisecond

func dial(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, ReadTimeout: patience})
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// requireSilent sends a command and returns a function that waits for its reply.
func requireSilent(t *testing.T, addr, command string) (awaitReply func()) {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	read := func(limit time.Duration) error {
		require.NoError(t, conn.SetReadDeadline(time.Now().Add(limit)))
		_, err := conn.Read(make([]byte, 1))
		return err
	}
	_, err = conn.Write([]byte(command + "\r\n"))
	require.NoError(t, err)
	require.ErrorContains(t, read(100*time.Millisecond), "timeout")
	return func() { require.NoError(t, read(patience)) }
}

func TestNodeFreezesAndRestarts(t *testing.T) {
	t.Parallel()
	node := redistest.NewNode(t)
	require.NoError(t, node.Freeze())
	awaitReply := requireSilent(t, node.Addr, "SET k v")
	require.NoError(t, node.Thaw())
	awaitReply()

	require.NoError(t, node.Restart())
	require.Equal(t, "v", node.Do("GET", "k").Val())
	require.NoError(t, node.RestartEmpty())
	require.ErrorIs(t, node.Do("GET", "k").Err(), redis.Nil)
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	sentinel := redistest.NewSentinel(t)
	replica := sentinel.Replica
	require.NoError(t, sentinel.Failover())
	client := sentinel.Client()
	defer client.Close()
	require.NoError(t, client.Set(t.Context(), "k", "v", 0).Err())
	require.Equal(t, "v", replica.Do("GET", "k").Val())
}

func TestClusterMigratesASlot(t *testing.T) {
	t.Parallel()
	cluster := redistest.NewCluster(t)
	const key = "b" // in the first node's third
	require.NoError(t, cluster.Nodes[0].Do("SET", key, "v").Err())
	slot, err := cluster.Slot(key)
	require.NoError(t, err)
	require.NoError(t, cluster.Migrate(slot, func() {
		require.ErrorContains(t, cluster.Nodes[0].Do("GET", key).Err(), "ASK")
	}))
	require.Equal(t, "v", cluster.Nodes[1].Do("GET", key).Val())
}

func TestProxyFaults(t *testing.T) {
	t.Parallel()
	node := redistest.NewNode(t)
	proxy := redistest.NewProxy(t, node.Addr)
	client := dial(t, proxy.Addr)
	requireCount := func(want string) {
		require.Eventually(t, func() bool { return node.Do("GET", "n").Val() == want }, patience, poll)
	}

	require.NoError(t, client.Incr(t.Context(), "n").Err())
	proxy.LoseReplies()
	require.Error(t, client.Incr(t.Context(), "n").Err())
	requireCount("2")

	proxy.Heal()
	proxy.HoldReplies()
	awaitReply := requireSilent(t, proxy.Addr, "INCR n")
	requireCount("3")
	proxy.Heal()
	awaitReply()

	proxy.Freeze()
	awaitReply = requireSilent(t, proxy.Addr, "INCR n")
	requireCount("3")
	proxy.Heal()
	awaitReply()

	proxy.DelayReplies(20 * time.Millisecond)
	start := time.Now()
	require.NoError(t, client.Ping(t.Context()).Err())
	require.GreaterOrEqual(t, time.Since(start), 20*time.Millisecond)

	proxy.Cut()
	require.Error(t, client.Incr(t.Context(), "n").Err())
	requireCount("4")
}

func TestKeysExpireOnMiniredis(t *testing.T) {
	t.Setenv("LEVEE_REDIS_SERVER", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("LEVEE_REQUIRE_SERVERS", "")
	client := dial(t, redistest.NewAddr(t))
	require.NoError(t, client.Set(t.Context(), "k", "v", 20*time.Millisecond).Err())
	expired := func() bool { return errors.Is(client.Get(t.Context(), "k").Err(), redis.Nil) }
	require.Eventually(t, expired, patience, poll)
}
