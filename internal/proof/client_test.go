package proof

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/levee/levee"
)

const (
	// patience is far beyond what any plan's guard lets a call take.
	patience = time.Minute
	// validKeyPace is the longest pause of ValidKey, in milliseconds.
	validKeyPace = 2
)

type kind string

const (
	commit     kind = "commit" // at the origin
	invalidate kind = "Invalidate"
	set        kind = "Set"
	clearAll   kind = "Clear"
	get        kind = "Get"
	getMany    kind = "GetMany"
	lookup     kind = "Lookup"
	peek       kind = "Peek"
	warm       kind = "Warm"
	setPinned  kind = "SetPinned"
	closeCache kind = "Close"
)

// call is one call of the cache, or one commit.
type call struct {
	span
	kind kind
	err  error

	// rows is what a commit made, or what the origin held when a write began.
	rows map[int]row

	keys []int
	// limit is how long the caller was willing to wait.
	limit time.Duration
	// answers has the keys for which a read learnt something. The result is nil for not-found.
	answers map[int]*levee.Result[value]
}

// writes reports whether the call is a write to the key that the cache accepted.
func (c *call) writes(key int) bool {
	_, found := c.rows[key]
	return found && c.kind != commit && c.err == nil
}

func (c *call) String() string {
	text := fmt.Sprint(c.span, " ", c.kind)
	if c.rows != nil {
		text += fmt.Sprintf(" %v", c.rows)
	} else {
		text += fmt.Sprintf(" %v within %v:", c.keys, c.limit)
	}
	for key, result := range c.answers {
		switch {
		case result == nil:
			text += fmt.Sprintf(" %d is absent;", key)
		case result.Value.load != nil:
			text += fmt.Sprintf(" %d is v%d of load #%d;", key, result.Value.version, result.Value.load.began.tick)
		case result.Value.set != nil:
			text += fmt.Sprintf(" %d is v%d of Set #%d;", key, result.Value.version, result.Value.set.began.tick)
		default:
			text += fmt.Sprintf(" %d is %+v;", key, result.Value.source)
		}
		if result != nil && c.kind == lookup {
			text += fmt.Sprintf(" from %v, stale %t;", result.Source, result.Stale)
		}
	}
	if c.err != nil {
		text += " " + strings.SplitN(c.err.Error(), "\n", 2)[0]
	}
	return text
}

// client makes random calls, one after another, and records them.
type client struct {
	plan   *plan
	origin *origin
	cache  *levee.Cache[int, value]
	dice   *dice
	calls  []*call
}

func (c *client) run() {
	p, d := c.plan, c.dice
	for range p.steps {
		pause(d, p.clientPace)
		switch {
		case d.percent(p.writes):
			c.write()
		case p.closes && d.percent(2):
			c.record(&call{kind: closeCache}, c.cache.Close)
		case p.pins && d.percent(10):
			c.read(setPinned, c.someKeys())
		case d.percent(25):
			c.read(oneOf(d, getMany, getMany, getMany, warm), c.someKeys())
		default:
			c.read(oneOf(d, get, get, lookup, lookup, peek), []int{d.below(p.keys)})
		}
	}
}

func (c *client) readAll() {
	for key := range c.plan.keys {
		c.read(lookup, []int{key})
	}
}

// someKeys may repeat a key, or return none.
func (c *client) someKeys() []int {
	keys := make([]int, c.dice.below(c.plan.keys+2))
	for i := range keys {
		keys[i] = c.dice.below(c.plan.keys)
	}
	return keys
}

func (c *client) record(made *call, do func() error) {
	made.began = c.origin.now()
	made.err = do()
	made.ended = c.origin.now()
	c.calls = append(c.calls, made)
}

func (c *client) write() {
	p, d := c.plan, c.dice
	key := d.below(p.keys)
	committed := c.origin.commit(key, d.percent(70))
	c.calls = append(c.calls, committed)
	pause(d, p.clientPace/3)

	// A write takes effect even if its context has ended.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if d.percent(p.quitters) {
		cancel()
	}
	w := &call{rows: map[int]row{key: c.origin.row(key)}}
	switch own := committed.rows[key]; {
	case d.percent(8): // nobody announces the row
	case d.percent(12):
		w.kind = clearAll
		for key := range p.keys {
			w.rows[key] = c.origin.row(key)
		}
		c.record(w, func() error { return c.cache.Clear(ctx) })
	case p.setsRows && own.exists && d.percent(50):
		w.kind = set
		c.record(w, func() error { return c.cache.Set(ctx, key, value{&source{key: key, version: own.version, set: w}}) })
	default:
		other := oneOf(d, key, key, d.below(p.keys))
		w.kind, w.rows[other] = invalidate, c.origin.row(other)
		c.record(w, func() error { return c.cache.Invalidate(ctx, key, other) })
	}
}

func (c *client) read(how kind, keys []int) {
	r := &call{kind: how, keys: keys, limit: patience, answers: map[int]*levee.Result[value]{}}
	if c.dice.percent(c.plan.quitters) {
		r.limit = time.Duration(c.dice.below(c.plan.originPace+2)) * ms
	}
	ctx, cancel := context.WithTimeout(context.Background(), r.limit)
	defer cancel()
	if r.limit == 0 && c.dice.percent(50) {
		// This caller leaves within the instant, and not before it.
		ctx, cancel = context.WithCancel(context.Background())
		go func() { pause(c.origin.dice, 0); cancel() }()
	}
	c.record(r, func() error { return c.ask(ctx, r) })
}

func (c *client) ask(ctx context.Context, r *call) (err error) {
	var result levee.Result[value]
	switch r.kind {
	case warm:
		return c.cache.Warm(ctx, r.keys)
	case setPinned:
		return c.cache.SetPinned(ctx, r.keys)
	case getMany:
		values, err := c.cache.GetMany(ctx, r.keys)
		if err == nil {
			for _, key := range r.keys {
				r.answers[key] = nil
			}
		}
		for key, v := range values {
			r.answers[key] = &levee.Result[value]{Value: v}
		}
		return err
	case peek:
		if v, ok := c.cache.Peek(r.keys[0]); ok {
			r.answers[r.keys[0]] = &levee.Result[value]{Value: v, Source: levee.SourceMemory}
		}
		return nil
	case get:
		result.Value, err = c.cache.Get(ctx, r.keys[0])
	default:
		result, err = c.cache.Lookup(ctx, r.keys[0])
	}
	switch {
	case err == nil:
		r.answers[r.keys[0]] = &result
	case errors.Is(err, levee.ErrNotFound):
		r.answers[r.keys[0]], err = nil, nil
	}
	return err
}
