package redistier_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/tier"
	"github.com/levee/levee/redistier"
)

const (
	// ages is longer than any step takes on a starved machine.
	ages = 20 * time.Second
	tick = 2 * time.Millisecond

	logName = "p:levee1:log"
)

type (
	tierOptions = redistier.Options[string, string]
	request     = tier.Request[string, string]
)

// rawText is a codec whose bytes tests can predict.
type rawText struct{}

func (rawText) Marshal(s string) ([]byte, error)   { return []byte(s), nil }
func (rawText) Unmarshal(b []byte) (string, error) { return string(b), nil }

func entryName(key string) string { return "p:levee1:k:" + key }

func dial(t testing.TB, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// optionsFor never mistakes a slow machine for a dead server or a dead holder.
func optionsFor(t testing.TB, addr string) tierOptions {
	return tierOptions{Client: dial(t, addr), Prefix: "p", Key: rawText{}, Timeout: ages, Lease: 10 * time.Minute}
}

func newTier[K comparable, V any](t testing.TB, o redistier.Options[K, V]) *redistier.Tier[K, V] {
	t.Helper()
	shared, err := redistier.New(o)
	require.NoError(t, err)
	return shared
}

// peer stands in for a cache, so that a test decides when each step of the protocol happens.
type peer struct {
	tier.Link[string, string]
	t      *testing.T
	resets atomic.Int64

	mu      sync.Mutex
	changed []string
}

func attach(t *testing.T, o tierOptions, adjust ...func(*tier.Host[string, string])) *peer {
	t.Helper()
	p := &peer{t: t}
	host := tier.Host[string, string]{
		Answer: func(requests []*request) {
			for _, r := range requests {
				close(r.Owner.(chan struct{}))
			}
		},
		Changed: func(keys []string) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.changed = append(p.changed, keys...)
		},
		Reset:    func() { p.resets.Add(1) },
		Patience: time.Hour,
	}
	for _, f := range adjust {
		f(&host)
	}
	var err error
	p.Link, err = newTier(t, o).Attach(host)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func join(t *testing.T, addr string) *peer {
	t.Helper()
	return attach(t, optionsFor(t, addr)).caughtUp()
}

func (p *peer) caughtUp() *peer {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.Sync(context.Background()) == nil }, ages, tick)
	return p
}

func (p *peer) heard() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.changed)
}

func (p *peer) start(r *request) *request {
	p.startAll([]*request{r})
	return r
}

func (p *peer) startAll(requests []*request) {
	for _, r := range requests {
		r.Owner, r.Nested = make(chan struct{}), new(atomic.Bool)
	}
	p.Acquire(requests)
}

func (p *peer) await(r *request, want tier.Outcome) *request {
	p.t.Helper()
	select {
	case <-r.Owner.(chan struct{}):
	case <-time.After(ages):
		require.FailNow(p.t, "no answer")
	}
	require.Equal(p.t, want, r.Outcome)
	return r
}

func (p *peer) ask(key string, want tier.Outcome) *request {
	p.t.Helper()
	return p.await(p.start(&request{Key: key}), want)
}

// fill reports whether the value was accepted.
func (p *peer) fill(r *request, value string) bool {
	r.Record = tier.Record[string]{Value: value, Expires: time.Now().Add(time.Hour)}
	p.Fill([]*request{r})
	return !r.Refused
}

func (p *peer) put(key, value string) {
	p.t.Helper()
	require.True(p.t, p.fill(p.ask(key, tier.Leased), value))
}

var fieldHead = regexp.MustCompile(`^(\w+):(\d+):`)

// fieldsOf returns the fields of a key's entry by name.
func fieldsOf(t testing.TB, client *redis.Client, key string) map[string]string {
	fields := map[string]string{}
	for entry := client.Get(context.Background(), entryName(key)).Val(); entry != ""; {
		head := fieldHead.FindStringSubmatch(entry)
		require.NotNil(t, head, "a field of %q", entry)
		size, err := strconv.Atoi(head[2])
		require.NoError(t, err)
		fields[head[1]], entry = entry[len(head[0]):][:size], entry[len(head[0])+size:]
	}
	return fields
}

// setFields replaces a key's entry by pairs of a name and a content.
func setFields(client *redis.Client, key string, pairs ...string) error {
	var entry []byte
	for pair := range slices.Chunk(pairs, 2) {
		entry = fmt.Appendf(entry, "%s:%d:%s", pair[0], len(pair[1]), pair[1])
	}
	return client.Set(context.Background(), entryName(key), entry, time.Hour).Err()
}

// fieldOf returns the name and content of the entry's field of one kind: "r" for a record, "l" for a lease.
func fieldOf(t testing.TB, client *redis.Client, key, kind string) (name, content string) {
	for name, content := range fieldsOf(t, client, key) {
		if strings.HasPrefix(name, kind) {
			return name, content
		}
	}
	return "", ""
}

// awaitWaiter returns once someone waits for the lease of "k".
func awaitWaiter(t *testing.T, client *redis.Client) {
	t.Helper()
	require.Eventually(t, func() bool {
		_, lease := fieldOf(t, client, "k", "l")
		return strings.HasSuffix(lease, "w")
	}, ages, tick)
}

// awaitRenewal returns once the lease of "k" ends later than it does now.
func awaitRenewal(t *testing.T, client *redis.Client) {
	t.Helper()
	_, first := fieldOf(t, client, "k", "l")
	require.Eventually(t, func() bool {
		_, now := fieldOf(t, client, "k", "l")
		return now > first
	}, ages, tick)
}

func awaitListeners(t *testing.T, client *redis.Client, n int64) {
	t.Helper()
	const bell = "p:levee1:bell"
	require.Eventually(t, func() bool { return client.PubSubNumSub(t.Context(), bell).Val()[bell] == n }, ages, tick)
}

// tap is a hook that sees the tier's calls, and can fail or hold them.
type tap struct {
	around     atomic.Pointer[func(cmds []redis.Cmder, send func() error) error]
	plainReads atomic.Int64 // pipelines of them, which around does not see
	mostKeys   atomic.Int64 // in one plain read or run of a script
}

var errTapped = errors.New("cut by the test")

func tapInto(client redis.UniversalClient) *tap {
	hook := &tap{}
	client.AddHook(hook)
	return hook
}

func (h *tap) set(around func(cmds []redis.Cmder, send func() error) error) { h.around.Store(&around) }

func (h *tap) cut() {
	h.set(func([]redis.Cmder, func() error) error { return errTapped })
}

func (h *tap) heal() { h.around.Store(nil) }

func (h *tap) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (h *tap) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (h *tap) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if cmds[0].Name() == "mget" {
			h.plainReads.Add(1)
			h.sawKeys(len(cmds[0].Args()) - 1)
		} else if strings.HasPrefix(cmds[0].Name(), "eval") {
			h.sawKeys(cmds[0].Args()[2].(int))
		}
		if around := h.around.Load(); around != nil && strings.HasPrefix(cmds[0].Name(), "eval") {
			return (*around)(cmds, func() error { return next(ctx, cmds) })
		}
		return next(ctx, cmds)
	}
}

func (h *tap) sawKeys(n int) {
	for most := h.mostKeys.Load(); int64(n) > most && !h.mostKeys.CompareAndSwap(most, int64(n)); {
		most = h.mostKeys.Load()
	}
}

func onLog(cmds []redis.Cmder) bool { return cmds[0].Args()[3] == logName }

// record keeps the arguments of the calls that ran, and returns a function that takes them.
func (h *tap) record(which func([]redis.Cmder) bool) func() [][]any {
	var mu sync.Mutex
	var calls [][]any
	h.set(func(cmds []redis.Cmder, send func() error) error {
		err := send()
		if err == nil && which(cmds) {
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, cmds[0].Args())
		}
		return err
	})
	return func() [][]any {
		mu.Lock()
		defer mu.Unlock()
		taken := calls
		calls = nil
		return taken
	}
}

// holdLog keeps the client's calls on the log from being sent, until the result is called.
func (h *tap) holdLog(t *testing.T) (release func()) {
	open := make(chan struct{})
	h.set(func(cmds []redis.Cmder, send func() error) error {
		if onLog(cmds) {
			<-open
		}
		return send()
	})
	release = sync.OnceFunc(func() { close(open) })
	t.Cleanup(release)
	return release
}
