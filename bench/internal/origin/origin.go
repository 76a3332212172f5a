// Package origin simulates a database behind a connection pool, and records what reaches it.
package origin

import (
	"context"
	"database/sql"
	"errors"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

var (
	// ErrDown is the answer to every query during an outage.
	ErrDown = errors.New("origin: down")
	// ErrBusy is the answer to a query that got no connection within Config.PoolTimeout.
	ErrBusy = errors.New("origin: no free connection")
)

// Config describes a database.
type Config struct {
	Conns       int                 // queries that run at once; the others wait in order
	Query       time.Duration       // a query for one key
	PerKey      time.Duration       // each further key
	PoolTimeout time.Duration       // the longest wait for a connection; zero: no limit
	Exists      func(id int64) bool // nil: every row does
}

// Default is 32 connections and 2 ms a query, plus 20 µs for each further key.
func Default() Config {
	return Config{Conns: 32, Query: 2 * time.Millisecond, PerKey: 20 * time.Microsecond}
}

// Row is what a query returns.
type Row struct {
	ID     int64
	ReadAt time.Time // when its query finished
}

// Origin is a simulated database. It is safe for concurrent use.
type Origin struct {
	config Config
	conns  chan struct{}
	down   atomic.Bool

	mu       sync.Mutex
	arrivals []time.Time
	atOnce   int
	stats    Stats
}

// Stats is what reached an Origin since New or Reset.
type Stats struct {
	Queries    int // sent, whatever became of them
	Answered   int // run to their end without failing
	PeakAtOnce int // running or waiting for a connection
	Peak100ms  int // sent within any 100 ms
}

// New returns an Origin that is up.
func New(config Config) *Origin {
	return &Origin{config: config, conns: make(chan struct{}, config.Conns)}
}

// Load queries one row. An absent row is sql.ErrNoRows.
func (o *Origin) Load(ctx context.Context, id int64) (Row, error) {
	if err := o.query(ctx, 1); err != nil {
		return Row{}, err
	}
	if !o.exists(id) {
		return Row{}, sql.ErrNoRows
	}
	return Row{ID: id, ReadAt: time.Now()}, nil
}

// LoadMany fetches rows with one query, and leaves out the absent ones.
func (o *Origin) LoadMany(ctx context.Context, ids []int64) (map[int64]Row, error) {
	if err := o.query(ctx, len(ids)); err != nil {
		return nil, err
	}
	rows, now := make(map[int64]Row, len(ids)), time.Now()
	for _, id := range ids {
		if o.exists(id) {
			rows[id] = Row{ID: id, ReadAt: now}
		}
	}
	return rows, nil
}

// SetDown starts or ends an outage, during which a query takes its usual time and then fails.
func (o *Origin) SetDown(down bool) { o.down.Store(down) }

// Reset forgets the queries so far.
func (o *Origin) Reset() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.arrivals, o.stats = nil, Stats{PeakAtOnce: o.atOnce}
}

// Stats returns a snapshot.
func (o *Origin) Stats() Stats {
	o.mu.Lock()
	stats, arrivals := o.stats, o.arrivals
	o.mu.Unlock()
	stats.Queries = len(arrivals)
	for i, first := range arrivals {
		rest := arrivals[i:]
		within := sort.Search(len(rest), func(j int) bool { return rest[j].Sub(first) >= 100*time.Millisecond })
		stats.Peak100ms = max(stats.Peak100ms, within)
	}
	return stats
}

func (o *Origin) exists(id int64) bool { return o.config.Exists == nil || o.config.Exists(id) }

func (o *Origin) query(ctx context.Context, keys int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	o.mu.Lock()
	o.arrivals = append(o.arrivals, time.Now())
	o.atOnce++
	o.stats.PeakAtOnce = max(o.stats.PeakAtOnce, o.atOnce)
	o.mu.Unlock()

	err := o.run(ctx, o.config.Query+time.Duration(keys-1)*o.config.PerKey)

	o.mu.Lock()
	defer o.mu.Unlock()
	o.atOnce--
	if err == nil {
		o.stats.Answered++
	}
	return err
}

func (o *Origin) run(ctx context.Context, takes time.Duration) error {
	var poolTimeout <-chan time.Time
	if o.config.PoolTimeout > 0 {
		poolTimeout = time.After(o.config.PoolTimeout)
	}
	select {
	case o.conns <- struct{}{}:
		defer func() { <-o.conns }()
	case <-poolTimeout:
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-time.After(takes):
	case <-ctx.Done():
		return ctx.Err()
	}
	if o.down.Load() {
		return ErrDown
	}
	return nil
}
