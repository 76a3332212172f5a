package levee_test

import (
	"context"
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
