package levee_test

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var errDown = errors.New("the origin is down")

// call is one call of a loader.
type call struct {
	keys []int
	at   time.Time
}

// origin is a table in which every key from zero up has a row at version 1, until the test says otherwise.
// A call reads its rows first, then takes its time.
type origin struct {
	testEnd <-chan struct{}

	mu            sync.Mutex
	versions      map[int]int // zero: deleted
	calls         []call
	running, peak int
	delay         time.Duration
	hook          func(ctx context.Context, keys []int) error
	holding       bool
	held          []chan struct{}
}

func newOrigin(t *testing.T) *origin {
	return &origin{testEnd: t.Context().Done(), versions: map[int]int{}}
}

func (o *origin) load(ctx context.Context, key int) (row, error) {
	rows, err := o.loadMany(ctx, []int{key})
	r, found := rows[key]
	if err == nil && !found {
		err = sql.ErrNoRows
	}
	return r, err
}

func (o *origin) loadMany(ctx context.Context, keys []int) (map[int]row, error) {
	o.mu.Lock()
	o.calls = append(o.calls, call{slices.Clone(keys), time.Now()})
	o.running++
	o.peak = max(o.peak, o.running)
	rows := make(map[int]row, len(keys))
	for _, key := range keys {
		if version, written := o.versions[key]; version > 0 || !written && key >= 0 {
			rows[key] = row{key, max(version, 1)}
		}
	}
	delay, hook, turn := o.delay, o.hook, make(chan struct{})
	if o.holding {
		o.held = append(o.held, turn)
	} else {
		close(turn)
	}
	o.mu.Unlock()
	defer o.with(func() { o.running-- })

	// A held call ignores its context, as a hung driver would.
	select {
	case <-turn:
	case <-o.testEnd:
	}
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-o.testEnd:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if hook != nil {
		if err := hook(ctx, keys); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (o *origin) with(fn func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	fn()
}

// write inserts or updates a row, or with version zero deletes it.
func (o *origin) write(key, version int) { o.with(func() { o.versions[key] = version }) }

func (o *origin) takes(d time.Duration) { o.with(func() { o.delay = d }) }

// onCall sets what each later call does last.
func (o *origin) onCall(hook func(ctx context.Context, keys []int) error) {
	o.with(func() { o.hook = hook })
}

// failWith makes later calls return err, or with nil succeed.
func (o *origin) failWith(err error) { o.onCall(func(context.Context, []int) error { return err }) }

// poison fails every call that has one of these keys.
func (o *origin) poison(bad ...int) {
	o.onCall(func(_ context.Context, keys []int) error {
		if slices.ContainsFunc(keys, func(key int) bool { return slices.Contains(bad, key) }) {
			return errDown
		}
		return nil
	})
}

// hold makes later calls block until they are released.
func (o *origin) hold() { o.with(func() { o.holding = true }) }

// pass lets later calls through, and leaves the held ones held.
func (o *origin) pass() { o.with(func() { o.holding = false }) }

// releaseOne lets the oldest held call return.
func (o *origin) releaseOne() {
	synctest.Wait()
	o.with(func() {
		close(o.held[0])
		o.held = o.held[1:]
	})
	synctest.Wait()
}

// release lets every call return, now and later.
func (o *origin) release() {
	synctest.Wait()
	o.with(func() {
		for _, turn := range o.held {
			close(turn)
		}
		o.held, o.holding = nil, false
	})
	synctest.Wait()
}

// log returns the calls that have begun, once all that can begin have.
func (o *origin) log() (calls []call) {
	synctest.Wait()
	o.with(func() { calls = slices.Clone(o.calls) })
	return calls
}

func (o *origin) count() int { return len(o.log()) }

// asked returns the keys of all calls, in order.
func (o *origin) asked() (keys []int) {
	for _, c := range o.log() {
		keys = append(keys, c.keys...)
	}
	return keys
}

func (o *origin) mostAtOnce() (peak int) {
	synctest.Wait()
	o.with(func() { peak = o.peak })
	return peak
}
