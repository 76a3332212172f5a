package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/caches"
	"github.com/levee/levee/bench/internal/measure"
	"github.com/levee/levee/bench/internal/report"
	"github.com/levee/levee/bench/internal/workload"
)

type (
	leveeOptions = levee.Options[int64, int64]
	otterOptions = otter.Options[int64, int64]
)

// option is a setting of levee, and its counterpart in otter if there is one.
type option struct {
	label string
	levee func(*leveeOptions)
	otter func(*otterOptions)
}

func sequential(i int) int64 { return int64(i) }

// optionsOver lists the options for a table with the ids below rows.
func optionsOver(rows int, guard *levee.Guard) []option {
	scan := caches.Scan(rows, sequential)
	return []option{
		{"defaults", func(*leveeOptions) {}, func(*otterOptions) {}},
		{"Name, NotFound, NotFoundTTL, Logger", func(o *leveeOptions) {
			o.Name, o.NotFound, o.NotFoundTTL = "rows", errors.New("no row"), time.Second
			o.Logger = slog.New(slog.DiscardHandler)
		}, nil},
		{"LoadMany, MaxBatch", func(o *leveeOptions) {
			o.Load, o.LoadMany, o.MaxBatch = nil, caches.Many(o.Load), 50
		}, nil},
		{"LoadContext", func(o *leveeOptions) {
			o.LoadContext = func(load, _ context.Context) context.Context { return load }
		}, nil},
		{"Clone", func(o *leveeOptions) { o.Clone = func(v int64) int64 { return v } }, nil},
		{
			"TTL Never",
			func(o *leveeOptions) { o.TTL = levee.Never },
			func(o *otterOptions) { o.ExpiryCalculator = nil },
		},
		{
			"TTLFor",
			func(o *leveeOptions) { o.TTLFor = func(_, _ int64) time.Duration { return time.Hour } },
			func(o *otterOptions) {
				o.ExpiryCalculator = otter.ExpiryWritingFunc(func(otter.Entry[int64, int64]) time.Duration {
					return time.Hour
				})
			},
		},
		{"Jitter, RefreshAhead Off", func(o *leveeOptions) { o.Jitter, o.RefreshAhead = levee.Off, levee.Off }, nil},
		{"ReplicaLag", func(o *leveeOptions) { o.ReplicaLag = time.Second }, nil},
		{
			"StaleWhileRevalidate",
			func(o *leveeOptions) { o.StaleWhileRevalidate = time.Hour },
			func(o *otterOptions) { o.RefreshCalculator = otter.RefreshWriting[int64, int64](30 * time.Minute) },
		},
		{"StaleIfError, SoftTimeout", func(o *leveeOptions) {
			o.StaleIfError, o.SoftTimeout = time.Hour, time.Second
		}, nil},
		{"Fallback", func(o *leveeOptions) {
			o.Fallback = func(_ context.Context, _ int64, cause error) (int64, error) { return 0, cause }
		}, nil},
		{
			"MaxWeight, Weigh",
			func(o *leveeOptions) {
				o.MaxEntries, o.MaxWeight, o.Weigh = 0, 8*int64(o.MaxEntries), func(_, _ int64) int64 { return 8 }
			},
			func(o *otterOptions) {
				o.MaximumSize, o.MaximumWeight = 0, 8*uint64(o.MaximumSize)
				o.Weigher = func(_, _ int64) uint32 { return 8 }
			},
		},
		{"ValidKey", func(o *leveeOptions) { o.ValidKey = func(id int64) bool { return id >= 0 } }, nil},
		{"Bloom", func(o *leveeOptions) { o.Gate = levee.Bloom(scan, levee.GateOptions{}) }, nil},
		{"Bitmap", func(o *leveeOptions) { o.Gate = levee.Bitmap(scan, levee.GateOptions{}) }, nil},
		{"Guard with LoadsPerSecond", func(o *leveeOptions) { o.Guard = guard }, nil},
	}
}

func (s survey) options() (*report.Table, error) {
	entries := 16_000 / s.divisor
	table := speedTable("Each option, "+report.Count(entries)+" entries",
		"Get and Set are Zipf hits. A miss row loops over 64 times the capacity, so under 2% of its reads hit.")
	guard, err := levee.NewGuard(levee.GuardOptions{LoadsPerSecond: 1e9})
	if err != nil {
		return nil, err
	}
	keys := workload.Keys(entries, sequential)
	stream := workload.Zipf(16*entries, workload.Shuffled(1, keys))
	rows := workload.Shuffled(2, workload.Keys(64*entries, sequential))
	for _, o := range optionsOver(len(rows), guard) {
		if err := s.addOption(table, o, keys, stream, rows); err != nil {
			return nil, fmt.Errorf("%s: %w", o.label, err)
		}
	}
	return table, nil
}

func (s survey) addOption(table *report.Table, o option, keys, stream, rows []int64) error {
	names := slices.DeleteFunc(s.rivals(), func(name string) bool { return name != caches.Levee && o.otter == nil })
	config := caches.Config[int64, int64]{TuneLevee: o.levee, TuneOtter: o.otter}
	all, err := newResidents(names, keys, config)
	if err != nil {
		return err
	}
	defer all.close()
	if err := all.addGetAndSet(s, table, o.label, stream); err != nil {
		return err
	}
	config.Capacity, config.Load, config.Presize = len(keys), caches.Zero[int64, int64], true
	misses := map[string]measure.Work{}
	for _, name := range names {
		cache, err := caches.New(name, config)
		if err != nil {
			return err
		}
		defer cache.Close()
		if err := cache.Read(keys); err != nil {
			return err
		}
		misses[name] = measure.Gets(rows, cache.Get)
	}
	return s.addSpeeds(table, o.label+": miss", runtime.GOMAXPROCS(0), misses)
}
