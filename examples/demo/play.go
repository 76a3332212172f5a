package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// firstAbsentID is above every product's id.
const firstAbsentID = 1_000_000_000

// outcome is what a scenario did to the database and to the callers.
type outcome struct {
	load
	failed, stale int
	p99           time.Duration
}

// play sends the scenario's requests, which are the same for every contender, to a new cache. A wrong answer is an
// error.
func (s scenario) play(ctx context.Context, db *database, c contender) (_ outcome, err error) {
	runtime.GC() // so that nobody pays for the garbage of the run before
	repo := &repository{pool: db.pool, delay: cmp.Or(s.slowQuery, roundTrip)}
	cache, err := c.open(repo, s)
	if err != nil {
		return outcome{}, err
	}
	defer func() { err = errors.Join(err, cache.Close()) }()
	if err := cache.Ready(ctx); err != nil {
		return outcome{}, err
	}
	if s.hot > 0 {
		if err := cache.Warm(ctx, firstIDs(s.hot)); err != nil {
			return outcome{}, err
		}
		repo.meter.forget()
	}

	var (
		group  errgroup.Group
		failed atomic.Int64
		waits  = make([]time.Duration, s.requests)
		random = rand.New(rand.NewPCG(1, 2))
		start  = time.Now()
	)
	repo.meter.start()
	if s.downUntil > 0 {
		group.Go(func() error { return db.fail(s.downFrom, s.downUntil) })
	}
	for i := 0; i < s.requests && ctx.Err() == nil; i++ {
		due := start.Add(s.over * time.Duration(i) / time.Duration(s.requests))
		time.Sleep(time.Until(due))
		id := s.id(i, random)
		group.Go(func() error {
			p, err := cache.Get(ctx, id)
			waits[i] = time.Since(due)
			absent := errors.Is(err, sql.ErrNoRows)
			if err != nil && !absent {
				failed.Add(1)
			} else if absent != s.absent || !absent && p.ID != id {
				return fmt.Errorf("wrong answer for id %d: %+v, not found: %t", id, p, absent)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), context.Cause(ctx)); err != nil {
		return outcome{}, err
	}
	slices.Sort(waits)
	return outcome{
		load:   repo.meter.read(),
		failed: int(failed.Load()),
		stale:  int(cache.Stats().StaleAnswers),
		p99:    waits[len(waits)*99/100],
	}, nil
}

func (s scenario) id(request int, random *rand.Rand) int64 {
	switch {
	case s.absent:
		return firstAbsentID + int64(request)
	case s.hot > 0:
		return 1 + random.Int64N(int64(s.hot))
	default:
		return 1 + int64(request)
	}
}

func firstIDs(n int) []int64 {
	ids := make([]int64, n)
	for i := range ids {
		ids[i] = 1 + int64(i)
	}
	return ids
}
