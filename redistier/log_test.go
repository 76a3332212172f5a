package redistier_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
	"github.com/levee/levee/redistier"
)

func numbered(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	return keys
}

func TestOnlyOthersHearOfAWrite(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, b := join(t, addr), join(t, addr)
	keys := append(numbered(1000), "", "}", "{}", "\x00\xff\r\n")
	require.NoError(t, a.Write(keys))
	assert.Equal(t, keys, b.caughtUp().heard())
	require.NoError(t, a.Clear())
	assert.EqualValues(t, 1, b.caughtUp().resets.Load())
	assert.Empty(t, a.caughtUp().heard())
	assert.Zero(t, a.resets.Load())
}

func TestNoticesArriveUnasked(t *testing.T) {
	redistier.WithoutPolling(t)
	addr := redistest.NewAddr(t)
	a, b := join(t, addr), join(t, addr)
	for i, key := range numbered(5) {
		require.NoError(t, a.Write([]string{key}))
		require.Eventually(t, func() bool { return len(b.heard()) == i+1 }, ages, tick)
	}
}

func TestMissedNoticesAreReadLater(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := join(t, addr), attach(t, o).caughtUp()
	hook.cut()
	keys := numbered(150) // more than two pages
	for _, key := range keys {
		require.NoError(t, a.Write([]string{key}))
	}
	require.Error(t, b.Sync(t.Context()))
	hook.heal()
	assert.Equal(t, keys, b.caughtUp().heard())
	assert.Zero(t, b.resets.Load())
}

func TestDamagedLogResets(t *testing.T) {
	ctx := context.Background()
	last := func(c *redis.Client) redis.XMessage { return c.XRevRangeN(ctx, logName, "+", "-", 1).Val()[0] }
	for name, c := range map[string]struct {
		damage func(*redis.Client, *peer) error
		record tier.Outcome // of a key that was shared before
	}{
		"flushed":    {func(c *redis.Client, _ *peer) error { return c.FlushAll(ctx).Err() }, tier.Leased},
		"evicted":    {func(c *redis.Client, _ *peer) error { return c.Del(ctx, logName).Err() }, tier.Leased},
		"wrong type": {func(c *redis.Client, _ *peer) error { return c.Set(ctx, logName, "x", 0).Err() }, tier.Leased},
		"rolled back": {func(c *redis.Client, _ *peer) error {
			return c.XDel(ctx, logName, last(c).ID).Err()
		}, tier.Leased},
		"rolled back past a Clear": {func(c *redis.Client, _ *peer) error {
			return c.XDel(ctx, logName, last(c).ID).Err()
		}, tier.Leased},
		"evicted and written": {func(c *redis.Client, a *peer) error {
			c.Del(ctx, logName)
			return a.Write([]string{"other"})
		}, tier.Leased},
		"id used again": {func(c *redis.Client, _ *peer) error {
			m := last(c)
			// In one step, or the other process's follower could start a new log in between.
			_, err := c.TxPipelined(ctx, func(tx redis.Pipeliner) error {
				tx.Del(ctx, logName)
				return tx.Do(ctx, "XADD", logName, m.ID, "n", "1700000000000000abcdef01").Err()
			})
			return err
		}, tier.Leased},
		"trimmed": {func(c *redis.Client, a *peer) error {
			_ = a.Write([]string{"other"})
			return c.XTrimMaxLen(ctx, logName, 1).Err()
		}, tier.Shared},
		"garbage notice": {func(c *redis.Client, _ *peer) error {
			return c.Do(ctx, "XADD", logName, "*", "n", "garbage").Err()
		}, tier.Shared},
	} {
		t.Run(name, func(t *testing.T) {
			addr := redistest.NewAddr(t)
			o := optionsFor(t, addr)
			hook := tapInto(o.Client)
			a, b := join(t, addr), attach(t, o).caughtUp()
			a.put("k", "v")
			require.NoError(t, a.Write([]string{"seen"}))
			if name == "rolled back past a Clear" {
				require.NoError(t, a.Clear())
			}
			before := b.caughtUp().resets.Load()
			hook.cut()
			require.Error(t, b.Sync(ctx))
			require.NoError(t, c.damage(dial(t, addr), a))
			hook.heal()
			assert.Greater(t, b.caughtUp().resets.Load(), before)
			b.ask("k", c.record)
		})
	}
}

func TestStartResetsOnlyACacheThatWentAhead(t *testing.T) {
	for name, use := range map[string]func(*peer){
		"read":  func(p *peer) { <-p.start(&request{Key: "k"}).Owner.(chan struct{}) },
		"set":   func(p *peer) { _ = p.Write([]string{"k"}) },
		"sleep": func(p *peer) { assert.Eventually(p.t, func() bool { return p.Stats().Down }, ages, tick) },
	} {
		t.Run(name, func(t *testing.T) {
			addr := redistest.NewAddr(t)
			o := optionsFor(t, addr)
			hook := tapInto(o.Client)
			hook.cut()
			late := attach(t, o)
			use(late)
			hook.heal()
			require.Eventually(t, func() bool { return !late.Stats().Down }, ages, tick)
			assert.Equal(t, name != "sleep", late.caughtUp().resets.Load() == 1)
			if name != "sleep" {
				require.Eventually(t, func() bool { return late.Stats().Deferred == 0 }, ages, tick)
				normal := attach(t, optionsFor(t, addr))
				use(normal)
				assert.Zero(t, normal.caughtUp().resets.Load())
			}
		})
	}
}

func TestSyncsShareOneCall(t *testing.T) {
	o := optionsFor(t, redistest.NewAddr(t))
	var inFlight, overlaps atomic.Int64
	tapInto(o.Client).set(func(_ []redis.Cmder, send func() error) error {
		if inFlight.Add(1) > 1 {
			overlaps.Add(1)
		}
		defer inFlight.Add(-1)
		return send()
	})
	a := attach(t, o)
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			for range 10 {
				assert.NoError(t, a.Sync(t.Context()))
			}
		})
	}
	callers.Wait()
	assert.Zero(t, overlaps.Load())
}

// unaware returns a peer that reads no notices until it has asked for an entry.
func unaware(t *testing.T, addr string, lag time.Duration) *peer {
	o := optionsFor(t, addr)
	o.MaxReplicaLag = time.Hour
	hook := tapInto(o.Client)
	p := attach(t, o, func(h *tier.Host[string, string]) { h.ReplicaLag = lag }).caughtUp()
	asked := make(chan struct{})
	open := sync.OnceFunc(func() { close(asked) })
	t.Cleanup(open)
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		if onLog(cmds) {
			<-asked
			return send()
		}
		err := send()
		if err == nil {
			open()
		}
		return err
	})
	return p
}

func TestSharedNotFoundDoesNotOutliveAClear(t *testing.T) {
	addr := redistest.NewAddr(t)
	a := join(t, addr)
	held := a.ask("k", tier.Leased)
	held.Record = tier.Record[string]{Absent: true, Expires: time.Now().Add(time.Hour)}
	a.Fill([]*request{held})
	b := unaware(t, addr, 0)
	require.NoError(t, a.Clear())
	b.ask("k", tier.Leased)
}

func TestLagComesFromRedis(t *testing.T) {
	const lag = time.Hour
	for _, name := range []string{"Invalidate", "Clear"} {
		t.Run(name, func(t *testing.T) {
			addr := redistest.NewAddr(t)
			o := optionsFor(t, addr)
			o.MaxReplicaLag = lag
			job, b := newTier(t, o), unaware(t, addr, lag)
			time.Sleep(50 * time.Millisecond) // the log's own beginning counts as a write
			before := time.Now()
			if name == "Clear" {
				require.NoError(t, job.Clear(t.Context()))
			} else {
				require.NoError(t, job.Invalidate(t.Context(), "k"))
			}
			until := b.ask("k", tier.Leased).LagUntil
			assert.WithinRange(t, until, before.Add(lag), time.Now().Add(lag))
		})
	}
}

func TestLagEnds(t *testing.T) {
	b := attach(t, optionsFor(t, redistest.NewAddr(t)), func(h *tier.Host[string, string]) { h.ReplicaLag = tick })
	require.NoError(t, b.Write([]string{"k"}))
	require.Eventually(t, func() bool {
		held := b.ask("k", tier.Leased)
		b.Release(held)
		return held.LagUntil.IsZero()
	}, ages, tick)
}

func TestPollingStandsInForTheBell(t *testing.T) {
	node := redistest.NewNode(t)
	require.NoError(t, node.Do("ACL", "SETUSER", "default", "-subscribe", "-publish").Err())
	a, b := join(t, node.Addr), join(t, node.Addr)
	held := a.ask("k", tier.Leased)
	waiting := b.start(&request{Key: "k"})
	awaitWaiter(t, dial(t, node.Addr))
	assert.True(t, a.fill(held, "v"))
	b.await(waiting, tier.Shared)
	require.NoError(t, a.Write([]string{"k"}))
	require.Eventually(t, func() bool { return len(b.heard()) == 1 }, ages, tick)
}

func TestSubscriptionReturnsAfterACut(t *testing.T) {
	addr := redistest.NewAddr(t)
	proxy, admin := redistest.NewProxy(t, addr), dial(t, addr)
	join(t, proxy.Addr)
	awaitListeners(t, admin, 1)
	proxy.Cut()
	awaitListeners(t, admin, 0)
	proxy.Heal()
	awaitListeners(t, admin, 1)
}
