package levee_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// Every test here runs in a synctest bubble, where a sleep moves the clock and orders nothing: Wait does that.

type (
	cache   = levee.Cache[int, row]
	options = levee.Options[int, row]
	result  = levee.Result[row]
)

// row is a value that shows which key it is of, and how new it is.
type row struct{ ID, Version int }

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

// open returns a cache that is checked and closed when the test ends. TTL defaults to an hour.
func open[K comparable, V any](t *testing.T, o levee.Options[K, V]) *levee.Cache[K, V] {
	t.Helper()
	if o.TTL == 0 {
		o.TTL = time.Hour
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	c, err := levee.New(o)
	require.NoError(t, err)
	t.Cleanup(func() {
		synctest.Wait()
		for i := 0; i < 600 && c.Stats().Running+c.Stats().Queued > 0; i++ {
			advance(100 * time.Millisecond)
		}
		assert.NoError(t, c.CheckInvariants())
		assert.Zero(t, c.SlotsInUse(), "slots in use")
		assert.Zero(t, c.Stats().Running, "running loads")
		assert.Zero(t, c.Stats().Queued, "queued keys")
		assert.NoError(t, c.Close())
	})
	return c
}

// single returns a cache whose loader is Load, and its origin.
func single(t *testing.T, o options) (*cache, *origin) {
	t.Helper()
	db := newOrigin(t)
	o.Load = db.load
	return open(t, o), db
}

// batched returns a cache whose loader is LoadMany, and its origin.
func batched(t *testing.T, o options) (*cache, *origin) {
	t.Helper()
	db := newOrigin(t)
	o.LoadMany = db.loadMany
	return open(t, o), db
}

// exact turns off what makes a lifetime differ from its TTL.
func exact(o options) options {
	o.Jitter, o.RefreshAhead = levee.Off, levee.Off
	return o
}

func guard(o levee.GuardOptions) *levee.Guard { return must(levee.NewGuard(o)) }

// slots returns a guard that allows n loads at once.
func slots(n int) *levee.Guard { return guard(levee.GuardOptions{MaxLoads: n}) }

func noBreaker() *levee.Guard { return guard(levee.GuardOptions{Cooldown: levee.Off}) }

// each runs test in a bubble for each case.
func each[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, cases[name]) }) })
	}
}

// opener is single or batched.
type opener = func(*testing.T, options) (*cache, *origin)

var loaders = map[string]opener{"Load": single, "LoadMany": batched}

// crashes are the ways in which user code can end without returning.
var crashes = map[string]func(){"panic": crashByPanic, "Goexit": crashByGoexit}

func crashByPanic()  { panic("boom") }
func crashByGoexit() { runtime.Goexit() }

// inStack is in any stack trace that was taken inside one of the crashes.
const inStack = "levee_test.crashBy"

// advance moves the clock, and lets everything run that can.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// span returns the keys from first up to, but without, end.
func span(first, end int) []int {
	keys := make([]int, end-first)
	for i := range keys {
		keys[i] = first + i
	}
	return keys
}

// pending is a call on a goroutine of its own.
type pending[T any] struct {
	ended chan struct{}
	value T
	err   error
	took  time.Duration
}

// launch starts fn and does not wait for it to block.
func launch[T any](fn func() (T, error)) *pending[T] {
	p := &pending[T]{ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		began := time.Now()
		p.value, p.err = fn()
		p.took = time.Since(began)
	}()
	return p
}

// start returns once fn has blocked or ended.
func start[T any](fn func() (T, error)) *pending[T] {
	defer synctest.Wait()
	return launch(fn)
}

func startDo(fn func() error) *pending[struct{}] {
	return start(func() (struct{}, error) { return struct{}{}, fn() })
}

func startGet(ctx context.Context, c *cache, key int) *pending[row] {
	return start(func() (row, error) { return c.Get(ctx, key) })
}

// startGets starts a Get for each key, all at once.
func startGets(ctx context.Context, c *cache, keys []int) []*pending[row] {
	defer synctest.Wait()
	gets := make([]*pending[row], len(keys))
	for i, key := range keys {
		gets[i] = launch(func() (row, error) { return c.Get(ctx, key) })
	}
	return gets
}

// done reports whether the call can end without the clock moving.
func (p *pending[T]) done() bool {
	synctest.Wait()
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *pending[T]) wait() *pending[T] {
	<-p.ended
	return p
}

func (p *pending[T]) succeeds(t *testing.T) T {
	t.Helper()
	require.NoError(t, p.wait().err)
	return p.value
}

func allSucceed(t *testing.T, gets []*pending[row]) {
	t.Helper()
	for _, p := range gets {
		p.succeeds(t)
	}
}

func get[K comparable, V any](t *testing.T, c *levee.Cache[K, V], key K) V {
	t.Helper()
	value, err := c.Get(t.Context(), key)
	require.NoError(t, err, "key %v", key)
	return value
}

func getErr[K comparable, V any](t *testing.T, c *levee.Cache[K, V], key K) error {
	_, err := c.Get(t.Context(), key)
	return err
}

func getMany(t *testing.T, c *cache, keys []int) map[int]row {
	t.Helper()
	rows, err := c.GetMany(t.Context(), keys)
	require.NoError(t, err)
	return rows
}

func lookup(t *testing.T, c *cache, key int) result {
	t.Helper()
	r, err := c.Lookup(t.Context(), key)
	require.NoError(t, err)
	return r
}

func notFound[K comparable, V any](t *testing.T, c *levee.Cache[K, V], key K) {
	t.Helper()
	require.ErrorIs(t, getErr(t, c, key), levee.ErrNotFound, "key %v", key)
}

// fresh counts the keys that have a fresh value in memory.
func fresh[K comparable, V any](c *levee.Cache[K, V], keys ...K) (n int) {
	for _, key := range keys {
		if _, ok := c.Peek(key); ok {
			n++
		}
	}
	return n
}

// leaving returns a context that the test can end.
func leaving(t *testing.T) (context.Context, func()) {
	ctx, cancel := context.WithCancel(t.Context())
	return ctx, func() {
		cancel()
		synctest.Wait()
	}
}

// within returns a context that ends after d.
func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// journal collects what a cache logs.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(j, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// lines returns the lines that contain part.
func (j *journal) lines(part string) []string {
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(strings.Lines(j.text.String())),
		func(line string) bool { return !strings.Contains(line, part) })
}

// liveHeap returns the bytes that are still reachable.
func liveHeap() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}
