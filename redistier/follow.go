package redistier

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// pageSize is the number of notices in one read.
const pageSize = 64

// generation is the time between two Clears. Records and leases count only in the one that they were made in.
type generation struct {
	id    string
	began time.Time // at the latest
}

// news is what a page of the log means for this process.
type news struct {
	keys  []string // encoded
	reset bool
}

// cursor is the last notice seen.
type cursor struct{ id, mark string }

// round is one catching up with the log, which any number of callers may wait for.
type round struct {
	done chan struct{}
	err  error
}

// follower reads the log, one call at a time.
type follower struct {
	server  *server
	layout  layout
	origin  string // of the notices to skip
	deliver func(news)
	bell    chan struct{}
	tried   chan struct{} // closed after the first round

	cursor     cursor                     // run's own
	generation atomic.Pointer[generation] // nil until there is a cursor; first set under mu

	mu       sync.Mutex
	next     *round // has not begun, so it will see whatever was written before now
	caughtUp time.Time
	blind    bool // the cache went ahead without a cursor
}

func newFollower(s *server, l layout, origin string, deliver func(news)) *follower {
	return &follower{
		server: s, layout: l, origin: origin, deliver: deliver,
		bell: make(chan struct{}, 1), tried: make(chan struct{}),
		next: &round{done: make(chan struct{})}, caughtUp: time.Now(),
	}
}

// awaitStart waits, for one timeout at most, until the log is followed. If it returns nil the caller goes ahead
// unwatched, and the cache will be reset when there is a cursor.
func (f *follower) awaitStart() *generation {
	if g := f.generation.Load(); g != nil {
		return g
	}
	if f.server.down() == nil && !f.server.await(f.tried, f.server.timeout) {
		f.server.markDown(fmt.Errorf("redistier: Redis is unreachable: %w", errTimeout))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.blind = true // of no account once there is a cursor
	return f.generation.Load()
}

func (f *follower) sync(ctx context.Context) error {
	f.mu.Lock()
	r := f.next
	f.mu.Unlock()
	if err := f.server.down(); err != nil {
		return err
	}
	nudge(f.bell)
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	case <-f.server.ctx.Done():
		return errClosed
	}
}

func (f *follower) lag() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Since(f.caughtUp)
}

// run follows the log until the server's context ends. Its reads are also the probes of a dead server.
func (f *follower) run() {
	err := f.serveRound(firstCall)
	close(f.tried)
	timer := time.NewTimer(polling.heartbeat)
	defer timer.Stop()
	for failures := 0; ; err = f.serveRound(probe) {
		bell := f.bell
		if err == nil {
			failures = 0
			timer.Reset(polling.heartbeat)
		} else {
			bell = nil
			timer.Reset(retryPause(failures))
			failures++
		}
		select {
		case <-bell:
		case <-timer.C:
		case <-f.server.ctx.Done():
			return
		}
	}
}

func (f *follower) serveRound(u urgency) error {
	r, began := f.beginRound(), time.Now()
	for more := true; more && r.err == nil; {
		more, r.err = f.readPage(u)
	}
	if r.err == nil {
		f.mu.Lock()
		f.caughtUp = began
		f.mu.Unlock()
	} else {
		// A link that cannot follow must not share, even if the server answers. Whoever has joined the next round
		// did so before the outage was known, and should not wait for a probe.
		f.server.markDown(r.err)
		next := f.beginRound()
		next.err = r.err
		close(next.done)
	}
	close(r.done)
	return r.err
}

func (f *follower) beginRound() *round {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.next
	f.next = &round{done: make(chan struct{})}
	return r
}

func (f *follower) readPage(u urgency) (more bool, err error) {
	blank := noticeBodies(f.origin, nil)[0]
	r, err := f.server.eval(u, followScript, f.layout.log,
		f.layout.channel, randomHex(saltWidth), blank, pageSize, f.cursor.id, f.cursor.mark)
	if err != nil {
		return false, err
	}
	current := f.generation.Load()
	p, ok := parsePage(r, f.origin, current)
	if !ok {
		return false, fmt.Errorf("redistier: %w", errMalformed)
	}
	if p.notices == 0 {
		return false, nil
	}
	// The generation changes before the cache is reset. The other way round, a load that began between the two would
	// keep a record of the old generation.
	f.cursor = p.cursor
	f.mu.Lock()
	f.generation.Store(p.generation)
	if current == nil {
		p.reset = f.blind
	}
	f.mu.Unlock()
	f.deliver(p.news)
	if p.gap && current != nil {
		f.server.log.Write(slog.LevelWarn, "levee: invalidations may have been missed; the cache starts afresh")
	}
	return p.notices == pageSize, nil
}

// page is a reply of the follow script.
type page struct {
	news
	gap        bool
	notices    int
	cursor     cursor
	generation *generation
}

func parsePage(r reply, origin string, current *generation) (page, bool) {
	if len(r.texts)%2 != 1 {
		return page{}, false
	}
	p := page{gap: r.texts[0] != "next", notices: len(r.texts) / 2, generation: current}
	p.reset = p.gap
	for rest := r.texts[1:]; len(rest) > 0; rest = rest[2:] {
		p.cursor = cursor{id: rest[0], mark: rest[1][:min(len(rest[1]), markWidth)]}
		n, intact := decodeNotice(rest[1])
		foreign := !intact || n.origin != origin
		if n.generation != "" && (p.generation == nil || n.generation != p.generation.id) {
			micros, _ := parseDigits(n.generation[:microsWidth], microsWidth)
			p.generation = &generation{id: n.generation, began: r.latest(min(micros, r.micros))}
			p.reset = p.reset || foreign
		}
		p.reset = p.reset || !intact
		if foreign {
			p.keys = append(p.keys, n.keys...)
		}
	}
	if p.reset {
		p.keys = nil
	}
	return p, p.generation != nil && (p.notices > 0 || !p.gap)
}
