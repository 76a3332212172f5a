package redistier

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// maxBacklog is the number of deferred keys above which they become one Clear.
const maxBacklog = 10_000

// backlog is the writes that await replay. Each has a serial number, so that a replay does not strike off a write
// that was deferred again while it ran.
type backlog struct {
	serial uint64
	names  map[string]uint64
	all    uint64 // zero without a Clear
}

func (b *backlog) add(c change) {
	b.serial++
	if b.names == nil {
		b.names = make(map[string]uint64)
	}
	for _, name := range c.names {
		if c.all = c.all || len(b.names) > maxBacklog; c.all {
			break
		}
		b.names[name] = b.serial
	}
	if c.all || len(b.names) > maxBacklog {
		b.names, b.all = nil, b.serial
	}
}

// strike removes what a replay of c, taken from the backlog at serial, has dealt with.
func (b *backlog) strike(c change, serial uint64) {
	if c.all {
		maps.DeleteFunc(b.names, func(_ string, added uint64) bool { return added <= serial })
		if b.all <= serial {
			b.all = 0
		}
	}
	for _, name := range c.names {
		if b.names[name] <= serial {
			delete(b.names, name)
		}
	}
}

func (b *backlog) size() int64 {
	if b.all != 0 {
		return int64(len(b.names)) + 1
	}
	return int64(len(b.names))
}

// awaitsReplay reports whether Redis may hold a record of name that this process knows to be old.
func (w *writer) awaitsReplay(name string) bool {
	if w.deferred.Load() == 0 {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.backlog.all != 0 || w.backlog.names[name] != 0
}

func (w *writer) postpone(c change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.backlog.add(c)
	w.deferred.Store(w.backlog.size())
	if !w.replaying {
		w.replaying = true
		w.replayer.Go(w.replayUntilDone)
	}
}

func (w *writer) replayUntilDone() {
	for failures := 0; ; failures++ {
		select {
		case <-w.stop:
			return
		case <-w.retry:
		case <-time.After(retryPause(failures)):
		}
		err := w.replay()
		w.mu.Lock()
		replaying := w.backlog.size() > 0 && !errors.Is(err, redis.ErrClosed)
		w.replaying = replaying
		w.mu.Unlock()
		if !replaying {
			return
		}
	}
}

// replay sends the backlog as it stands, and keeps the progress of each call.
func (w *writer) replay() error {
	w.mu.Lock()
	serial := w.backlog.serial
	changes := []change{{all: true}}
	if w.backlog.all == 0 {
		changes = nil
		for names := range slices.Chunk(slices.Collect(maps.Keys(w.backlog.names)), maxBatch) {
			changes = append(changes, change{names: names})
		}
	}
	w.mu.Unlock()
	for _, c := range changes {
		if err := w.apply(probe, c); err != nil {
			return err
		}
		w.mu.Lock()
		w.backlog.strike(c, serial)
		w.deferred.Store(w.backlog.size())
		w.mu.Unlock()
	}
	return nil
}

// close makes a last attempt at the backlog.
func (w *writer) close() error {
	w.queue.close()
	close(w.stop)
	w.replayer.Wait()
	if err := w.replay(); err != nil {
		return fmt.Errorf("redistier: %d deferred writes were not replayed: %w", w.deferred.Load(), err)
	}
	return nil
}
