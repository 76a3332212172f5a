package redistier

import (
	"runtime"
	"sync"
	"time"
)

// lane gathers concurrent work into batches. A lone item leaves at once; items that arrive while a batch runs
// leave together, and get another worker only if they overflow a batch. An idle lane has no goroutine.
type lane[T any] struct {
	width int           // workers at most
	fit   func([]T) int // how many of the waiting items make the next batch: at least one
	run   func([]T)

	mu      sync.Mutex
	queue   []T
	workers int
	closed  bool
	running sync.WaitGroup
}

// push reports false if the lane is closed.
func (l *lane[T]) push(items ...T) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	l.queue = append(l.queue, items...)
	if len(items) > 0 && (l.workers == 0 || l.workers < l.width && l.fit(l.queue) < len(l.queue)) {
		l.workers++
		l.running.Go(l.work)
	}
	return true
}

func (l *lane[T]) work() {
	for batch := l.take(); batch != nil; batch = l.take() {
		l.run(batch)
		clear(batch) // the queue may go on using the same array
		if len(batch) > 1 {
			l.gather(len(batch))
		}
	}
}

// gatherTime ends the gathering in a process whose cores are all busy, where one yield can take milliseconds.
const gatherTime = 100 * time.Microsecond

// gather yields to n callers who were just answered for as long as they bring more, which then leaves as one batch.
func (l *lane[T]) gather(n int) {
	for before, began := 0, time.Now(); time.Since(began) < gatherTime; {
		runtime.Gosched()
		l.mu.Lock()
		queued := len(l.queue)
		l.mu.Unlock()
		if queued <= before || queued >= n {
			return
		}
		before = queued
	}
}

func (l *lane[T]) take() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.queue = nil
		l.workers--
		return nil
	}
	n := l.fit(l.queue)
	batch := l.queue[:n:n]
	l.queue = l.queue[n:]
	return batch
}

// close returns when everything that was pushed has run.
func (l *lane[T]) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.running.Wait()
}

func fitAll[T any](waiting []T) int { return len(waiting) }
