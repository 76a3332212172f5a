// Fleet compares levee's Redis tier with rueidisaside and with go-redis behind singleflight. It starts its own
// redis-server on loopback.
package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/levee/levee/bench/internal/cli"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/internal/redistest"
)

const method = `A process is a cache with connections of its own; all run in this program, beside one Redis server on
loopback. The origin has 32 connections and takes 2 ms a query. levee has its default options and codec, and no
LoadMany. The peers have a hand-written 16-byte codec, automatic pipelining and not-found entries; go-redis keeps
nothing in memory, and asks the origin when Redis fails or takes 100 ms. A ratio is levee's figure over the other's.`

// bench is one run of some rows.
type bench struct {
	cli.Settings
	redis *redistest.Node
	table report.Table
}

type row struct {
	name string
	run  func(*bench) error
}

var rows = []row{
	{"cold", (*bench).coldKeys},
	{"local", (*bench).localHits},
	{"redis", (*bench).redisHits},
	{"invalidate", (*bench).invalidation},
	{"flood", (*bench).flood},
	{"killed", (*bench).killed},
	{"frozen", (*bench).frozen},
}

func main() {
	logging.Disable() // go-redis logs every failed dial.
	program := cli.Program{
		Caches: contenders, Rounds: 5, Run: run,
		Duration: 300 * time.Millisecond, DurationHelp: "how long to time one cache's local hits in one round",
	}
	for _, r := range rows {
		program.Rows = append(program.Rows, r.name)
	}
	program.Main()
}

func run(out io.Writer, settings cli.Settings) error {
	b := &bench{Settings: settings, table: report.Table{
		Title:  "A fleet on Redis",
		Header: slices.Concat([]string{"work"}, contenders, []string{"ratio", "target", "verdict"}),
		Note:   method,
	}}
	for _, r := range rows {
		if settings.Rows.Has(r.name) {
			if err := b.onFreshServer(r); err != nil {
				return fmt.Errorf("%s: %w", r.name, err)
			}
		}
	}
	_, err := fmt.Fprintln(out, &b.table)
	return err
}

func (b *bench) onFreshServer(r row) (err error) {
	if b.redis, err = redistest.StartNode("appendonly no"); err != nil {
		return err
	}
	defer b.redis.Close()
	return r.run(b)
}

// figures are one measurement of several caches, by name.
type figures[T any] map[string]T

// sample measures each named cache once a round, starting each round with another.
func sample[S any](rounds int, names []string, measure func(name string) (S, error)) (figures[[]S], error) {
	samples := figures[[]S]{}
	for round := range rounds {
		for turn := range names {
			name := names[(round+turn)%len(names)]
			s, err := measure(name)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			samples[name] = append(samples[name], s)
		}
	}
	return samples, nil
}

func medians[S any, T cmp.Ordered](samples figures[[]S], field func(S) T) figures[T] {
	result := figures[T]{}
	for name, s := range samples {
		result[name] = report.MedianOf(s, field)
	}
	return result
}

func itself[T any](x T) T { return x }

// goal is a row's target. It is judged only if levee and the cache that it is against, if any, were measured.
type goal struct {
	against string
	target  string
	met     bool
}

func addRow[T int | float64 | time.Duration](b *bench, work string, f figures[T], format func(T) string, g goal) {
	cells := []string{work}
	for _, name := range contenders {
		cell := report.None
		if figure, ok := f[name]; ok {
			cell = format(figure)
		}
		cells = append(cells, cell)
	}
	ours, measured := f[withTier]
	theirs, compared := f[g.against]
	ratio, verdict := report.None, report.None
	if measured && theirs != 0 {
		ratio = report.Ratio(float64(ours)/float64(theirs)) + " " + g.against
	}
	if measured && g.target != "" && (compared || g.against == "") {
		verdict = report.Verdict(g.met)
	}
	b.table.Add(append(cells, ratio, cmp.Or(g.target, report.None), verdict)...)
}
