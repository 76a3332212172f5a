package redistier_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
)

// refusal is an error reply, which leaves the server alive in the tier's eyes.
type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) RedisError()     {}

// writesKeys reports whether a call erases entries: no other has just one argument after its keys.
func writesKeys(cmds []redis.Cmder) bool {
	args := cmds[0].Args()
	return len(args) == 3+args[2].(int)+1
}

func (p *peer) replayed() {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.Stats().Deferred == 0 }, ages, tick)
}

// noticeTierGoroutines returns a check that the tier has left no goroutine that was not there before.
func noticeTierGoroutines(t *testing.T) func() {
	before := goleak.IgnoreCurrent()
	return func() {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			if err := goleak.Find(before); err != nil {
				assert.NotContains(c, err.Error(), "levee/redistier.")
			}
		}, ages, tick)
	}
}

func TestDeferredKeyBypassesTheTierUntilReplayed(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := attach(t, o), join(t, addr)
	a.put("k", "old")
	a.put("other", "v")
	overtaken := a.ask("loading", tier.Leased)
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		if writesKeys(cmds) {
			return refusal("ERR unknown command 'evalsha', with args beginning with: 'secret'")
		}
		return send()
	})
	err := a.Write([]string{"k", "loading"})
	require.ErrorIs(t, err, tier.ErrDeferred)
	assert.NotContains(t, err.Error(), "secret")
	assert.Equal(t, 2, a.Stats().Deferred)
	a.ask("k", tier.Bypass)
	a.ask("other", tier.Shared)
	a.fill(overtaken, "old")
	b.ask("loading", tier.Leased)

	hook.heal()
	a.replayed()
	a.ask("k", tier.Leased)
	assert.ElementsMatch(t, []string{"k", "loading"}, b.caughtUp().heard())
}

func TestWriteDeferredDuringAReplayIsReplayedToo(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := attach(t, o).caughtUp(), join(t, addr)
	require.NoError(t, a.Write([]string{"loads the scripts"}))
	steps := make(chan func(send func() error) error)
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		if writesKeys(cmds) {
			return (<-steps)(send)
		}
		return send()
	})
	deferWrite := func() {
		go func() { steps <- func(func() error) error { return refusal("ERR no") } }()
		require.ErrorIs(t, a.Write([]string{"k"}), tier.ErrDeferred)
	}
	deferWrite()
	erased, proceed := make(chan struct{}), make(chan struct{})
	steps <- func(send func() error) error {
		err := send()
		close(erased)
		<-proceed
		return err
	}
	<-erased
	b.put("k", "between the writes")
	deferWrite()
	hook.heal()
	close(proceed)
	a.replayed()
	b.ask("k", tier.Leased)
}

func TestTooManyDeferredWritesBecomeOneClear(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := attach(t, o), join(t, addr)
	a.put("7", "old")
	hook.cut()
	require.ErrorIs(t, a.Write(numbered(10_000)), tier.ErrDeferred)
	assert.Equal(t, 10_000, a.Stats().Deferred)
	require.ErrorIs(t, a.Write([]string{"one more"}), tier.ErrDeferred)
	assert.Equal(t, 1, a.Stats().Deferred)
	hook.heal()
	a.replayed()
	a.ask("7", tier.Leased)
	assert.Positive(t, b.caughtUp().resets.Load())
}

func TestCloseReplaysOrSaysWhatIsLost(t *testing.T) {
	for _, reachable := range []bool{true, false} {
		addr := redistest.NewAddr(t)
		b, o := join(t, addr), optionsFor(t, addr)
		hook := tapInto(o.Client)
		a := attach(t, o).caughtUp()
		hook.cut()
		require.ErrorIs(t, a.Write([]string{"k"}), tier.ErrDeferred)
		if !reachable {
			assert.ErrorContains(t, a.Close(), "1 deferred writes were not replayed")
			continue
		}
		hook.heal()
		require.NoError(t, a.Close())
		assert.Equal(t, []string{"k"}, b.caughtUp().heard())
	}
}

func TestJobReplaysAndLeavesNoGoroutine(t *testing.T) {
	addr := redistest.NewAddr(t)
	b, o := join(t, addr), optionsFor(t, addr)
	hook := tapInto(o.Client)
	idle := noticeTierGoroutines(t)
	job := newTier(t, o)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, job.Invalidate(ended, "a"))
	idle()

	hook.cut()
	require.ErrorIs(t, job.Invalidate(ended, "b"), tier.ErrDeferred)
	hook.heal()
	idle()
	assert.Equal(t, []string{"a", "b"}, b.caughtUp().heard())

	require.NoError(t, o.Client.Close())
	require.ErrorIs(t, job.Clear(ended), tier.ErrDeferred)
	idle()
}

func TestCloseUnderLoadLeavesNoGoroutine(t *testing.T) {
	addr := redistest.NewAddr(t)
	idle := noticeTierGoroutines(t)
	for range 10 {
		a := join(t, addr)
		var users sync.WaitGroup
		for _, key := range numbered(20) {
			a.start(&request{Key: key[:1]})
			users.Go(func() { _ = a.Write([]string{key}) })
			users.Go(func() { _ = a.Sync(t.Context()) })
		}
		users.Go(func() { _ = a.Clear() })
		users.Go(func() { assert.NoError(t, a.Close()) })
		users.Go(func() { assert.NoError(t, a.Close()) })
		users.Wait()
		require.Error(t, a.Write([]string{"k"}))
		require.Error(t, a.Sync(t.Context()))
	}
	idle()
}

func TestTimeoutHoldsWhateverTheClient(t *testing.T) {
	proxy := redistest.NewProxy(t, redistest.NewAddr(t))
	o := optionsFor(t, proxy.Addr)
	client := redis.NewClient(&redis.Options{Addr: proxy.Addr, ReadTimeout: -1})
	t.Cleanup(func() { _ = client.Close() })
	o.Client, o.Timeout = client, 0
	a := attach(t, o).caughtUp()

	proxy.Freeze()
	a.ask("k", tier.Bypass)
	require.ErrorIs(t, a.Write([]string{"k"}), tier.ErrDeferred)
	require.Error(t, a.Sync(t.Context()))
	stats := a.Stats()
	assert.True(t, stats.Down)
	assert.Positive(t, stats.Errors)
	assert.Greater(t, stats.Lag, 50*time.Millisecond)

	proxy.Heal()
	a.caughtUp().replayed()
	proxy.Freeze()
	require.NoError(t, a.Close())
}

func TestDeadServerIsAskedNothingButProbes(t *testing.T) {
	o := optionsFor(t, redistest.NewAddr(t))
	hook := tapInto(o.Client)
	a := attach(t, o).caughtUp()
	hook.cut()
	require.Eventually(t, func() bool { return a.Stats().Down }, ages, tick)
	hook.set(func(cmds []redis.Cmder, _ func() error) error {
		assert.True(t, onLog(cmds))
		return errTapped
	})
	for _, key := range numbered(100) {
		a.ask(key, tier.Bypass)
	}
}

func TestFullServerStillServesAndInvalidates(t *testing.T) {
	node := redistest.NewNode(t, "maxmemory-policy noeviction")
	a, b := join(t, node.Addr), join(t, node.Addr)
	a.put("kept", "v")
	a.put("written", "old")
	loading := []*request{a.ask("x", tier.Leased), a.ask("y", tier.Leased)}
	require.NoError(t, node.Do("CONFIG", "SET", "maxmemory", "1").Err())

	for _, r := range loading {
		r.Record = tier.Record[string]{Value: strings.Repeat("v", 1000), Expires: time.Now().Add(time.Hour)}
	}
	a.Fill(loading)
	require.NoError(t, a.Write([]string{"written"}))
	assert.Equal(t, []string{"written"}, b.caughtUp().heard())
	b.ask("kept", tier.Shared)
	for _, key := range []string{"written", "x", "y"} {
		b.ask(key, tier.Bypass)
	}
	require.NoError(t, a.Clear())
	assert.False(t, b.caughtUp().Stats().Down)
}

func TestClusterBehindOneAddress(t *testing.T) {
	node := redistest.NewNode(t, "cluster-enabled yes")
	require.NoError(t, node.Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383).Err())
	a, b := join(t, node.Addr), join(t, node.Addr)
	require.NoError(t, a.Write(numbered(10)))
	assert.Equal(t, numbered(10), b.caughtUp().heard())
}

func TestFirstCallMayTakeLongerToConnect(t *testing.T) {
	addr := redistest.NewAddr(t)
	slowAtFirst := func() tierOptions {
		o := optionsFor(t, addr)
		o.Timeout = 500 * time.Millisecond
		hook := tapInto(o.Client)
		hook.set(func(_ []redis.Cmder, send func() error) error {
			hook.heal()
			time.Sleep(2 * o.Timeout)
			return send()
		})
		return o
	}
	a := attach(t, slowAtFirst())
	require.NoError(t, newTier(t, slowAtFirst()).Invalidate(t.Context(), "k"))
	assert.Zero(t, a.caughtUp().Stats().Errors)
}
