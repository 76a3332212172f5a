package main

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

func (b *bench) coldKeys() error {
	keys := workload.Keys(1000, workload.ID)
	samples, err := sample(b.Rounds, b.Caches.Of(contenders...), func(name string) (int, error) {
		f := b.newFleet(name, origin.Default())
		defer f.stop()
		if err := f.grow(fleetSize); err != nil {
			return 0, err
		}
		err := f.readTogether(func(int) []int64 { return keys }, nil)
		return f.origin.Stats().Queries, err
	})
	exact := !slices.ContainsFunc(samples[withTier], func(loads int) bool { return loads != len(keys) })
	addRow(b, "4 processes, the same 1,000 cold keys: loads", medians(samples, itself), report.Count,
		goal{rueidis, "1,000 in every round", exact})
	return err
}

type floodCost struct{ queries, calls, logReads int }

// flood spreads requests for distinct absent keys over a fleet, or sends them all to one process without Redis.
func (b *bench) flood() error {
	const rowCount, requests = 100_000, 40_000
	ids := workload.Keys(rowCount+requests, workload.ID)
	present, absent := ids[:rowCount], ids[rowCount:]
	database := origin.Default()
	database.Exists = func(int64) bool { return false } // Only absent keys are asked for.

	measure := func(name string) (cost floodCost, err error) {
		f, size := b.newFleet(name, database), fleetSize
		defer f.stop()
		if name == alone {
			size = 1
		}
		f.scan = func(_ context.Context, add func(int64)) error {
			for _, id := range present {
				add(id)
			}
			return nil
		}
		if err = f.grow(size); err != nil {
			return cost, err
		}
		shareOf := func(i int) []int64 { return absent[i*requests/size : (i+1)*requests/size] }
		err = f.readTogether(shareOf, sql.ErrNoRows)
		for _, p := range f.processes {
			calls, logReads := p.calls.peaks()
			cost.calls, cost.logReads = max(cost.calls, calls), max(cost.logReads, logReads)
		}
		cost.queries = f.origin.Stats().Queries
		return cost, err
	}
	samples, err := sample(b.Rounds, b.Caches.Of(withTier, alone), measure)
	if err != nil {
		return err
	}
	peers, err := sample(1, b.Caches.Of(rueidis, goRedis), measure) // Their count has no chance in it.
	queries := medians(samples, func(c floodCost) int { return c.queries })
	for name, costs := range peers {
		queries[name] = costs[0].queries
	}
	delete(samples, alone)
	logReads := medians(samples, func(c floodCost) int { return c.logReads })

	// The queries are false positives of filters with random seeds, so equal rates differ by Poisson noise.
	noise := 2 * math.Sqrt(float64(queries[withTier]+queries[alone]))
	const work = "40,000 absent keys over 4 processes: "
	addRow(b, work+"queries", queries, report.Count,
		goal{alone, "no more, within 2 sigma", float64(queries[withTier]-queries[alone]) <= noise})
	addRow(b, work+"most log reads in flight in one", logReads, report.Count,
		goal{target: "1", met: logReads[withTier] == 1})
	addRow(b, work+"the same with the calls for keys that pass the gate",
		medians(samples, func(c floodCost) int { return c.calls }), report.Count, goal{})
	return err
}

// callCounter is a go-redis hook that finds the most calls in flight at once. A pipeline counts as one.
type callCounter struct {
	mu              sync.Mutex
	calls, logReads gauge
}

type gauge struct{ now, peak int }

func (g *gauge) add(n int) {
	g.now += n
	g.peak = max(g.peak, g.now)
}

func (c *callCounter) peaks() (calls, logReads int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls.peak, c.logReads.peak
}

func (c *callCounter) count(cmd redis.Cmder, n int) {
	if cmd.Name() == "hello" || cmd.Name() == "client" { // a handshake, inside the call that dials
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls.add(n)
	if slices.ContainsFunc(cmd.Args(), namesLog) {
		c.logReads.add(n)
	}
}

func namesLog(arg any) bool {
	text, _ := arg.(string)
	return strings.HasSuffix(text, ":log")
}

func (c *callCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (c *callCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		c.count(cmd, 1)
		defer c.count(cmd, -1)
		return next(ctx, cmd)
	}
}

func (c *callCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		c.count(cmds[0], 1)
		defer c.count(cmds[0], -1)
		return next(ctx, cmds)
	}
}
