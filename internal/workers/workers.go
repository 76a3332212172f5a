// Package workers runs tasks on goroutines that it reuses. A new goroutine has to grow its stack, which costs more than
// all the rest of a miss.
package workers

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/levee/levee/internal/stripe"
)

const (
	// seats is the most idle workers. A task's goroutine picks a seat, so a busy caller keeps meeting its own worker.
	seats = 32
	// patience is how long a worker may sit idle.
	patience = 100 * time.Millisecond
)

// Pool starts every task at once. It has no goroutine or timer when it has been idle for a moment.
type Pool[T any] struct {
	run   func(*T)
	seats [seats]seat[T]

	armed  atomic.Bool // dismissal is on its way
	closed atomic.Bool
	mu     sync.Mutex
	timer  *time.Timer
}

type seat[T any] struct {
	idle atomic.Pointer[chan *T]
	_    [56]byte // to a cache line
}

// New returns a pool whose tasks are calls of run. It may panic or exit as a plain goroutine would.
func New[T any](run func(*T)) *Pool[T] { return &Pool[T]{run: run} }

// Go runs task on another goroutine.
func (p *Pool[T]) Go(task *T) {
	s := &p.seats[stripe.Index()%seats]
	if inbox := s.idle.Swap(nil); inbox != nil {
		*inbox <- task
	} else {
		go p.work(s, task)
	}
}

func (p *Pool[T]) work(s *seat[T], task *T) {
	inbox := make(chan *T, 1)
	for ; task != nil; task = <-inbox {
		p.run(task)
		if !s.idle.CompareAndSwap(nil, &inbox) {
			return
		}
		// Seated first, so that a dismissal or Close that this misses finds the worker.
		if p.closed.Load() {
			p.dismiss()
		} else if !p.armed.Load() {
			p.arm()
		}
	}
}

func (p *Pool[T]) arm() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed.Load() && !p.armed.Swap(true) {
		p.timer = time.AfterFunc(patience, p.dismiss)
	}
}

func (p *Pool[T]) dismiss() {
	p.armed.Store(false)
	for i := range p.seats {
		if inbox := p.seats[i].idle.Swap(nil); inbox != nil {
			close(*inbox)
		}
	}
}

// Close ends the idle workers, and the others when their tasks return.
func (p *Pool[T]) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed.Store(true)
	if p.timer != nil {
		p.timer.Stop()
	}
	p.dismiss()
}
