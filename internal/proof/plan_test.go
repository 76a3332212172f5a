package proof

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/levee/levee"
)

const ms = time.Millisecond

// dice is a seeded source that goroutines may share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func newDice(seed, stream uint64) *dice { return &dice{source: rand.New(rand.NewPCG(seed, stream))} }

func (d *dice) below(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(n)
}

func (d *dice) percent(p int) bool { return d.below(100) < p }

func oneOf[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }

type gateKind string

const (
	noGate     gateKind = ""
	bloomGate  gateKind = "bloom"
	bitmapGate gateKind = "bitmap"
)

// plan is all that a seed decides before its history starts.
type plan struct {
	seed                 uint64
	keys, clients, steps int
	// pace is the longest pause, in milliseconds, of a client and of the origin. At zero they only yield, and all of
	// them race within one instant.
	clientPace, originPace int
	// Percentages: of steps that write, of loader calls and scans that go wrong, and of callers who give up.
	writes, faults, quitters int
	// calm means that nothing but a caller's own context gives a read cause to fail.
	calm                                 bool
	pins, closes, setsRows               bool
	load, loadMany                       bool
	validKey, ttlFor, cloning, fallsBack bool

	gate        gateKind
	gateOptions levee.GateOptions
	guard       levee.GuardOptions
	options     levee.Options[int, value] // without its functions
}

func newPlan(seed uint64) *plan {
	d := newDice(seed, 0)
	p := &plan{
		seed: seed, keys: oneOf(d, 1, 2, 3, 5, 8), clients: 2 + d.below(5), steps: 5 + d.below(25),
		clientPace: oneOf(d, 0, 0, 1, 3, 10, 40), originPace: oneOf(d, 0, 0, 1, 3, 10),
		writes: oneOf(d, 3, 15, 30, 50), quitters: oneOf(d, 0, 10, 40),
		calm: d.percent(35), pins: d.percent(20), closes: d.percent(8), setsRows: d.percent(60),
		validKey: d.percent(30), ttlFor: d.percent(20), cloning: d.percent(20), fallsBack: d.percent(20),
		gate: oneOf(d, noGate, noGate, bloomGate, bitmapGate),
		gateOptions: levee.GateOptions{
			FalsePositiveRate: oneOf(d, 0, 1e-9, 0.5),
			RebuildEvery:      oneOf(d, 0, levee.Off, 4*ms, 10*ms, 30*ms),
			RechecksPerSecond: oneOf(d, 0, levee.Off, 1000),
		},
		guard: levee.GuardOptions{
			MaxLoads: oneOf(d, 1, 2, 3, 32), Timeout: 10 * time.Second, MaxWait: 20 * time.Second,
		},
		options: randomOptions(d),
	}
	p.loadMany = d.percent(50)
	p.load = !p.loadMany || d.percent(30)
	if !p.calm {
		p.faults = oneOf(d, 0, 5, 20, 60, 95)
		p.guard.LoadsPerSecond = oneOf[float64](d, 0, 0, 0, 5, 40, 300)
		p.guard.MaxWait = oneOf(d, ms, 10*ms, 100*ms, time.Second)
		p.guard.Timeout = oneOf(d, 2*ms, 10*ms, 50*ms)
		p.guard.Cooldown = oneOf(d, 0, levee.Off, 5*ms, 50*ms)
	}
	return p
}

func randomOptions(d *dice) levee.Options[int, value] {
	o := levee.Options[int, value]{
		MaxBatch:             oneOf(d, 0, 1, 2, 3),
		TTL:                  oneOf(d, 1, 3*ms, 10*ms, 30*ms, 200*ms, time.Hour, levee.Never),
		Jitter:               oneOf(d, levee.Off, levee.Off, 0, 0.5),
		RefreshAhead:         oneOf(d, levee.Off, 0, 0.5),
		NotFoundTTL:          oneOf(d, levee.Off, 0, 0, 5*ms, levee.Never),
		ReplicaLag:           oneOf(d, 0, 0, 0, 0, 3*ms, 20*ms),
		StaleWhileRevalidate: oneOf(d, 0, 0, 0, 4*ms, 30*ms, levee.Never),
		StaleIfError:         oneOf(d, 0, 0, 0, 4*ms, 30*ms, levee.Never),
		MaxEntries:           oneOf(d, 0, 0, 0, 1, 2, 4),
		MaxWeight:            oneOf[int64](d, 0, 0, 0, 0, 2, 6),
	}
	if o.StaleIfError > 0 {
		o.SoftTimeout = oneOf(d, 0, ms, 5*ms)
	}
	return o
}

// ttlOf is the TTL of a value, which under TTLFor depends on its version and may be zero.
func (p *plan) ttlOf(v value) time.Duration {
	if p.ttlFor {
		return p.options.TTL / 3 * time.Duration(v.version%4)
	}
	return p.options.TTL
}

func (p *plan) notFoundTTL() time.Duration {
	if p.options.NotFoundTTL == 0 {
		return min(p.options.TTL, 30*time.Second)
	}
	return max(p.options.NotFoundTTL, 0)
}
