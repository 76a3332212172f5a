package redistier_test

import (
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
	"github.com/levee/levee/redistier"
)

func TestRecordCrossesWholeAndNeverLivesLonger(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, b := join(t, addr), join(t, addr)
	for key, record := range map[string]tier.Record[string]{
		"value":  {Value: "v", Expires: time.Now().Add(time.Hour), Lead: time.Minute},
		"empty":  {Expires: time.Now().Add(time.Hour), Strict: true},
		"absent": {Absent: true, Expires: time.Now().Add(time.Hour)},
		"never":  {Value: "v", Expires: time.Now().Add(1<<63 - 1)},
	} {
		held := a.ask(key, tier.Leased)
		held.Record = record
		a.Fill([]*request{held})
		got := b.ask(key, tier.Shared).Record
		assert.False(t, got.Expires.After(record.Expires), key)
		assert.Greater(t, time.Until(got.Expires), 59*time.Minute, key)
		got.Expires = record.Expires
		assert.Equal(t, record, got)
	}
}

func TestWaiterIsWokenHoweverTheLeaseEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(holder, waiter *peer, held *request)
		want tier.Outcome
	}{
		"fill":      {func(a, _ *peer, r *request) { a.fill(r, "v") }, tier.Shared},
		"release":   {func(a, _ *peer, r *request) { a.Release(r) }, tier.Leased},
		"close":     {func(a, _ *peer, _ *request) { _ = a.Close() }, tier.Leased},
		"write":     {func(a, _ *peer, _ *request) { _ = a.Write([]string{"k"}) }, tier.Leased},
		"own write": {func(_, b *peer, _ *request) { _ = b.Write([]string{"k"}) }, tier.Leased},
		"clear":     {func(a, _ *peer, _ *request) { _ = a.Clear() }, tier.Leased},
		"own clear": {func(_, b *peer, _ *request) { _ = b.Clear() }, tier.Leased},
	} {
		t.Run(name, func(t *testing.T) {
			redistier.WithoutPolling(t)
			addr := redistest.NewAddr(t)
			a, b, admin := join(t, addr), join(t, addr), dial(t, addr)
			awaitListeners(t, admin, 2)
			held := a.ask("k", tier.Leased)
			waiting := b.start(&request{Key: "k"})
			awaitWaiter(t, admin)
			c.end(a, b, held)
			b.await(waiting, c.want)
		})
	}
}

func TestPatienceEndsAWait(t *testing.T) {
	addr := redistest.NewAddr(t)
	join(t, addr).ask("k", tier.Leased)
	b := attach(t, optionsFor(t, addr), func(h *tier.Host[string, string]) { h.Patience = 30 * time.Millisecond })
	b.ask("k", tier.Bypass)
}

func TestLeaseIsRenewed(t *testing.T) {
	addr := redistest.NewAddr(t)
	o, admin := optionsFor(t, addr), dial(t, addr)
	o.Lease = 30 * time.Millisecond
	a := attach(t, o)
	held := a.ask("k", tier.Leased)
	awaitRenewal(t, admin)
	assert.True(t, a.fill(held, "v"))
}

func TestLeaseIsRenewedBesideLargeRecordsAndSparesThem(t *testing.T) {
	addr := redistest.NewAddr(t)
	older, admin, large := join(t, addr), dial(t, addr), strings.Repeat("r:1:", 50_000)
	older.put("k", large)
	o := optionsFor(t, addr)
	o.Version, o.Lease = "newer", 300*time.Millisecond
	newer := attach(t, o).caughtUp()
	held := newer.ask("k", tier.Leased)
	awaitRenewal(t, admin)
	require.True(t, newer.fill(held, "v"))
	assert.Equal(t, "v", newer.ask("k", tier.Shared).Record.Value)
	assert.Equal(t, large, older.ask("k", tier.Shared).Record.Value)
}

func TestSilentHolderLosesItsLease(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	o.Lease = 50 * time.Millisecond
	hook := tapInto(o.Client)
	a, b := attach(t, o), join(t, addr)
	held := a.ask("k", tier.Leased)
	hook.cut()
	taken := b.ask("k", tier.Leased)
	hook.heal()
	assert.False(t, a.caughtUp().fill(held, "old"))
	assert.True(t, b.fill(taken, "new"))
	assert.Equal(t, "new", a.ask("k", tier.Shared).Record.Value)
}

func TestLeaseBelongsToOneLoad(t *testing.T) {
	a := join(t, redistest.NewAddr(t))
	overtaken := a.ask("k", tier.Leased)
	require.NoError(t, a.Write([]string{"k"}))
	current := a.ask("k", tier.Leased)
	assert.False(t, a.fill(overtaken, "old"))
	assert.True(t, a.fill(current, "new"))
}

func TestRefreshPassesOverOnlyADueRecord(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, b := join(t, addr), join(t, addr)
	held := a.ask("k", tier.Leased)
	held.Record = tier.Record[string]{Value: "due", Expires: time.Now().Add(time.Hour), Lead: 2 * time.Hour}
	a.Fill([]*request{held})

	refresh := a.await(a.start(&request{Key: "k", Refresh: true}), tier.Leased)
	assert.Equal(t, "due", b.ask("k", tier.Shared).Record.Value, "a miss does not wait for a refresh")
	a.fill(refresh, "fresh")
	assert.Equal(t, "fresh", b.await(b.start(&request{Key: "k", Refresh: true}), tier.Shared).Record.Value)
}

func TestCallsAreSafeToRepeat(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	tapInto(o.Client).set(func(_ []redis.Cmder, send func() error) error {
		_ = send()
		return send()
	})
	a, b := attach(t, o), join(t, addr)
	for _, write := range []func() error{func() error { return a.Write([]string{"k"}) }, a.Clear} {
		a.put("k", "v")
		b.caughtUp().ask("k", tier.Shared)
		require.NoError(t, write())
	}
	b.caughtUp().ask("k", tier.Leased)
	assert.Zero(t, a.resets.Load())
}

func TestLateCallsUndoNoWrite(t *testing.T) {
	addr := redistest.NewAddr(t)
	o, admin := optionsFor(t, addr), dial(t, addr)
	taken := tapInto(o.Client).record(func(cmds []redis.Cmder) bool { return !onLog(cmds) })
	a, b := attach(t, o), join(t, addr)
	arriveAgain := func(calls [][]any) {
		require.NotEmpty(t, calls)
		for _, args := range calls {
			require.NoError(t, admin.Do(t.Context(), args...).Err())
		}
	}

	held := a.ask("acquire", tier.Leased)
	require.NoError(t, b.Write([]string{"acquire"}))
	arriveAgain(taken())
	assert.False(t, a.fill(held, "old"), "the late acquire took a lease with the same token")

	taken()
	a.put("fill", "old")
	require.NoError(t, b.Write([]string{"fill"}))
	arriveAgain(taken())
	_, record := fieldOf(t, admin, "fill", "r")
	assert.Empty(t, record)
}

func TestLeaseOfAFailedAcquireIsEnded(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := attach(t, o), join(t, addr)
	a.put("loads the scripts", "")
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		err := send()
		if onLog(cmds) {
			return err
		}
		hook.heal()
		return errTapped
	})
	a.ask("k", tier.Bypass)
	b.ask("k", tier.Leased)
}

func TestProcessBehindAClearTakesNoNewerLease(t *testing.T) {
	addr := redistest.NewAddr(t)
	o, admin := optionsFor(t, addr), dial(t, addr)
	hook := tapInto(o.Client)
	a, b := join(t, addr), attach(t, o).caughtUp()
	asked := make(chan struct{})
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		if onLog(cmds) {
			<-asked
			return send()
		}
		defer close(asked)
		defer hook.heal()
		return send()
	})
	require.NoError(t, a.Clear())
	held := a.ask("k", tier.Leased)
	waiting := b.start(&request{Key: "k"})
	awaitWaiter(t, admin)
	assert.True(t, a.fill(held, "v"))
	b.await(waiting, tier.Shared)
}

func TestLargeValuesAndKeysStayLocal(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	o.Codec = rawText{}
	a, b := attach(t, o), join(t, addr)
	a.put("fits", strings.Repeat("x", 1<<20))
	a.ask("fits", tier.Shared)
	a.put("large", strings.Repeat("x", 1<<20+1))
	a.ask("large", tier.Leased)
	assert.EqualValues(t, 1, a.Stats().Oversized)

	longest := strings.Repeat("k", 16<<10)
	a.put(longest, "v")
	require.NoError(t, a.Write([]string{longest}))
	assert.Equal(t, []string{longest}, b.caughtUp().heard())
	a.ask(longest+"k", tier.Bypass)
	require.NoError(t, a.Write([]string{longest + "k"}))
	assert.EqualValues(t, 1, b.caughtUp().resets.Load(), "others may hold the key in memory")
}

func TestLargeValuesComeInSeveralReplies(t *testing.T) {
	o := optionsFor(t, redistest.NewAddr(t))
	hook := tapInto(o.Client)
	a, large := attach(t, o), strings.Repeat("x", 600<<10)
	var batch []*request
	for _, key := range numbered(8) {
		a.put(key, large)
		batch = append(batch, &request{Key: key})
	}
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		err := send()
		texts, _ := cmds[0].(*redis.Cmd).StringSlice()
		assert.Less(t, len(strings.Join(texts, "")), 2<<20)
		return err
	})
	a.startAll(batch)
	for _, r := range batch {
		assert.Len(t, a.await(r, tier.Shared).Record.Value, len(large))
	}
}

func TestLargeRecordsOfAnotherShapeKeepCallsSmall(t *testing.T) {
	addr, keys := redistest.NewAddr(t), numbered(60)
	older := join(t, addr)
	for _, key := range keys {
		older.put(key, strings.Repeat("x", 100<<10))
	}
	o := optionsFor(t, addr)
	o.Version = "newer"
	hook := tapInto(o.Client)
	newer := attach(t, o).caughtUp()
	batch := make([]*request, len(keys))
	for range 2 { // to lease and fill, and then to read
		for i, key := range keys {
			batch[i] = &request{Key: key}
		}
		newer.startAll(batch)
		for _, r := range batch {
			<-r.Owner.(chan struct{})
			r.Record.Expires = time.Now().Add(time.Hour)
		}
		newer.Fill(batch)
	}
	assert.Equal(t, tier.Shared, batch[len(batch)-1].Outcome)
	assert.LessOrEqual(t, hook.mostKeys.Load(), int64(11), "about a megabyte")
}

func TestWaiterSitsOutOnlyTwoHolders(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, b, admin := join(t, addr), join(t, addr), dial(t, addr)
	a.ask("k", tier.Leased)
	waiting := b.start(&request{Key: "k"})
	for _, token := range []string{"a", "b"} {
		awaitWaiter(t, admin)
		name, lease := fieldOf(t, admin, "k", "l")
		next := lease[:38] + strings.Repeat(token, 24) + lease[62:78] + "-" // another process was quicker
		require.NoError(t, setFields(admin, "k", name, next))
	}
	b.await(waiting, tier.Bypass)
}
