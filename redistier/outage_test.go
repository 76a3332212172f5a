package redistier_test

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
)

// behindProxy returns a cache with the default timeout, and the proxy through which it reaches addr.
func behindProxy(t *testing.T, db *origin, addr string, adjust ...func(*cacheOptions)) (*cache, *redistest.Proxy) {
	proxy := redistest.NewProxy(t, addr)
	o := optionsFor(t, proxy.Addr)
	o.Timeout, o.Lease = 0, 0
	return ready(t, db.open(t, o, adjust...)), proxy
}

func TestProcessThatWasCutOffCatchesUp(t *testing.T) {
	addr, db := redistest.NewAddr(t), newOrigin("k", "other")
	a := db.fleet(t, addr, 1)[0]
	b, proxy := behindProxy(t, db, addr)
	mustGet(t, b, "k")
	mustGet(t, b, "other")
	proxy.Cut()
	db.set("k", "v2")
	require.NoError(t, a.Invalidate(t.Context(), "k"))
	assert.Equal(t, "v1", mustGet(t, b, "k"))
	proxy.Heal()
	awaitDrop(t, b, "k")
	assert.Equal(t, "v2", mustGet(t, b, "k"))
	_, kept := b.Peek("other")
	assert.True(t, kept, "recovery empties nothing")
}

func TestDeferredWriteIsReplayed(t *testing.T) {
	for _, name := range []string{"Invalidate", "Set", "Clear"} {
		t.Run(name, func(t *testing.T) {
			addr, db := redistest.NewAddr(t), newOrigin("k")
			other := db.fleet(t, addr, 1)[0]
			writer, proxy := behindProxy(t, db, addr)
			mustGet(t, other, "k")
			mustGet(t, writer, "k")
			proxy.Cut()
			db.set("k", "v2")
			require.ErrorIs(t, writeWays(t)[name](writer, addr), levee.ErrDeferred)
			assert.Equal(t, "v2", mustGet(t, writer, "k"))
			proxy.Heal()
			require.Eventually(t, func() bool {
				assert.Equal(t, "v2", mustGet(t, writer, "k"))
				return writer.Stats().DeferredWrites == 0
			}, ages, tick)
			assert.Equal(t, "v2", mustGet(t, ready(t, other), "k"))
		})
	}
}

func TestCancelledWriteReachesTheFleet(t *testing.T) {
	db := newOrigin("k")
	caches := db.fleet(t, redistest.NewAddr(t), 2)
	mustGet(t, caches[1], "k")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, caches[0].Invalidate(ended, "k"))
	awaitDrop(t, caches[1], "k")
}

func TestReadsGoOnWithinTheGuardWhileRedisHangs(t *testing.T) {
	const maxLoads = 4
	keys := numbered(200)
	db := newOrigin(keys...)
	var running, excess atomic.Int64
	c, proxy := behindProxy(t, db, redistest.NewAddr(t), db.withGate, func(o *cacheOptions) {
		var err error
		o.Guard, err = levee.NewGuard(levee.GuardOptions{MaxLoads: maxLoads, MaxWait: ages})
		require.NoError(t, err)
		o.Load = func(ctx context.Context, key string) (string, error) {
			if running.Add(1) > maxLoads {
				excess.Add(1)
			}
			defer running.Add(-1)
			time.Sleep(time.Millisecond)
			return db.load(ctx, key)
		}
	})
	proxy.Freeze()
	db.set("unannounced", "v1")
	var readers sync.WaitGroup
	for _, key := range append(keys, "unannounced") {
		readers.Go(func() {
			value, err := c.Get(t.Context(), key)
			assert.NoError(t, err)
			assert.Equal(t, "v1", value)
		})
	}
	readers.Wait()
	assert.Zero(t, excess.Load())
	assert.True(t, c.Stats().TierDown)
	proxy.Heal()
	require.Eventually(t, func() bool { return !c.Stats().TierDown }, ages, tick)
}

func TestStartWhileRedisIsDown(t *testing.T) {
	for name, fail := range map[string]func(*redistest.Proxy){
		"cut": (*redistest.Proxy).Cut, "frozen": (*redistest.Proxy).Freeze,
	} {
		t.Run(name, func(t *testing.T) {
			addr, db := redistest.NewAddr(t), newOrigin("secret")
			proxy := redistest.NewProxy(t, addr)
			fail(proxy)
			o := optionsFor(t, proxy.Addr)
			o.Timeout = 0
			var logged bytes.Buffer
			c := db.open(t, o, func(o *cacheOptions) { o.Logger = slog.New(slog.NewTextHandler(&logged, nil)) })
			assert.Equal(t, "v1", mustGet(t, c, "secret"))
			require.ErrorContains(t, c.Ready(t.Context()), "Redis is unreachable")

			db.set("secret", "v2")
			require.NoError(t, newTier(t, optionsFor(t, addr)).Invalidate(t.Context(), "secret"))
			proxy.Heal()
			assert.Equal(t, "v2", mustGet(t, ready(t, c), "secret"))
			require.NoError(t, c.Close())
			assert.Contains(t, logged.String(), "Redis is unavailable")
			assert.Contains(t, logged.String(), "Redis is back")
			assert.NotContains(t, logged.String(), "secret")
		})
	}
}

func TestAsksDoNotPileUpBehindASlowServer(t *testing.T) {
	o := optionsFor(t, redistest.NewAddr(t))
	o.Timeout = 200 * time.Millisecond
	hook := tapInto(o.Client)
	a := attach(t, o).caughtUp()
	var sent atomic.Int64
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		if !onLog(cmds) {
			sent.Add(int64(cmds[0].Args()[2].(int)))
			time.Sleep(o.Timeout / 2)
		}
		return send()
	})
	var burst []*request
	for _, key := range numbered(20_000) {
		burst = append(burst, &request{Key: key})
	}
	a.startAll(burst)
	a.await(burst[len(burst)-1], tier.Bypass)
	assert.Less(t, sent.Load(), int64(len(burst)/2))
}

type stuckWriter chan struct{}

func (w stuckWriter) Write(line []byte) (int, error) {
	<-w
	return len(line), nil
}

func TestStuckLoggerHoldsNothingUp(t *testing.T) {
	addr, stuck := redistest.NewAddr(t), make(stuckWriter)
	defer close(stuck)
	o := optionsFor(t, addr)
	o.Timeout = time.Second
	hook := tapInto(o.Client)
	a := attach(t, o, func(h *tier.Host[string, string]) { h.Logger = slog.New(slog.NewTextHandler(stuck, nil)) })
	a.caughtUp()
	hook.cut()
	a.ask("k", tier.Bypass)
	require.NoError(t, join(t, addr).Write([]string{"k"}))
	hook.heal()
	assert.Equal(t, []string{"k"}, a.caughtUp().heard())
	require.NoError(t, a.Close())
	assert.ErrorIs(t, a.Write([]string{"k"}), levee.ErrClosed)
}
