package proof

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

func TestHistories(t *testing.T) {
	count := envNumber(t, "LEVEE_HISTORIES", 1000)
	first, stride := envNumber(t, "LEVEE_SEED", rand.Uint64N(1<<48)), uint64(1)
	if os.Getenv("LEVEE_SEED") != "" {
		stride = 0 // a seed does not fix the scheduler, so it may take many runs to fail again
	}
	fmt.Println("the first seed is", first) // not t.Log, which a crash would lose
	seen := coverage{}
	for i := range count {
		seen.add(checkHistory(t, first+i*stride))
	}
	t.Logf("%d histories: %v", count, seen)
	if stride > 0 && count >= 1000 {
		for what, times := range seen {
			// Under one history in a hundred has a recheck, so a short run may have none by chance.
			if what != "gate rechecks" || count >= 10_000 {
				require.Positive(t, times, "no history had any %s", what)
			}
		}
	}
}

func envNumber(t *testing.T, name string, byDefault uint64) uint64 {
	n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), strconv.FormatUint(byDefault, 10)), 10, 64)
	require.NoError(t, err, name)
	return n
}

func checkHistory(t *testing.T, seed uint64) (h *history) {
	passed := false
	defer func() {
		if !passed {
			fmt.Printf("repeat this with LEVEE_SEED=%d\n", seed)
		}
	}()
	// The bubble also fails if a goroutine outlives Close.
	synctest.Test(t, func(t *testing.T) { h = play(t, newPlan(seed)) })
	if err := h.check(); err != nil {
		t.Fatalf("%v\n%+v\n%s", err, *h.plan, h)
	}
	passed = true
	return h
}

// history is what happened under one plan.
type history struct {
	plan  *plan
	calls []*call
	loads []*load
	// stats is from the end, when nothing was under way.
	stats levee.Stats
}

func play(t *testing.T, p *plan) *history {
	o := newOrigin(p)
	h := &history{plan: p}
	for key := range p.keys {
		// Rows that are there before the cache is count as announced.
		first := o.commit(key, o.dice.percent(60))
		h.calls = append(h.calls, first, &call{kind: invalidate, span: span{o.now(), o.now()}, rows: first.rows})
	}
	cache := newCache(t, p, o)
	clients := make([]*client, p.clients)
	var running sync.WaitGroup
	for i := range clients {
		clients[i] = &client{plan: p, origin: o, cache: cache, dice: newDice(p.seed, uint64(2+i))}
		running.Go(clients[i].run)
	}
	running.Wait()

	// Whatever a race left behind is read, and then the cache has to come to rest.
	clients[0].readAll()
	close(o.over)
	_ = cache.SetPinned(t.Context(), nil) // it fails if a client closed the cache
	for rest := ms; rest < patience; rest *= 2 {
		synctest.Wait()
		if h.stats = cache.Stats(); h.stats.Running+h.stats.Queued == 0 {
			break
		}
		time.Sleep(rest)
	}
	require.NoError(t, cache.Close())
	time.Sleep(time.Minute) // for the loaders that ignore their context
	synctest.Wait()

	for _, c := range clients {
		h.calls = append(h.calls, c.calls...)
	}
	h.loads = o.loads
	return h
}

var quiet = slog.New(slog.DiscardHandler)

func newCache(t *testing.T, p *plan, o *origin) *levee.Cache[int, value] {
	options := p.options
	options.Logger = quiet
	if p.load {
		options.Load = o.loadOne
	}
	if p.loadMany {
		options.LoadMany = o.loadMany
	}
	// The hooks pause too, since they run between the cache's own steps.
	if p.validKey {
		options.ValidKey = func(int) bool { pause(o.dice, validKeyPace); return true }
	}
	if p.ttlFor {
		options.TTLFor = func(_ int, v value) time.Duration { pause(o.dice, 0); return p.ttlOf(v) }
	}
	if p.cloning {
		options.Clone = func(v value) value { pause(o.dice, 0); return v }
	}
	if options.MaxWeight > 0 {
		options.Weigh = func(_ int, v value) int64 { pause(o.dice, 0); return int64(v.version % 4) }
	}
	if p.fallsBack {
		options.Fallback = func(_ context.Context, key int, _ error) (value, error) {
			return value{&source{key: key, fallback: true}}, nil
		}
	}
	switch p.gate {
	case bloomGate:
		options.Gate = levee.Bloom(o.scan, p.gateOptions)
	case bitmapGate:
		options.Gate = levee.Bitmap(o.scan, p.gateOptions)
	}
	var err error
	options.Guard, err = levee.NewGuard(p.guard)
	require.NoError(t, err)
	cache, err := levee.New(options)
	require.NoError(t, err)
	return cache
}

// String lists the calls and the loads in the order of their starts.
func (h *history) String() string {
	lines := map[int64]string{}
	for _, c := range h.calls {
		lines[c.began.tick] = c.String()
	}
	for _, l := range h.loads {
		lines[l.began.tick] = l.String()
	}
	var all strings.Builder
	for _, tick := range slices.Sorted(maps.Keys(lines)) {
		fmt.Fprintln(&all, lines[tick])
	}
	return all.String()
}

func (s span) String() string {
	return fmt.Sprintf("[#%d %v, #%d %v]", s.began.tick, s.began.at, s.ended.tick, s.ended.at)
}

func (l *load) String() string {
	return fmt.Sprintf("%v load %v: answered %t, missing %v", l.span, l.keys, l.answered, l.missing)
}

// coverage counts the histories that reached each mechanism, so that a plan which stops reaching one is noticed.
type coverage map[string]uint64

func (c coverage) add(h *history) {
	s := h.stats
	for what, times := range map[string]uint64{
		"hits": s.Hits, "stale answers": s.StaleAnswers, "negative hits": s.NegativeHits,
		"fallbacks":       s.FallbackAnswers,
		"gate rejections": s.GateRejections, "gate rechecks": s.GateRechecks, "failed scans": s.GateScanErrors,
		"joined loads": s.JoinedLoads, "refreshes": s.Refreshes, "batches": s.LoadedKeys - s.Loads,
		"failed loads": s.LoadErrors, "shed keys": s.Shed, "evictions": s.Evictions,
	} {
		c[what] += min(times, 1)
	}
}
