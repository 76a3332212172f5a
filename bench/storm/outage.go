package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/bench/internal/report"
)

func outage(s scale) scenario {
	const (
		during, toNormal    = "queries during the outage", "ms from recovery to normal"
		before, down, after = time.Second, 3 * time.Second, 3 * time.Second
	)
	keys, perSecond := 1000/s.divisor, 5000/s.divisor
	n := needs{
		origin: origin.Default(), ttl: time.Second, batches: true, stale: true,
		tune: func(o *options, _ *origin.Origin) { o.StaleIfError = staleWindow },
	}
	answeredAll := func(f figures) bool { return f[failed] == 0 }
	return scenario{
		name: "outage",
		title: fmt.Sprintf("3 s outage, %s reads a second on %s keys, TTL 1 s, `StaleIfError`",
			report.Count(perSecond), report.Count(keys)),
		note:   "The best peer is chosen among those that answered every read. Recovery is watched for 3 s.",
		caches: allCaches,
		lines: []line{
			atMost(failed, 0), atMost(during, 130).among(answeredAll), atMost(toNormal, 2000).among(answeredAll),
			{figure: p99, rivals: answeredAll},
		},
		play: using(n, func(c *client) (figures, error) {
			if _, err := c.allAtOnce(keys); err != nil {
				return nil, err
			}
			var reached int
			var recovery time.Time
			var operator sync.WaitGroup
			operator.Go(func() {
				time.Sleep(before)
				c.db.Reset()
				c.db.SetDown(true)
				time.Sleep(down)
				c.db.SetDown(false)
				reached, recovery = c.db.Stats().Queries, time.Now()
			})
			all := c.steadyReads(keys, perSecond, before+down+after)
			operator.Wait()
			f := c.figuresWith(all, n.ttl)
			f[during], f[toNormal] = float64(reached), milliseconds(all.normalAfter(recovery))
			return f, nil
		}),
	}
}

// normalAfter returns the time from the recovery to the end of the last 100 ms in which more than 1% of the reads
// failed or got a value from before the recovery.
func (all answers) normalAfter(recovery time.Time) time.Duration {
	const window = 100 * time.Millisecond
	windows := map[time.Duration]answers{}
	for _, a := range all {
		if since := a.asked.Sub(recovery); since >= 0 {
			end := since.Truncate(window) + window
			windows[end] = append(windows[end], a)
		}
	}
	degraded := func(a answer) bool { return a.failed() || a.row.ReadAt.Before(recovery) }
	var last time.Duration
	for end, reads := range windows {
		if reads.count(degraded) > float64(len(reads))/100 {
			last = max(last, end)
		}
	}
	return last
}
