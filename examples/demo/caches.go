package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/levee/levee"
)

type cache interface {
	Get(ctx context.Context, id int64) (product, error)
	Warm(ctx context.Context, ids []int64) error
	Ready(ctx context.Context) error
	Stats() levee.Stats
	Close() error
}

type contender struct {
	name string
	open func(*repository, scenario) (cache, error)
}

var contenders = []contender{{"plain map", openPlain}, {"levee", openLevee}}

// openLevee uses the defaults but for what it names.
func openLevee(repo *repository, s scenario) (cache, error) {
	options := levee.Options[int64, product]{
		LoadMany:     repo.byIDs,
		TTL:          s.ttl,
		StaleIfError: time.Minute,
		Logger:       slog.New(slog.DiscardHandler),
	}
	if s.absent {
		options.Gate = levee.Bloom(repo.eachID, levee.GateOptions{})
	}
	return levee.New(options)
}

// plainMap is the cache that most services start with: look in a map, else query and store.
type plainMap struct {
	repo *repository
	ttl  time.Duration

	mu      sync.RWMutex
	entries map[int64]plainEntry
}

type plainEntry struct {
	product product
	expires time.Time
}

func openPlain(repo *repository, s scenario) (cache, error) {
	return &plainMap{repo: repo, ttl: s.ttl, entries: map[int64]plainEntry{}}, nil
}

func (c *plainMap) Get(ctx context.Context, id int64) (product, error) {
	c.mu.RLock()
	entry := c.entries[id]
	c.mu.RUnlock()
	if time.Now().Before(entry.expires) {
		return entry.product, nil
	}
	p, err := c.repo.byID(ctx, id)
	if err == nil {
		c.store(p)
	}
	return p, err
}

func (c *plainMap) Warm(ctx context.Context, ids []int64) error {
	found, err := c.repo.byIDs(ctx, ids)
	for _, p := range found {
		c.store(p)
	}
	return err
}

func (c *plainMap) store(p product) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries[p.ID] = plainEntry{p, time.Now().Add(c.ttl)}
}

func (c *plainMap) Ready(context.Context) error { return nil }
func (c *plainMap) Stats() levee.Stats          { return levee.Stats{} } // it has no stale answers to report
func (c *plainMap) Close() error                { return nil }
