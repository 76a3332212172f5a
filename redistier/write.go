package redistier

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/tier"
)

// change is a write of some entries, or of all.
type change struct {
	names []string
	all   bool
}

type queuedWrite struct {
	change
	result chan error
}

// writer takes writes to Redis, and keeps those that fail for replay.
type writer struct {
	server *server
	layout layout
	memory time.Duration // how long an entry says that it was written
	origin string        // signs notices
	queue  lane[queuedWrite]
	next   urgency // of the next write; belongs to the queue's worker
	// applied is told of a change that has reached Redis, before anyone else. If it fails, so does the write.
	applied func(change) error

	retry    chan struct{}
	stop     chan struct{}
	replayer sync.WaitGroup
	deferred atomic.Int64 // the size of the backlog

	mu        sync.Mutex
	backlog   backlog
	replaying bool
}

func newWriter(s *server, l layout, memory time.Duration) *writer {
	w := &writer{
		server: s, layout: l, memory: memory, origin: randomHex(originWidth),
		applied: func(change) error { return nil },
		retry:   make(chan struct{}, 1), stop: make(chan struct{}),
	}
	w.queue.width = 1
	w.queue.fit = fitAll
	w.queue.run = w.writeTogether
	return w
}

func (w *writer) write(c change) error {
	result := make(chan error, 1)
	if !w.queue.push(queuedWrite{c, result}) {
		return errClosed
	}
	return <-result
}

func (w *writer) writeTogether(batch []queuedWrite) {
	var merged change
	for _, queued := range batch {
		merged.names = append(merged.names, queued.names...)
		merged.all = merged.all || queued.all
	}
	err := w.apply(w.next, merged)
	w.next = routine
	if err != nil {
		w.postpone(merged)
		err = fmt.Errorf("%w: %w", tier.ErrDeferred, err)
	}
	for _, queued := range batch {
		queued.result <- err
	}
}

// apply erases entries before it announces them. The other way round, a process could drop its copy and fetch the
// same record again.
func (w *writer) apply(u urgency, c change) error {
	if c.all {
		if err := w.announce(u, "clear", nil); err != nil {
			return err
		}
		return w.applied(c)
	}
	for rest := c.names; len(rest) > 0; {
		names := rest[:fitBytes(rest, func(name string) int { return len(name) })]
		rest = rest[len(names):]
		if _, err := w.server.evalEach(u, eraseScript, names, []any{w.memory.Milliseconds() + 1}, nil); err != nil {
			return err
		}
		if err := w.announce(u, "keys", names); err != nil {
			return err
		}
	}
	return w.applied(c)
}

func (w *writer) announce(u urgency, kind string, names []string) error {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = name[len(w.layout.entryPrefix):]
	}
	args := []any{w.layout.channel, randomHex(saltWidth), kind}
	for _, body := range noticeBodies(w.origin, keys) {
		args = append(args, body)
	}
	_, err := w.server.eval(u, announceScript, w.layout.log, args...)
	return err
}
