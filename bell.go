package levee

import "sync"

// bell can be received from once a flight has landed.
type bell chan struct{}

// bells tell a flight's waiters that it has landed. Most flights have one waiter or none, and then allocate nothing.
type bells struct {
	first  bell // has room for one ring, and is used again
	others bell // has no room, and is closed
	calls  []func()
}

func newSpareBells() *sync.Pool { return &sync.Pool{New: func() any { return make(bell, 1) }} }

// add returns the bell for one more waiter. It is called under the shard lock, before the flight has landed.
func (b *bells) add(spare *sync.Pool) bell {
	if b.first == nil {
		b.first = spare.Get().(bell)
		return b.first
	}
	if b.others == nil {
		b.others = make(bell)
	}
	return b.others
}

// ring is called once, after the last add.
func (b *bells) ring() {
	if b.first != nil {
		b.first <- struct{}{}
	}
	if b.others != nil {
		close(b.others)
	}
	for _, call := range b.calls {
		call()
	}
}

// recycle is for a waiter that has heard the bell. One that leaves sooner just drops it, since it may yet ring.
func (b bell) recycle(spare *sync.Pool) {
	if cap(b) == 1 {
		spare.Put(b)
	}
}
