package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
)

// The names of figures that several scenarios have.
const (
	queries    = "queries"
	peakAtOnce = "most queries at once"
	peak100ms  = "most queries in 100 ms"
	failed     = "failed reads"
	pastTTL    = "answers past the TTL"
	p99        = "p99 of a read, ms"
)

// scale shrinks the scenarios for tests.
type scale struct {
	divisor  int // of the numbers of keys and reads
	overload time.Duration
}

var fullScale = scale{divisor: 1, overload: 10 * time.Second}

type options = levee.Options[int64, origin.Row]

func withLoadMany(o *options, db *origin.Origin) { o.Load, o.LoadMany = nil, db.LoadMany }

// refreshing are the caches that can refresh behind a reader or answer with a stale value.
var refreshing = []string{caches.Levee, caches.Otter, caches.Sturdyc}

func scenarios(s scale) []scenario {
	return []scenario{
		absentKeys(s), coldStart(s), hotKey(s), expiryWithLoad(s), expiryWithLoadMany(s), expiryWithStale(s),
		outage(s), deadlines(), overload(s),
	}
}

// figures returns what reached the origin.
func (c *client) figures() figures {
	stats := c.db.Stats()
	return figures{
		queries: float64(stats.Queries), peakAtOnce: float64(stats.PeakAtOnce), peak100ms: float64(stats.Peak100ms),
	}
}

// figuresWith adds what the readers saw.
func (c *client) figuresWith(all answers, ttl time.Duration) figures {
	f := c.figures()
	f[failed], f[pastTTL], f[p99] = all.count(answer.failed), all.count(olderThan(ttl)), all.p99()
	return f
}

func absentKeys(s scale) scenario {
	const evicted, callers = "real entries evicted", 64
	rows, absent := capacity/s.divisor, 40_000/s.divisor
	n := needs{origin: origin.Default(), ttl: time.Hour, tune: func(o *options, _ *origin.Origin) {
		o.Gate = levee.Bloom(caches.Scan(rows, func(i int) int64 { return int64(i) }), levee.GateOptions{})
	}}
	n.origin.Exists = func(id int64) bool { return id < int64(rows) }
	return scenario{
		name:   "absent",
		title:  fmt.Sprintf("%s distinct absent keys, %s real ones, `Bloom`", report.Count(absent), report.Count(rows)),
		caches: allCaches, lines: []line{atMost(queries, 80), atMost(evicted, 0)},
		play: using(n, func(c *client) (figures, error) {
			held := func() (count float64) {
				for id := range int64(rows) {
					if c.has(id) {
						count++
					}
				}
				return count
			}
			if err := each(rows, 1, func(id int64) error { return c.put(origin.Row{ID: id}) }); err != nil {
				return nil, err
			}
			before := held()
			if before < 0.9*float64(rows) {
				return nil, fmt.Errorf("only %.0f of %d rows stayed in the cache", before, rows)
			}
			err := each(absent, callers, func(id int64) error {
				if _, err := c.get(context.Background(), int64(rows)+id); !errors.Is(err, sql.ErrNoRows) {
					return errors.Join(errors.New("an absent key was not reported as such"), err)
				}
				return nil
			})
			f := c.figures()
			f[evicted] = before - held()
			return f, err
		}),
	}
}

func coldStart(s scale) scenario {
	const served = "ms to serve all"
	keys := 10_000 / s.divisor
	n := needs{origin: origin.Default(), ttl: time.Hour, tune: withLoadMany}
	return scenario{
		name: "cold", title: report.Count(keys) + " cold single Gets at once, `LoadMany`",
		caches: allCaches, minRounds: 3,
		lines: []line{atMost(queries, 200), atMost(peakAtOnce, 32), atMostOfBest(served, 0.1)},
		play: using(n, func(c *client) (figures, error) {
			took, err := c.allAtOnce(keys)
			f := c.figures()
			f[served] = milliseconds(took)
			return f, err
		}),
	}
}

func hotKey(s scale) scenario {
	const waits = "readers that waited"
	n := needs{origin: origin.Default(), ttl: 300 * time.Millisecond}
	n.origin.Query = 50 * time.Millisecond
	return scenario{
		name: "hot", title: "One hot key, TTL 300 ms, 50 ms load", caches: allCaches,
		lines: []line{atMost(waits, 0), atMost(pastTTL, 0), atMost(failed, 0), {figure: queries}},
		play: using(n, func(c *client) (figures, error) {
			if _, err := c.allAtOnce(1); err != nil {
				return nil, err
			}
			all := c.steadyReads(1, 5000/s.divisor, 2*time.Second)
			f := c.figuresWith(all, n.ttl)
			f[waits] = all.count(answer.waited)
			return f, nil
		}),
	}
}

// massExpiry loads keys together and reads them through two lifetimes.
func massExpiry(s scale, name, detail string, n needs, lines ...line) scenario {
	keys, perSecond := 10_000/s.divisor, 20_000/s.divisor
	n.origin, n.ttl = origin.Default(), 2*time.Second
	return scenario{
		name: name, caches: allCaches,
		lines: append(lines, atMost(failed, 0), line{figure: queries}, line{figure: p99}),
		title: fmt.Sprintf("%s keys loaded together, TTL 2 s, %s reads a second, %s",
			report.Count(keys), report.Count(perSecond), detail),
		play: using(n, func(c *client) (figures, error) {
			// Stored, not read through, so that every cache starts with entries of one age.
			err := each(keys, 1, func(id int64) error { return c.put(origin.Row{ID: id, ReadAt: time.Now()}) })
			return c.figuresWith(c.steadyReads(keys, perSecond, 2*n.ttl), n.ttl), err
		}),
	}
}

func expiryWithLoad(s scale) scenario {
	return massExpiry(s, "expiry", "`Load`", needs{},
		atMost(peakAtOnce, 32), line{figure: peak100ms}, atMost(pastTTL, 0))
}

func expiryWithLoadMany(s scale) scenario {
	return massExpiry(s, "expiry-batched", "`LoadMany`", needs{batches: true, tune: withLoadMany},
		atMostOfBest(peak100ms, 0.5), atMost(pastTTL, 0))
}

func expiryWithStale(s scale) scenario {
	n := needs{batches: true, stale: true, tune: func(o *options, db *origin.Origin) {
		withLoadMany(o, db)
		o.StaleWhileRevalidate = staleWindow
	}}
	expiry := massExpiry(s, "expiry-stale", "`LoadMany` and `StaleWhileRevalidate`", n,
		atMostOfBest(peak100ms, 1), line{figure: pastTTL})
	expiry.caches = refreshing
	return expiry
}

func deadlines() scenario {
	const (
		late, cached         = "callers over 20 ms late", "cached at the end"
		deadline, grace      = 30 * time.Millisecond, 20 * time.Millisecond
		perSecond, callCount = 1000, 300
	)
	n := needs{origin: origin.Default(), ttl: time.Hour}
	n.origin.Query = 100 * time.Millisecond
	return scenario{
		name: "deadlines", title: "30 ms deadlines, 100 ms load", caches: allCaches, minRounds: 3,
		lines: []line{atMost(queries, 1), atMost(late, 0), atLeast(cached, 1)},
		play: using(n, func(c *client) (figures, error) {
			all := make(answers, callCount)
			openLoop(perSecond, all.has, func(i int) {
				ctx, cancel := context.WithTimeout(context.Background(), deadline)
				defer cancel()
				all[i] = c.read(ctx, 0)
			})()
			f := c.figures()
			f[late] = all.count(func(a answer) bool { return a.took > deadline+grace })
			f[cached] = 0
			if c.has(0) {
				f[cached] = 1
			}
			return f, nil
		}),
	}
}
