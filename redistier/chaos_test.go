package redistier_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
)

const (
	chaosTimeout, chaosLease = 50 * time.Millisecond, 200 * time.Millisecond
	// Recovery is mostly waiting, so many fleets fit on few cores.
	chaosFleets = 12
)

// go-redis would log every failed dial.
func init() { logging.Disable() }

// chaosRun is one fleet, with its own server and a proxy for each member.
type chaosRun struct {
	*chaosFleet
	random  *rand.Rand
	node    *redistest.Node
	proxies []*redistest.Proxy
}

// A chaosFault calls last while it is in force. The proxies are healed for it.
type chaosFault struct {
	name   string
	inject func(r *chaosRun, last func())
}

var chaosFaults = []chaosFault{
	{"delayed replies", func(r *chaosRun, last func()) {
		delay := time.Duration(r.random.Int64N(int64(2 * chaosTimeout)))
		chaosOnProxies(func(p *redistest.Proxy) { p.DelayReplies(delay) })(r, last)
	}},
	{"held replies", chaosOnProxies((*redistest.Proxy).HoldReplies)},
	{"lost replies", chaosOnProxies((*redistest.Proxy).LoseReplies)},
	{"cut", chaosOnProxies((*redistest.Proxy).Cut)},
	{"frozen network", chaosOnProxies((*redistest.Proxy).Freeze)},
	{"frozen server", func(r *chaosRun, last func()) {
		require.NoError(r.t, r.node.Freeze())
		last()
		require.NoError(r.t, r.node.Thaw())
	}},
	{"restart", chaosKillThen((*redistest.Node).Restart)},
	{"restart without data", chaosKillThen((*redistest.Node).RestartEmpty)},
	{"FLUSHALL", func(r *chaosRun, last func()) {
		r.do("FLUSHALL")
		last()
	}},
	{"FLUSHALL while cut off", chaosWhileCut(func(r *chaosRun) { r.do("FLUSHALL") })},
	{"trimmed log", chaosWhileCut(func(r *chaosRun) { r.do("XTRIM", "chaos:levee1:log", "MAXLEN", 1) })},
	{"full under noeviction", chaosFull("noeviction")},
	{"full under allkeys-lru", chaosFull("allkeys-lru")},
}

func chaosOnProxies(fault func(*redistest.Proxy)) func(*chaosRun, func()) {
	return func(r *chaosRun, last func()) {
		for _, i := range r.random.Perm(len(r.proxies))[:1+r.random.IntN(len(r.proxies))] {
			fault(r.proxies[i])
		}
		last()
	}
}

func chaosKillThen(restart func(*redistest.Node) error) func(*chaosRun, func()) {
	return func(r *chaosRun, last func()) {
		r.node.Kill()
		last()
		require.NoError(r.t, restart(r.node))
	}
}

// chaosWhileCut destroys notices that one member has yet to read.
func chaosWhileCut(destroy func(*chaosRun)) func(*chaosRun, func()) {
	return func(r *chaosRun, last func()) {
		r.proxies[r.random.IntN(len(r.proxies))].Cut()
		last()
		destroy(r)
	}
}

// chaosFull leaves room for nothing, or for a part of what Redis holds.
func chaosFull(policy string) func(*chaosRun, func()) {
	return func(r *chaosRun, last func()) {
		client := r.node.Client()
		defer client.Close()
		used, err := strconv.Atoi(client.InfoMap(r.t.Context(), "memory").Item("Memory", "used_memory"))
		require.NoError(r.t, err)
		r.do("CONFIG", "SET", "maxmemory-policy", policy)
		r.do("CONFIG", "SET", "maxmemory", []int{1, used - r.random.IntN(64<<10)}[r.random.IntN(2)])
		last()
		r.do("CONFIG", "SET", "maxmemory", 0)
	}
}

func (r *chaosRun) do(args ...any) { require.NoError(r.t, r.node.Do(args...).Err()) }

// TestChaos injects LEVEE_FAULTS faults under traffic. LEVEE_SEED repeats their order and kinds, though not the timing.
func TestChaos(t *testing.T) {
	seed := chaosSetting(t, "LEVEE_SEED", rand.Uint64())
	faults := chaosSetting(t, "LEVEE_FAULTS", 8*chaosFleets)
	t.Logf("LEVEE_SEED=%d LEVEE_FAULTS=%d", seed, faults)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())

	var fleets sync.WaitGroup // t.Parallel would run only as many as there are cores.
	for i := range min(chaosFleets, faults) {
		fleets.Go(func() {
			t.Run(fmt.Sprint("fleet", i), func(t *testing.T) {
				share := (faults + chaosFleets - 1 - i) / chaosFleets
				newChaosRun(t, rand.New(rand.NewPCG(seed, i))).survive(int(share))
			})
		})
	}
	fleets.Wait()
}

func chaosSetting(t *testing.T, name string, fallback uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, name)
	return n
}

func newChaosRun(t *testing.T, random *rand.Rand) *chaosRun {
	r := &chaosRun{random: random, node: redistest.NewNode(t)}
	var clients []redis.UniversalClient
	for range 3 {
		proxy := redistest.NewProxy(t, r.node.Addr)
		r.proxies = append(r.proxies, proxy)
		clients = append(clients, redis.NewClient(&redis.Options{Addr: proxy.Addr}))
	}
	r.chaosFleet = newChaosFleet(t, chaosTimeout, chaosLease, clients...)
	return r
}

// survive takes the kinds of fault in shuffled rounds, so that each has its share.
func (r *chaosRun) survive(faults int) {
	var current string
	defer func() {
		if r.t.Failed() {
			r.t.Log("at", current)
		}
	}()
	var order []int
	for i := range faults {
		if len(order) == 0 {
			order = r.random.Perm(len(chaosFaults))
		}
		fault := chaosFaults[order[0]]
		order, current = order[1:], fmt.Sprintf("fault %d: %s", i, fault.name)
		r.undergo(fault)
	}
}

func (r *chaosRun) undergo(fault chaosFault) {
	r.firstID.Add(chaosRows / 4) // for rows that no gate has heard of
	r.readOnly.Store(false)
	stop := r.startTraffic(r.random.Uint64())
	r.awaitSteps(50)

	fault.inject(r, func() {
		time.Sleep(time.Duration(r.random.Int64N(int64(2 * chaosLease))))
		if r.random.IntN(8) == 0 {
			r.changeAllAndClear(r.members[r.random.IntN(len(r.members))])
		}
		r.awaitSteps(50)
		r.readOnly.Store(r.random.IntN(2) == 0) // Later writes could hide a notice that was missed.
	})
	for _, proxy := range r.proxies {
		proxy.Heal()
	}
	r.awaitReady()
	require.NoError(r.t, stop())
	r.requireConverged()
	r.requireSharing()
}

func (r *chaosRun) changeAllAndClear(m *chaosMember) {
	err := r.write(m, func(ctx context.Context, _ ...int64) error { return m.Clear(ctx) }, r.ids()...)
	if !errors.Is(err, levee.ErrDeferred) {
		require.NoError(r.t, err)
	}
}
