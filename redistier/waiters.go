package redistier

import (
	"hash/crc32"
	"sync"
	"time"
)

// waiters holds the asks whose keys are leased to someone else.
//
// A call to wake can overtake the reply that makes an ask wait. So wakes are numbered, and park declines if a name with
// the same hash has been woken since the ask was sent.
type waiters[T comparable] struct {
	resume func([]T)

	mu      sync.Mutex
	parked  map[string]map[T]*time.Timer
	serial  uint64
	lastAll uint64
	last    [1024]uint64
}

func (w *waiters[T]) lastOf(name string) *uint64 {
	return &w.last[crc32.Checksum([]byte(name), castagnoli)%uint32(len(w.last))]
}

// mark is taken before an ask is sent, and given to park.
func (w *waiters[T]) mark() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.serial
}

// park resumes item when name is woken, or after limit. It reports false if item should be sent again now.
func (w *waiters[T]) park(name string, item T, mark uint64, limit time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if max(w.lastAll, *w.lastOf(name)) > mark {
		return false
	}
	if w.parked == nil {
		w.parked = make(map[string]map[T]*time.Timer)
	}
	if w.parked[name] == nil {
		w.parked[name] = make(map[T]*time.Timer)
	}
	w.parked[name][item] = time.AfterFunc(limit, func() { w.wake(name) })
	return true
}

func (w *waiters[T]) wake(name string) {
	w.mu.Lock()
	w.serial++
	*w.lastOf(name) = w.serial
	woken := w.parked[name]
	delete(w.parked, name)
	w.mu.Unlock()
	w.release(woken)
}

func (w *waiters[T]) wakeAll() {
	w.mu.Lock()
	w.serial++
	w.lastAll = w.serial
	parked := w.parked
	w.parked = nil
	w.mu.Unlock()
	for _, woken := range parked {
		w.release(woken)
	}
}

func (w *waiters[T]) release(woken map[T]*time.Timer) {
	if len(woken) == 0 {
		return
	}
	items := make([]T, 0, len(woken))
	for item, timer := range woken {
		timer.Stop()
		items = append(items, item)
	}
	w.resume(items)
}
