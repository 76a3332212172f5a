package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/levee/levee"
	"github.com/levee/levee/bench/internal/origin"
	"github.com/levee/levee/redistier"
)

const (
	withTier = "levee"
	alone    = "levee-alone"
	rueidis  = "rueidisaside"
	goRedis  = "go-redis"

	ttl       = time.Hour
	fleetSize = 4
	readers   = 64
)

var contenders = []string{withTier, alone, rueidis, goRedis}

// process is one member of a fleet.
type process struct {
	get        func(ctx context.Context, id int64) (origin.Row, error)
	invalidate func(ctx context.Context, id int64) error
	close      func()

	calls callCounter // levee's, if it has a gate
}

// fleet is processes of one kind that share an origin and a prefix of their own.
type fleet struct {
	name, addr, prefix string
	origin             *origin.Origin
	// scan, if set, gives levee a gate, and has its Redis calls counted.
	scan func(context.Context, func(int64)) error
	// dropped, if set, is called by a new process whenever a notice has made it drop a copy.
	dropped func()
	// flushDelay is rueidis's MaxFlushDelay, which trades latency for throughput.
	flushDelay time.Duration
	processes  []*process
}

func (b *bench) newFleet(name string, database origin.Config) *fleet {
	return &fleet{name: name, addr: b.redis.Addr, prefix: rand.Text()[:8], origin: origin.New(database)}
}

// grow adds n processes that are connected and hold nothing.
func (f *fleet) grow(n int) error {
	start := map[string]func() (*process, error){
		withTier: f.startLevee, alone: f.startLevee, rueidis: f.startRueidis, goRedis: f.startGoRedis,
	}[f.name]
	for range n {
		p, err := start()
		if err != nil {
			return err
		}
		f.processes = append(f.processes, p)
	}
	return nil
}

// stop ends the processes. What they put in Redis stays.
func (f *fleet) stop() {
	for _, p := range f.processes {
		p.close()
	}
	f.processes = nil
}

func (f *fleet) startLevee() (p *process, err error) {
	p = &process{}
	options := levee.Options[int64, origin.Row]{Load: f.origin.Load, TTL: ttl, Logger: slog.New(slog.DiscardHandler)}
	client := redis.NewClient(&redis.Options{Addr: f.addr})
	if f.scan != nil {
		options.Gate = levee.Bloom(f.scan, levee.GateOptions{})
		client.AddHook(&p.calls)
	}
	if f.name == withTier {
		options.Tier, err = redistier.New(redistier.Options[int64, origin.Row]{Client: client, Prefix: f.prefix})
		if err != nil {
			return nil, err
		}
		if f.dropped != nil {
			options.Tier = observedTier{options.Tier, f.dropped}
		}
	}
	cache, err := levee.New(options)
	if err != nil {
		return nil, err
	}
	p.get = cache.Get
	p.invalidate = func(ctx context.Context, id int64) error { return cache.Invalidate(ctx, id) }
	p.close = func() { _, _ = cache.Close(), client.Close() }
	return p, cache.Ready(context.Background())
}

// read gets each key once, on several goroutines, and checks the rows.
func (p *process) read(keys []int64, goroutines int, wantErr error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	for range goroutines {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(keys)); i = next.Add(1) - 1 {
				row, err := p.get(ctx, keys[i])
				if !errors.Is(err, wantErr) || err == nil && row.ID != keys[i] {
					return errors.Join(errors.New("a wrong answer"), err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// readTogether has every process read its keys at the same time.
func (f *fleet) readTogether(keysOf func(process int) []int64, wantErr error) error {
	var group errgroup.Group
	for i, p := range f.processes {
		group.Go(func() error { return p.read(keysOf(i), readers/len(f.processes), wantErr) })
	}
	return group.Wait()
}
