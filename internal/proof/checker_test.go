package proof

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
)

// forgery writes a history of one key by hand, one call after another.
type forgery struct {
	history
	clock moment
	row   row
}

func newForgery() *forgery {
	f := &forgery{history: history{plan: &plan{
		keys: 1, gate: bitmapGate,
		guard:   levee.GuardOptions{MaxLoads: 3, Timeout: time.Second},
		options: levee.Options[int, value]{TTL: time.Minute, StaleIfError: time.Minute},
	}}}
	f.commit(true)
	f.write(invalidate)
	return f
}

func (f *forgery) next() span {
	f.clock.tick += 2
	return span{moment{f.clock.tick - 1, f.clock.at}, f.clock}
}

func (f *forgery) write(how kind) *call {
	f.calls = append(f.calls, &call{kind: how, span: f.next(), rows: map[int]row{0: f.row}})
	return f.calls[len(f.calls)-1]
}

func (f *forgery) commit(exists bool) {
	f.row = row{f.row.version + 1, exists}
	f.write(commit)
}

func (f *forgery) set() *levee.Result[value] {
	return &levee.Result[value]{Value: value{&source{version: f.row.version, set: f.write(set)}}}
}

func (f *forgery) load() *levee.Result[value] {
	l := &load{span: f.next(), keys: []int{0}, answered: true}
	f.loads = append(f.loads, l)
	return &levee.Result[value]{Value: value{&source{version: f.row.version, load: l}}}
}

func (f *forgery) read(answer *levee.Result[value]) {
	f.calls = append(f.calls,
		&call{kind: get, span: f.next(), keys: []int{0}, answers: map[int]*levee.Result[value]{0: answer}})
}

// endless makes a span overlap all that follows.
func endless(s *span) { s.ended.tick = 1000 }

// Each case is played twice. Its two histories differ in one detail, and only the bad one may be rejected.
func TestTheChecksRejectBadHistories(t *testing.T) {
	const outdated = "older than a write"
	for name, c := range map[string]struct {
		complaint string
		forge     func(f *forgery, bad bool)
	}{
		"old value after Invalidate": {outdated, func(f *forgery, bad bool) {
			old := f.load()
			f.commit(true)
			if w := f.write(invalidate); !bad {
				endless(&w.span)
			}
			f.read(old)
		}},
		"announced row denied": {outdated, func(f *forgery, bad bool) {
			f.commit(false)
			f.commit(true)
			if bad {
				f.write(clearAll)
			}
			f.read(nil)
		}},
		"racing Sets both win": {outdated, func(f *forgery, bad bool) {
			first, second := f.set(), f.set()
			a, b := first.Value.set, second.Value.set
			a.ended, b.began = b.began, a.ended // they overlap
			f.read(first)
			if bad {
				f.read(second)
			}
		}},
		"made-up value": {"made up", func(f *forgery, bad bool) {
			answer := f.load()
			if bad {
				answer.Value = value{&source{}}
			}
			f.read(answer)
		}},
		"past the stale window": {"older than its TTL", func(f *forgery, bad bool) {
			answer := f.load()
			if f.clock.at += 2*time.Minute - 1; bad {
				f.clock.at++
			}
			f.read(answer)
		}},
		"two loads with no write": {"no write between", func(f *forgery, bad bool) {
			f.clock.at++
			endless(&f.load().Value.load.span)
			if !bad {
				f.write(invalidate)
			}
			f.load()
		}},
		"three loads": {"three loads", func(f *forgery, bad bool) {
			endless(&f.load().Value.load.span)
			if second := f.load(); bad {
				endless(&second.Value.load.span)
			}
			f.load()
		}},
		"above MaxLoads": {"more than MaxLoads calls", func(f *forgery, bad bool) {
			if bad {
				f.plan.guard.MaxLoads = 1
			}
			endless(&f.load().Value.load.span)
			f.load()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			good, bad := newForgery(), newForgery()
			c.forge(good, false)
			c.forge(bad, true)
			require.NoError(t, good.check())
			require.ErrorContains(t, bad.check(), c.complaint)
		})
	}
}
