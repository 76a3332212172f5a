package levee_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/tier"
)

type tierRequest = tier.Request[int, row]

// fakeTier is the least tier that shows the cache's side of the contract. Package redistier tests the real one.
// Its fields are set before the cache is opened.
type fakeTier struct {
	refusal error
	// shared rows have a second left to live. Other keys are leased.
	shared map[int]row
	// refuseFills acts as if a write elsewhere overtook every lease.
	refuseFills bool
	stats       tier.Stats
	// These run inside the method of their name, where a test can make things happen.
	onAcquire, onWrite func()
	onSync             func() error

	host     tier.Host[int, row]
	released atomic.Int32
}

func (f *fakeTier) Attach(host tier.Host[int, row]) (tier.Link[int, row], error) {
	f.host = host
	return f, f.refusal
}

func (f *fakeTier) Acquire(requests []*tierRequest) {
	for _, request := range requests {
		request.Outcome = tier.Leased
		if value, ok := f.shared[request.Key]; ok {
			request.Outcome = tier.Shared
			request.Record = tier.Record[row]{Value: value, Expires: time.Now().Add(time.Second)}
		}
	}
	go func() {
		if f.onAcquire != nil {
			f.onAcquire()
		}
		f.host.Answer(requests)
	}()
}

func (f *fakeTier) Fill(requests []*tierRequest) {
	for _, request := range requests {
		request.Refused = f.refuseFills
	}
}

func (f *fakeTier) Write([]int) error {
	if f.onWrite != nil {
		f.onWrite()
	}
	return nil
}

func (f *fakeTier) Sync(context.Context) error {
	if f.onSync != nil {
		return f.onSync()
	}
	return nil
}

func (f *fakeTier) Release(*tierRequest) { f.released.Add(1) }
func (f *fakeTier) Clear() error         { return nil }
func (f *fakeTier) Stats() tier.Stats    { return f.stats }
func (f *fakeTier) Close() error         { return nil }

func TestPromotionFromTheTierExtendsNoLife(t *testing.T) {
	type life struct {
		o    options
		want time.Duration
	}
	each(t, map[string]life{
		"the record's": {options{}, time.Second},
		"TTL":          {options{TTL: time.Millisecond}, time.Millisecond},
		"TTLFor":       {options{TTLFor: func(int, row) time.Duration { return time.Millisecond }}, time.Millisecond},
	}, func(t *testing.T, l life) {
		l.o.Tier = &fakeTier{shared: map[int]row{1: {1, 1}}}
		c, _ := single(t, l.o)
		get(t, c, 1)
		assert.Equal(t, 1, fresh(c, 1))
		advance(l.want)
		assert.Zero(t, fresh(c, 1))
	})
}

func TestTierReplyThatAWriteOvertookIsNotKept(t *testing.T) {
	each(t, writes, func(t *testing.T, w write) {
		reply := make(chan struct{})
		c, db := single(t, options{Tier: &fakeTier{shared: map[int]row{1: {1, 1}}, onAcquire: func() { <-reply }}})
		earlier := startGet(t.Context(), c, 1)
		w.commit(t, c, db, 1, 2)
		close(reply)
		assert.Equal(t, row{1, 1}, earlier.succeeds(t))
		kept, _ := c.Peek(1)
		assert.NotEqual(t, row{1, 1}, kept)
	})
}

func TestResultThatTheTierRefusesAnswersAndIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := batched(t, options{Tier: &fakeTier{refuseFills: true}})
		assert.Len(t, getMany(t, c, span(-2, 2)), 2)
		assert.Zero(t, c.Len()+c.Stats().NegativeEntries)
	})
}

func TestLeaseOfAFailedOrUnwantedLoadIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reply := make(chan struct{})
		shared := &fakeTier{onAcquire: func() { <-reply }}
		c, db := single(t, options{Tier: shared})
		ctx, leave := leaving(t)
		startGet(ctx, c, 1)
		leave()
		close(reply)
		assert.Zero(t, db.count())
		db.failWith(errDown)
		require.Error(t, getErr(t, c, 2))
		synctest.Wait()
		assert.EqualValues(t, 2, shared.released.Load())
	})
}

func TestSetIsNotStoredIfANoticeArrivesWhileItTellsTheTier(t *testing.T) {
	each(t, map[string]func(tier.Host[int, row]){
		"Changed": func(host tier.Host[int, row]) { host.Changed([]int{1}) },
		"Reset":   func(host tier.Host[int, row]) { host.Reset() },
	}, func(t *testing.T, notice func(tier.Host[int, row])) {
		shared := &fakeTier{}
		shared.onWrite = once(func() { notice(shared.host) })
		c, _ := single(t, options{Tier: shared})
		for want := range 2 {
			require.NoError(t, c.Set(t.Context(), 1, row{1, 2}))
			assert.Equal(t, want, fresh(c, 1))
		}
	})
}

// behindNotices returns a cache that knows key -1 as absent and whose gate does not know key -2. Once the returned
// function is called, the tier's Sync is the given one.
func behindNotices(t *testing.T) (*cache, *origin, func(func(tier.Host[int, row]) error)) {
	var later atomic.Pointer[func(tier.Host[int, row]) error]
	shared := &fakeTier{}
	shared.onSync = func() error {
		if fn := later.Load(); fn != nil {
			return (*fn)(shared.host)
		}
		return nil
	}
	c, db := single(t, options{Tier: shared, Gate: levee.Bitmap(scanOf(-1, -3), noRechecks)})
	require.NoError(t, c.Ready(t.Context()))
	assert.Empty(t, getMany(t, c, []int{-1, -2}))
	require.Equal(t, 1, db.count())
	return c, db, func(fn func(tier.Host[int, row]) error) { later.Store(&fn) }
}

func TestNotFoundIsNotAnsweredFromOlderKnowledge(t *testing.T) {
	each(t, map[string]func(host tier.Host[int, row], key int) error{
		"late notice": func(host tier.Host[int, row], key int) error { host.Changed([]int{key}); return nil },
		"tier down":   func(tier.Host[int, row], int) error { return errDown },
	}, func(t *testing.T, catchUp func(tier.Host[int, row], int) error) {
		for _, key := range []int{-1, -2, -3} { // a negative entry, the gate, a load that began before the insert
			c, db, onSync := behindNotices(t)
			db.hold()
			startGet(t.Context(), c, -3)
			db.write(key, 1)
			onSync(func(host tier.Host[int, row]) error { return catchUp(host, key) })
			later := start(func() (map[int]row, error) { return c.GetMany(t.Context(), []int{key}) })
			db.release()
			assert.Equal(t, map[int]row{key: {key, 1}}, later.succeeds(t))
		}
	})
}
