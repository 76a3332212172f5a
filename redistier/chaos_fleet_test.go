package redistier_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/redistier"
)

const (
	chaosPatience, chaosPoll = 40 * time.Second, 10 * time.Millisecond
	// chaosRows is the number of ids in use at a time.
	chaosRows = 96
)

// chaosVersion counts the writes to a row. Every fourth deletes it, and before the first it does not exist.
type chaosVersion int64

func (v chaosVersion) exists() bool { return v%4 != 0 }

type chaosRow struct {
	ID      int64
	Version chaosVersion
}

// chaosVersions is a version for each id, which only rises.
type chaosVersions struct {
	mu   sync.Mutex
	byID map[int64]chaosVersion
}

func (vs *chaosVersions) get(id int64) chaosVersion {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.byID[id]
}

func (vs *chaosVersions) update(id int64, next func(chaosVersion) chaosVersion) chaosVersion {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.byID == nil {
		vs.byID = map[int64]chaosVersion{}
	}
	vs.byID[id] = next(vs.byID[id])
	return vs.byID[id]
}

func (vs *chaosVersions) raise(id int64, to chaosVersion) {
	vs.update(id, func(v chaosVersion) chaosVersion { return max(v, to) })
}

// chaosFleet is caches over one versioned origin, and what each may be held to know.
//
// Nothing expires and gates neither recheck nor rebuild by themselves, so only the tier's protocol can correct a copy.
type chaosFleet struct {
	t       *testing.T
	tier    redistier.Options[int64, chaosRow]
	members []*chaosMember

	rows      chaosVersions
	announced chaosVersions // by a write that returned nil
	firstID   atomic.Int64  // of those in use
	loads     atomic.Int64
	steps     atomic.Int64 // of the traffic
	readOnly  atomic.Bool
}

type chaosMember struct {
	*levee.Cache[int64, chaosRow]
	name    string
	client  redis.UniversalClient
	written chaosVersions // by this member, deferred or not
}

// newChaosFleet takes over the clients. Its members have a Bloom gate, a bitmap and no gate, in turn.
func newChaosFleet(t *testing.T, timeout, lease time.Duration, clients ...redis.UniversalClient) *chaosFleet {
	f := &chaosFleet{t: t, tier: redistier.Options[int64, chaosRow]{Prefix: "chaos", Timeout: timeout, Lease: lease}}
	still := levee.GateOptions{RebuildEvery: levee.Off, RechecksPerSecond: levee.Off}
	for i, client := range clients {
		t.Cleanup(func() { assert.NoError(t, client.Close()) })
		m := f.open(client, []levee.Gate[int64]{levee.Bloom(f.scan, still), levee.Bitmap(f.scan, still), nil}[i%3])
		t.Cleanup(func() { assert.NoError(t, m.Close()) })
		m.name = fmt.Sprint("member ", i)
		f.members = append(f.members, m)
	}
	f.awaitReady()
	return f
}

func (f *chaosFleet) open(client redis.UniversalClient, gate levee.Gate[int64]) *chaosMember {
	options := f.tier
	options.Client = client
	shared, err := redistier.New(options)
	require.NoError(f.t, err)
	cache, err := levee.New(levee.Options[int64, chaosRow]{
		Load: f.load, TTL: time.Hour, NotFoundTTL: time.Hour, Gate: gate, Tier: shared,
		Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(f.t, err)
	return &chaosMember{Cache: cache, name: "a new member", client: client}
}

func (f *chaosFleet) load(_ context.Context, id int64) (chaosRow, error) {
	f.loads.Add(1)
	version := f.rows.get(id)
	time.Sleep(rand.N(3 * time.Millisecond)) // for writes to overtake it
	if !version.exists() {
		return chaosRow{}, levee.ErrNotFound
	}
	return chaosRow{id, version}, nil
}

func (f *chaosFleet) scan(_ context.Context, add func(int64)) error {
	f.rows.mu.Lock()
	defer f.rows.mu.Unlock()
	for id, version := range f.rows.byID {
		if version.exists() {
			add(id)
		}
	}
	return nil
}

// ids returns those in use.
func (f *chaosFleet) ids() []int64 {
	ids, first := make([]int64, chaosRows), f.firstID.Load()
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return ids
}

// write changes rows and announces them with one call on m.
func (f *chaosFleet) write(m *chaosMember, announce func(context.Context, ...int64) error, ids ...int64) error {
	versions := make([]chaosVersion, len(ids))
	for i, id := range ids {
		versions[i] = f.rows.update(id, func(v chaosVersion) chaosVersion { return v + 1 })
	}
	err := announce(context.Background(), ids...)
	for i, id := range ids {
		m.written.raise(id, versions[i])
		if err == nil {
			f.announced.raise(id, versions[i])
		}
	}
	return err
}

// chaosGet uses Get for one id and GetMany for more.
func chaosGet(m *chaosMember, ids []int64) (map[int64]chaosRow, error) {
	ctx, cancel := context.WithTimeout(context.Background(), chaosPatience)
	defer cancel()
	if len(ids) > 1 {
		return m.GetMany(ctx, ids)
	}
	row, err := m.Get(ctx, ids[0])
	if errors.Is(err, levee.ErrNotFound) {
		return nil, nil
	}
	return map[int64]chaosRow{ids[0]: row}, err
}

// read fails if m breaks a promise that holds under any fault, or gives an answer older than least says.
func (f *chaosFleet) read(m *chaosMember, least *chaosVersions, ids ...int64) error {
	floors, announced := make([]chaosVersion, len(ids)), make([]chaosVersion, len(ids))
	for i, id := range ids {
		floors[i], announced[i] = least.get(id), f.announced.get(id)
	}
	rows, err := chaosGet(m, ids)
	if err != nil {
		return fmt.Errorf("%s failed a read: %w", m.name, err)
	}
	for i, id := range ids {
		row, found := rows[id]
		latest := f.rows.get(id)
		if floor := max(floors[i], announced[i]); !found && latest-latest%4 < floor {
			return fmt.Errorf("%s denied row %d, which has existed since before version %d", m.name, id, floor)
		}
		if found && (row.ID != id || !row.Version.exists() || row.Version < floors[i] || row.Version > latest) {
			return fmt.Errorf("%s gave %+v for row %d, not a version from %d to %d", m.name, row, id, floors[i], latest)
		}
	}
	return nil
}

// startTraffic reads and writes on every member until stop, which returns the promises that were broken.
func (f *chaosFleet) startTraffic(seed uint64) (stop func() error) {
	const workersEach = 3
	var stopped atomic.Bool
	var workers sync.WaitGroup
	broken := make([]error, workersEach*len(f.members))
	for i := range broken {
		random, m := rand.New(rand.NewPCG(seed, uint64(i))), f.members[i/workersEach]
		workers.Go(func() {
			for ; !stopped.Load(); time.Sleep(3 * time.Millisecond) {
				if err := f.step(m, random); broken[i] == nil {
					broken[i] = err
				}
				f.steps.Add(1)
			}
		})
	}
	stop = func() error {
		stopped.Store(true)
		workers.Wait()
		return errors.Join(broken...)
	}
	f.t.Cleanup(func() { _ = stop() })
	return stop
}

func (f *chaosFleet) step(m *chaosMember, random *rand.Rand) error {
	ids := make([]int64, []int{1, 1, 1, 4}[random.IntN(4)])
	for i := range ids {
		ids[i] = f.firstID.Load() + random.Int64N(chaosRows)
	}
	if random.IntN(8) > 0 || f.readOnly.Load() {
		return f.read(m, &m.written, ids...)
	}
	if err := f.write(m, m.Invalidate, ids...); err != nil && !errors.Is(err, levee.ErrDeferred) {
		return err
	}
	// A row that was just created here is asked for there.
	other := f.members[random.IntN(len(f.members))]
	return f.read(other, &other.written, ids...)
}

// awaitSteps returns when the traffic has made n more reads or writes.
func (f *chaosFleet) awaitSteps(n int64) {
	until := f.steps.Load() + n
	require.Eventually(f.t, func() bool { return f.steps.Load() >= until }, chaosPatience, chaosPoll, "traffic stalled")
}

func (f *chaosFleet) eventually(check func() error) {
	f.t.Helper()
	deadline := time.Now().Add(chaosPatience)
	for err := check(); err != nil; err = check() {
		require.True(f.t, time.Now().Before(deadline), "still, after %v: %v", chaosPatience, err)
		time.Sleep(chaosPoll)
	}
}

func (f *chaosFleet) awaitReady() {
	for _, m := range f.members {
		f.eventually(func() error {
			if s := m.Stats(); s.TierDown || s.DeferredWrites > 0 {
				return fmt.Errorf("%s: TierDown %t, DeferredWrites %d", m.name, s.TierDown, s.DeferredWrites)
			}
			ctx, cancel := context.WithTimeout(f.t.Context(), chaosPatience)
			defer cancel()
			return m.Ready(ctx)
		})
	}
}

// requireConverged waits until every member has the origin's rows, and so has a new one, which shows what Redis holds.
func (f *chaosFleet) requireConverged() {
	f.awaitReady()
	for _, m := range f.members {
		f.eventually(func() error { return f.read(m, &f.rows, f.ids()...) })
	}
	newcomer := f.open(f.members[0].client, nil)
	defer func() { assert.NoError(f.t, newcomer.Close()) }()
	require.NoError(f.t, f.read(newcomer, &f.rows, f.ids()...))
}

// requireSharing waits until a written row costs the whole fleet one load.
func (f *chaosFleet) requireSharing() {
	f.eventually(func() error {
		id, writer, before := f.firstID.Add(1)-1, f.members[0], f.loads.Load()
		f.rows.update(id, func(v chaosVersion) chaosVersion { return v - v%4 + 4 }) // The write then creates it.
		err := f.write(writer, writer.Invalidate, id)
		for _, m := range f.members {
			err = errors.Join(err, f.read(m, &f.rows, id))
		}
		if loads := f.loads.Load() - before; err == nil && loads != 1 {
			return fmt.Errorf("a row was loaded %d times", loads)
		}
		return err
	})
}
