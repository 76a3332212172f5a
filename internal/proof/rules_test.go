package proof

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/levee/levee"
)

// check returns the first broken promise.
func (h *history) check() error {
	for _, c := range h.calls {
		err := errors.Join(h.endsProperly(c), h.errorHasCause(c))
		for key, answer := range c.answers {
			if answer == nil {
				err = errors.Join(err, h.absenceHasSource(c, key))
			} else if unfounded := h.valueHasSource(c, key, answer); unfounded != nil {
				err = errors.Join(err, unfounded)
			} else {
				err = errors.Join(err, h.withinLife(c, answer), h.withinLag(c, answer))
			}
		}
		if err != nil {
			return fmt.Errorf("%v: %w", c, err)
		}
	}
	for i, l := range h.loads {
		earlier := h.loads[:i]
		err := errors.Join(h.withinGuard(l, earlier), h.aloneOrOvertaking(l, earlier), h.needed(l, earlier))
		if err != nil {
			return fmt.Errorf("%v: %w", l, err)
		}
	}
	return errors.Join(h.linearizable(), h.cameToRest())
}

func broken(is bool, promise string) error {
	if is {
		return errors.New(promise)
	}
	return nil
}

func (h *history) anyCall(test func(*call) bool) bool { return slices.ContainsFunc(h.calls, test) }

func (h *history) closedBy(m moment) bool {
	return h.anyCall(func(c *call) bool { return c.kind == closeCache && c.began.tick < m.tick })
}

func (h *history) endsProperly(c *call) error {
	if c.keys == nil {
		return nil
	}
	took, hooks := c.ended.at-c.began.at, time.Duration(2*len(c.keys)*validKeyPace)*ms
	if !h.plan.validKey {
		hooks = 0
	}
	return errors.Join(broken(took >= patience, "the caller starved"),
		broken(took > c.limit+hooks, "the call outlasted its context"))
}

func (h *history) errorHasCause(c *call) error {
	switch {
	case c.kind == peek || c.kind == closeCache || c.kind == commit || c.kind == setPinned:
		return nil
	case c.err == nil:
		closed := h.plan.closes &&
			h.anyCall(func(other *call) bool { return other.kind == closeCache && other.ended.tick < c.began.tick })
		return broken(closed, "a closed cache answered")
	case errors.Is(c.err, levee.ErrClosed):
		return broken(!h.closedBy(c.ended), "an open cache said that it was closed")
	case c.keys == nil:
		return errors.New("a write failed")
	case errors.Is(c.err, context.Canceled) && c.limit == 0,
		errors.Is(c.err, context.DeadlineExceeded) && c.ended.at-c.began.at >= c.limit,
		errors.Is(c.err, levee.ErrOverloaded) && !h.plan.calm:
		return nil
	}
	failed := slices.ContainsFunc(h.loads, func(l *load) bool {
		return (!l.answered || h.timedOut(l)) && l.ended.at >= c.began.at && l.began.at <= c.ended.at &&
			slices.ContainsFunc(l.keys, func(key int) bool { return slices.Contains(c.keys, key) })
	})
	return broken(!failed, "no load failed during the call")
}

func (h *history) timedOut(l *load) bool { return l.ended.at-l.began.at >= h.plan.guard.Timeout }

func (h *history) valueHasSource(c *call, key int, answer *levee.Result[value]) error {
	v := answer.Value
	switch {
	case v.key != key || !slices.Contains(c.keys, key):
		return errors.New("the value is another key's")
	case v.fallback:
		return broken(h.plan.calm && !h.plan.closes || answer.Source != 0 && answer.Source != levee.SourceFallback,
			"a fallback was cached, or had no cause")
	case v.load != nil:
		return broken(!v.load.answered || h.timedOut(v.load), "the value is from a load that failed or was abandoned")
	}
	return broken(v.set == nil, "the value is made up")
}

// absenceHasSource leaves what a gate says to the model.
func (h *history) absenceHasSource(c *call, key int) error {
	found := h.plan.gate != noGate || slices.ContainsFunc(h.loads, func(l *load) bool {
		return l.answered && slices.Contains(l.missing, key) && l.ended.tick < c.ended.tick &&
			(l.ended.at >= c.began.at || c.began.at-l.began.at < h.plan.notFoundTTL())
	})
	return broken(!found, "no load found the key absent within NotFoundTTL")
}

// remembered returns a time at or after which the answer was taken from memory, unless a load may have given it.
func remembered(c *call, answer *levee.Result[value]) (at time.Duration, surely bool) {
	if answer.Source == levee.SourceMemory {
		return c.ended.at, true
	}
	v := answer.Value
	return c.began.at, v.set != nil || v.load != nil && v.load.ended.at < c.began.at
}

func (h *history) withinLife(c *call, answer *levee.Result[value]) error {
	servedAt, surely := remembered(c, answer)
	if !surely {
		return nil
	}
	v, o := answer.Value, &h.plan.options
	var age, window time.Duration
	if v.set != nil {
		age = servedAt - v.set.ended.at
	} else {
		age = servedAt - v.load.began.at
	}
	switch {
	case h.plan.ttlOf(v) == 0:
		return errors.New("a value with no TTL was cached")
	case answer.Source == levee.SourceMemory && !answer.Stale:
	case h.plan.calm && !h.plan.closes && o.SoftTimeout == 0:
		window = o.StaleWhileRevalidate
	default:
		window = max(o.StaleWhileRevalidate, o.StaleIfError)
	}
	return broken(max(age, 0)-h.plan.ttlOf(v) >= window, "the value is older than its TTL and its stale window")
}

func (h *history) withinLag(c *call, answer *levee.Result[value]) error {
	servedAt, surely := remembered(c, answer)
	l, lag := answer.Value.load, h.plan.options.ReplicaLag
	if !surely || l == nil || lag == 0 {
		return nil
	}
	lastWrite, raced := -lag, false
	for _, w := range h.calls[2*h.plan.keys:] { // the first calls were made before there was a cache
		if w.writes(answer.Value.key) && w.ended.at <= l.began.at {
			lastWrite = max(lastWrite, w.ended.at)
			raced = raced || w.ended.tick > l.began.tick
		}
	}
	return broken(!raced && l.began.at < lastWrite+lag && servedAt >= lastWrite+lag,
		"a value that was loaded within ReplicaLag of a write was kept beyond it")
}

func (h *history) withinGuard(l *load, earlier []*load) error {
	g := h.plan.guard
	holding, all, lately := 1, 1, 1.0
	for _, e := range earlier {
		age := l.began.at - e.began.at
		if e.ended.tick > l.began.tick {
			all++
			if age <= g.Timeout {
				holding++
			}
		}
		if age < time.Second {
			lately++
		}
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(l.keys)))
	batch := h.plan.options.MaxBatch
	return errors.Join(
		broken(holding > g.MaxLoads, "more than MaxLoads calls ran"),
		broken(all > 2*g.MaxLoads, "more than MaxLoads abandoned calls gave their slots back"),
		broken(g.LoadsPerSecond > 0 && lately > math.Ceil(g.LoadsPerSecond), "more than LoadsPerSecond calls began"),
		broken(len(l.keys) == 0 || batch > 0 && len(l.keys) > batch, "the batch is empty or above MaxBatch"),
		broken(len(distinct) < len(l.keys), "the batch repeats a key"))
}

// writtenBetween goes by time, since the cache counts a load as begun a moment before the loader does.
func (h *history) writtenBetween(key int, first, second *load) bool {
	return h.anyCall(func(w *call) bool {
		return w.writes(key) && w.ended.at >= first.began.at && w.began.at <= second.began.at
	})
}

func (h *history) aloneOrOvertaking(l *load, earlier []*load) error {
	for _, key := range l.keys {
		running := 1
		for _, e := range earlier {
			abandoned := l.began.at-e.began.at >= h.plan.guard.Timeout
			if e.ended.tick < l.began.tick || abandoned || !slices.Contains(e.keys, key) {
				continue
			}
			if running++; running > 2 {
				return errors.New("three loads of one key ran at once")
			}
			if !h.writtenBetween(key, e, l) {
				return errors.New("two loads of one key ran at once, with no write between them")
			}
		}
	}
	return nil
}

// needed finds a key that was loaded again though its last result had to be in memory, and not yet due.
func (h *history) needed(l *load, earlier []*load) error {
	p, o := h.plan, &h.plan.options
	if !p.calm || p.pins || p.setsRows || p.ttlFor || o.MaxEntries > 0 || o.MaxWeight > 0 || o.ReplicaLag > 0 {
		return nil
	}
	for _, key := range l.keys {
		for _, e := range earlier {
			ttl := o.TTL
			if slices.Contains(e.missing, key) {
				ttl = p.notFoundTTL()
			}
			// No plan's jitter takes more than half of a life, nor its refresh more than half of the rest.
			if slices.Contains(e.keys, key) && l.began.at-e.began.at < ttl/4 && !h.writtenBetween(key, e, l) {
				return errors.New("a key was loaded twice, with no write in between")
			}
		}
	}
	return nil
}

func (h *history) cameToRest() error {
	s, o := h.stats, &h.plan.options
	return errors.Join(
		broken(s.Running+s.Queued > 0, "loads went on with nobody asking"),
		broken(o.MaxEntries > 0 && s.Entries > o.MaxEntries, "the cache held more than MaxEntries"),
		broken(s.Weight > o.MaxWeight, "the cache held more than MaxWeight"))
}
