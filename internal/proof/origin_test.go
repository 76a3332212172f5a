package proof

import (
	"context"
	"database/sql"
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var errOrigin = errors.New("the origin failed")

// value is one word, so that a cache without weights overwrites it in place and one with weights does not.
type value struct{ *source }

// source says where a value came from, so that no answer can pass for another.
type source struct {
	key, version int
	// One of these is set.
	load     *load
	set      *call
	fallback bool
}

// moment has a tick, which orders events, and the virtual time, which many events share.
type moment struct {
	tick int64
	at   time.Duration
}

type span struct{ began, ended moment }

// load is one loader call.
type load struct {
	span
	keys []int
	// answered is set if the call returned no error but not-found. Then missing has the keys without a row.
	answered bool
	missing  []int
}

type row struct {
	version int
	exists  bool
}

// origin is a table in which each insert, update and delete gives a row its next version.
type origin struct {
	plan  *plan
	dice  *dice
	epoch time.Time
	ticks atomic.Int64
	over  chan struct{} // releases the loaders that hang

	mu    sync.Mutex
	rows  []row
	loads []*load // in the order of their starts
}

func newOrigin(p *plan) *origin {
	return &origin{
		plan: p, dice: newDice(p.seed, 1), epoch: time.Now(), over: make(chan struct{}), rows: make([]row, p.keys),
	}
}

func (o *origin) now() moment { return moment{o.ticks.Add(1), time.Since(o.epoch)} }

// pause sleeps whole milliseconds, so that goroutines often wake in the same instant, and then yields.
func pause(d *dice, pace int) {
	time.Sleep(time.Duration(d.below(pace+1)) * ms)
	for range d.below(3) {
		runtime.Gosched()
	}
}

func (o *origin) row(key int) row {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.rows[key]
}

func (o *origin) commit(key int, exists bool) *call {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.rows[key] = row{o.rows[key].version + 1, exists}
	return &call{kind: commit, span: span{o.now(), o.now()}, rows: map[int]row{key: o.rows[key]}}
}

func (o *origin) loadOne(ctx context.Context, key int) (value, error) {
	values, err := o.loadMany(ctx, []int{key})
	if err == nil && len(values) == 0 {
		err = sql.ErrNoRows
	}
	return values[key], err
}

func (o *origin) loadMany(ctx context.Context, keys []int) (map[int]value, error) {
	l := &load{keys: slices.Clone(keys)}
	o.mu.Lock()
	l.began = o.now()
	o.loads = append(o.loads, l)
	o.mu.Unlock()
	defer func() { l.ended = o.now() }()

	pause(o.dice, o.plan.originPace/3)
	values := map[int]value{}
	for _, key := range keys {
		if row := o.row(key); row.exists {
			values[key] = value{&source{key: key, version: row.version, load: l}}
		} else {
			l.missing = append(l.missing, key)
		}
	}
	pause(o.dice, o.plan.originPace)
	if err := o.misbehave(ctx.Done(), o.over); err != nil {
		return values, err
	}
	l.answered = true
	return values, nil
}

// misbehave sometimes fails, panics, exits, or hangs: until heeded is closed, for a while, or until ignored is.
func (o *origin) misbehave(heeded, ignored <-chan struct{}) error {
	if !o.dice.percent(o.plan.faults) {
		return nil
	}
	switch o.dice.below(12) {
	case 0:
		panic(errOrigin)
	case 1:
		runtime.Goexit()
	case 2:
		<-heeded
	case 3, 4:
		time.Sleep(o.plan.guard.Timeout * time.Duration(1+o.dice.below(3)))
		return nil
	case 5:
		<-ignored
		return nil
	}
	return errOrigin
}

// scan misses the rows that are inserted behind it, as a scan of a real table does.
func (o *origin) scan(ctx context.Context, add func(int)) error {
	for key := range o.plan.keys {
		if o.row(key).exists {
			add(key)
		}
		pause(o.dice, o.plan.originPace)
		if key == 0 {
			if err := o.misbehave(ctx.Done(), ctx.Done()); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
