package levee

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/clock"
	"github.com/levee/levee/internal/statelog"
)

// idSet is a set of key ids that may have false positives.
type idSet interface {
	has(id uint64) bool
}

// growingSet is an idSet that takes more ids. One add may run beside any number of has.
type growingSet interface {
	idSet
	add(id uint64)
}

// setMaker is what differs between kinds of gate.
type setMaker interface {
	// fixed returns a set of the ids, which is safe for concurrent use. It may reorder them.
	fixed(ids [][]uint64, count int) idSet
	// growing returns an empty set to go beside a fixed one of so many ids.
	growing(beside int) growingSet
}

// verdict is what the gate said of a key.
type verdict uint8

const (
	notAsked verdict = iota
	unsure
	vouched
	rejected
	rechecked // rejected, and sent to the origin all the same
)

// survey is the result of one complete scan. It does not change.
type survey struct {
	ids         idSet
	count       int
	usableUntil clock.Time
}

// gate is a running gate. It knows keys by their 64-bit ids.
type gate struct {
	gateHost
	rechecks   *rechecks
	latest     atomic.Pointer[survey] // nil before the first scan, and after a reset
	scanErrors atomic.Uint64

	// Announced ids outlive the next scan, which may have run past them or read a replica that lacked them.
	announcements atomic.Pointer[announcements]
	announcing    sync.Mutex

	rebuilder
}

// announcements are the ids written since the last rebuild but one. Either set may be nil.
type announcements struct{ older, newer growingSet }

// gateHost is what a gate needs of its cache.
type gateHost struct {
	sets         setMaker
	scan         func(ctx context.Context, add func(id uint64)) error
	follow       func(ctx context.Context) error // returns nil once no announcement can be missed
	rebuildEvery time.Duration                   // zero: by the scan's duration
	replicaLag   time.Duration
	clock        *clock.Clock
	log          *statelog.Log
}

func (c *Cache[K, V]) newGate() *gate {
	spec := c.opts.Gate.spec()
	c.exactID = spec.exactID
	g := &gate{rechecks: &rechecks{perSecond: setting(spec.options.RechecksPerSecond, 10)}}
	g.gateHost = gateHost{
		sets: spec.sets,
		scan: func(ctx context.Context, add func(uint64)) error {
			return spec.scan(ctx, func(key K) {
				if hash, err := c.hasher.Hash(key); err == nil {
					add(c.gateID(key, hash))
				}
			})
		},
		follow: func(ctx context.Context) error {
			if c.link == nil {
				return nil
			}
			return c.link.Sync(ctx)
		},
		rebuildEvery: spec.options.RebuildEvery,
		replicaLag:   c.opts.ReplicaLag,
		clock:        c.clock,
		log:          c.log,
	}
	if g.rebuildEvery == Off {
		g.rebuildEvery = Never
	}
	g.announcements.Store(new(announcements))
	g.init()
	return g
}

func (c *Cache[K, V]) gateID(key K, hash uint64) uint64 {
	if c.exactID != nil {
		return c.exactID(key)
	}
	return hash
}

// teachGate tells the gate what the origin said of a key.
func (c *Cache[K, V]) teachGate(f *flight[K, V], absent bool) {
	switch {
	case c.gate == nil:
	case absent && f.verdict == vouched:
		c.counts.Inc(countFalsePositive)
	case !absent && (f.verdict == unsure || f.verdict == rechecked):
		id := c.gateID(f.key, f.hash)
		if f.verdict == rechecked && c.gate.judge(id) == rejected {
			c.gate.foundUnannounced()
		}
		c.gate.announce(id)
	}
}

// usable returns the latest survey, unless it is too old.
func (g *gate) usable() *survey {
	if s := g.latest.Load(); s != nil && g.clock.Before(s.usableUntil) {
		return s
	}
	return nil
}

func (g *gate) age() time.Duration {
	if finished := g.lastFinished.Load(); finished != nil {
		return g.clock.Now().Sub(*finished)
	}
	return 0
}

func (g *gate) judge(id uint64) verdict {
	s := g.usable()
	switch {
	case s == nil:
		return unsure
	case s.ids.has(id) || g.announced(id):
		return vouched
	case g.latest.Load() != s:
		return unsure // a rebuild has just dropped announcements that only its own survey covers
	default:
		return rejected
	}
}

func (g *gate) announced(id uint64) bool {
	a := g.announcements.Load()
	return a.newer != nil && a.newer.has(id) || a.older != nil && a.older.has(id)
}

func (g *gate) announce(id uint64) {
	g.announcing.Lock()
	defer g.announcing.Unlock()
	a := g.announcements.Load()
	if a.newer == nil {
		a = &announcements{a.older, g.sets.growing(cmp.Or(g.latest.Load(), &survey{}).count)}
		g.announcements.Store(a)
	}
	if !a.newer.has(id) {
		a.newer.add(id)
	}
}

// dropOlder forgets the announcements from before the last call.
func (g *gate) dropOlder() {
	g.announcing.Lock()
	defer g.announcing.Unlock()
	g.announcements.Store(&announcements{older: g.announcements.Load().newer})
}

func (g *gate) foundUnannounced() {
	if g.rechecks.eager.CompareAndSwap(false, true) {
		g.log.Write(slog.LevelWarn,
			"levee: the gate found a row that nobody announced; call Invalidate after every insert")
	}
}
