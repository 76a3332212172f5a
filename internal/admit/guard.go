// Package admit decides when loader calls may reach the origin: it queues, batches, limits and times them, and stops
// them while the origin fails. It knows nothing of keys or values.
//
// A Guard has one Lane for each cache. A Ticket is one key's place in a lane, and a Call is a batch of tickets that
// holds one of the guard's slots.
package admit

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/levee/levee/internal/clock"
)

var (
	// ErrOverloaded is levee.ErrOverloaded.
	ErrOverloaded = errors.New("levee: the origin is overloaded")
	// ErrClosed is levee.ErrClosed.
	ErrClosed = errors.New("levee: the cache is closed")
	// ErrSuperseded fails a job that could not be rewound. Its waiters should ask again.
	ErrSuperseded = errors.New("levee: the load was superseded")

	errNoRoom      = fmt.Errorf("%w: the load cannot start within MaxWait", ErrOverloaded)
	errBreakerOpen = fmt.Errorf("%w: the breaker is open", ErrOverloaded)
)

// Config is levee.GuardOptions with the defaults filled in. Zero means no rate limit, or no breaker.
type Config struct {
	MaxLoads       int
	LoadsPerSecond float64
	MaxWait        time.Duration
	Timeout        time.Duration
	Cooldown       time.Duration
}

// Guard shares the origin among lanes. It has no goroutine, and one timer that is armed for its next event.
type Guard struct {
	cfg   Config
	clock *clock.Clock

	mu              sync.Mutex
	busy            int     // slots in use
	backgroundCalls int     // calls of background work that hold a slot
	calls           []*Call // those that hold or share a slot
	waiting         []*Lane // those with queued tickets
	lenders         []*Call // those whose loaders wait for tickets of this guard
	lanes           []*Lane
	abandoned       int // calls that gave their slot back and have not returned
	sequence        uint64
	limiter         *rate.Limiter
	breaker         breaker
	timer           *time.Timer
	alarm           clock.Time // when timer fires
}

// New returns a Guard with no lanes.
func New(cfg Config) *Guard {
	g := &Guard{cfg: cfg, clock: clock.New(), alarm: clock.Forever, breaker: breaker{cooldown: cfg.Cooldown}}
	if cfg.LoadsPerSecond > 0 {
		// A small burst makes up for late timers. It comes out of the rate, so that no second exceeds the limit.
		burst := int(min(max(cfg.LoadsPerSecond/100, 1), math.MaxInt32))
		g.limiter = rate.NewLimiter(rate.Limit(cfg.LoadsPerSecond-float64(burst-1)), burst)
	}
	return g
}

// Config returns the guard's settings.
func (g *Guard) Config() Config { return g.cfg }

// Epoch is the zero of the times that the guard hands out.
func (g *Guard) Epoch() time.Time { return g.clock.Wall(0) }

// turn is one hold of the guard's lock: its time, and the work that must wait until the lock is released.
type turn struct {
	*Guard
	now     clock.Time
	started *Call
	later   []func()
}

func (g *Guard) lock() turn {
	now := g.clock.Now()
	g.mu.Lock()
	return turn{Guard: g, now: now}
}

// unlock starts whatever may start now, releases the lock, and does the turn's work.
func (t *turn) unlock() {
	if len(t.waiting) > 0 {
		t.dispatch()
	}
	t.mu.Unlock()
	for call := t.started; call != nil; {
		next := call.nextStarted
		call.nextStarted = nil
		call.lane.workers.Go(call)
		call = next
	}
	for _, work := range t.later {
		work()
	}
}

func (t *turn) fail(ticket *Ticket, err error) {
	t.later = append(t.later, func() { ticket.Job.Fail(err) })
}

// wakeBy makes sure of a tick no later than at. An early tick is harmless, so the timer is seldom touched.
func (t *turn) wakeBy(at clock.Time) {
	if at >= t.alarm || len(t.lanes) == 0 {
		return
	}
	t.alarm = at
	if t.timer == nil {
		t.timer = time.AfterFunc(at.Sub(t.now), t.tick)
	} else {
		t.timer.Reset(at.Sub(t.now))
	}
}

func (g *Guard) tick() {
	t := g.lock()
	defer t.unlock()
	g.alarm = clock.Forever
	t.expireCalls()
	t.tendBreaker()
}

// mayStart takes one call from the rate limit, or arranges to try again when it can.
func (t *turn) mayStart() bool {
	if t.limiter == nil {
		return true
	}
	// A turn reads the time before it has the lock, and the limiter counts twice any stretch that it sees twice.
	now := t.clock.Now()
	wall := t.clock.Wall(now)
	if t.limiter.AllowN(wall, 1) {
		return true
	}
	seconds := (1 - t.limiter.TokensAt(wall)) / float64(t.limiter.Limit())
	t.wakeBy(now.Add(time.Duration(math.Ceil(min(seconds, 3600) * float64(time.Second)))))
	return false
}
