package admit

import (
	"context"
	"time"

	"github.com/levee/levee/internal/clock"
)

// timedContext is the standard context behind a Call. It costs a timer, so it is made when the loader first looks.
type timedContext struct {
	context.Context
	cancel context.CancelFunc
}

// over stands in for the context of a call that ended before its loader looked.
var over = new(timedContext)

type callKey struct{}

// CallOf returns the call whose loader made ctx, or nil.
func CallOf(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

func (c *Call) context() context.Context {
	for {
		old := c.timed.Load()
		if old != nil && old != over {
			return old.Context
		}
		timed := new(timedContext)
		if deadline, ok := c.Deadline(); ok {
			timed.Context, timed.cancel = context.WithDeadline(context.Background(), deadline)
		} else {
			timed.Context, timed.cancel = context.WithCancel(context.Background())
		}
		if old == over {
			timed.cancel()
		}
		if c.timed.CompareAndSwap(old, timed) {
			return timed.Context
		}
		timed.cancel()
	}
}

func (c *Call) cancel() {
	if !c.timed.CompareAndSwap(nil, over) {
		if timed := c.timed.Load(); timed != over {
			timed.cancel()
		}
	}
}

// Deadline implements context.Context.
func (c *Call) Deadline() (time.Time, bool) {
	g := c.lane.guard
	if deadline := c.Began.Add(g.cfg.Timeout); deadline != clock.Forever {
		return g.clock.Wall(deadline), true
	}
	return time.Time{}, false
}

// Done implements context.Context.
func (c *Call) Done() <-chan struct{} { return c.context().Done() }

// Err implements context.Context.
func (c *Call) Err() error { return c.context().Err() }

// Value implements context.Context. Asking the standard context lets derived ones attach to it without a goroutine.
func (c *Call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	if timed := c.timed.Load(); timed != nil && timed != over {
		return timed.Value(key)
	}
	return nil
}

// String keeps fmt from reading the call's fields.
func (c *Call) String() string { return "levee.LoadContext" }

// WithValues returns a context that ends with the call and has the values of another.
func (c *Call) WithValues(values context.Context) context.Context { return valuedCall{c, values} }

type valuedCall struct {
	*Call
	values context.Context
}

func (c valuedCall) Value(key any) any {
	if value := c.Call.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}
