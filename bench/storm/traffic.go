package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

// slack forgives the scheduler: a peer counts a TTL from its store, which may come this long after the query's end.
const slack = 10 * time.Millisecond

var errWrongRow = errors.New("the cache answered with another row, or none")

// openLoop starts request i at i/perSecond, each on its own goroutine, however slow the earlier ones are, for as long
// as more says. It returns when the last has started; wait waits for the answers.
func openLoop(perSecond int, more func(i int) bool, request func(i int)) (wait func()) {
	var running sync.WaitGroup
	start := time.Now()
	for i := 0; more(i); i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		running.Go(func() { request(i) })
	}
	return running.Wait
}

// each calls do for the ids below n, from a fixed number of callers.
func each(n, callers int, do func(id int64) error) error {
	var group errgroup.Group
	for caller := range callers {
		group.Go(func() error {
			for id := caller; id < n; id += callers {
				if err := do(int64(id)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// allAtOnce gets the ids below n, each from its own goroutine, and returns how long they took.
func (c *client) allAtOnce(n int) (time.Duration, error) {
	var group errgroup.Group
	var waiting sync.WaitGroup
	release := make(chan struct{})
	for id := range int64(n) {
		waiting.Add(1)
		group.Go(func() error {
			waiting.Done()
			<-release
			return c.read(context.Background(), id).err
		})
	}
	waiting.Wait()
	start := time.Now()
	close(release)
	err := group.Wait()
	return time.Since(start), err
}

// answer is one finished read.
type answer struct {
	asked time.Time
	took  time.Duration
	row   origin.Row
	err   error
}

type answers []answer

func (all answers) has(i int) bool { return i < len(all) }

func (c *client) read(ctx context.Context, id int64) answer {
	a := answer{asked: time.Now()}
	a.row, a.err = c.get(ctx, id)
	a.took = time.Since(a.asked)
	if a.err == nil && (a.row.ID != id || a.row.ReadAt.IsZero()) {
		a.err = errWrongRow
	}
	return a
}

// steadyReads reads random ids below keys at a fixed rate.
func (c *client) steadyReads(keys, perSecond int, duration time.Duration) answers {
	reads := int(duration.Seconds() * float64(perSecond))
	ids := workload.Uniform(reads, workload.Keys(keys, func(i int) int64 { return int64(i) }))
	all := make(answers, len(ids))
	openLoop(perSecond, all.has, func(i int) { all[i] = c.read(context.Background(), ids[i]) })()
	return all
}

func (a answer) failed() bool { return a.err != nil }

// waited reports whether the read was answered by a query that had not finished when it was asked.
func (a answer) waited() bool { return a.err == nil && a.row.ReadAt.Sub(a.asked) > time.Millisecond }

func olderThan(ttl time.Duration) func(answer) bool {
	return func(a answer) bool { return a.err == nil && a.asked.Sub(a.row.ReadAt) > ttl+slack }
}

func (all answers) count(match func(answer) bool) (n float64) {
	for _, a := range all {
		if match(a) {
			n++
		}
	}
	return n
}

// p99 is in milliseconds.
func (all answers) p99() float64 {
	took := workload.Keys(len(all), func(i int) time.Duration { return all[i].took })
	return milliseconds(report.Quantile(took, 0.99))
}
