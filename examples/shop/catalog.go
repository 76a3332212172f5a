package main

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/levee/levee"
	"github.com/levee/levee/redistier"
)

// catalog is the repository behind a cache. Reads go to products, and writes through the methods below.
type catalog struct {
	repo     *repository
	products *levee.Cache[int64, product]
}

func newCatalog(repo *repository, client *redis.Client, cfg config) (*catalog, error) {
	guard, err := levee.NewGuard(levee.GuardOptions{MaxLoads: poolSize - 4}) // the rest is for writes and scans
	if err != nil {
		return nil, err
	}
	options := levee.Options[int64, product]{
		Name:         "products",
		LoadMany:     repo.byIDs,
		TTL:          cfg.ttl,
		StaleIfError: time.Hour, // an old product page beats an error page
		ValidKey:     func(id int64) bool { return id > 0 },
		Gate:         levee.Bloom(repo.eachID, levee.GateOptions{}),
		Guard:        guard,
		Logger:       cfg.log,
	}
	if client != nil {
		options.Tier, err = redistier.New(redistier.Options[int64, product]{
			Client: client, Prefix: "shop:products", Timeout: cfg.redisTimeout,
		})
		if err != nil {
			return nil, err
		}
	}
	products, err := levee.New(options)
	return &catalog{repo: repo, products: products}, err
}

// create invalidates too: that is how the gate and the remembered not-founds learn of the new id.
func (c *catalog) create(ctx context.Context, d details) (product, error) {
	id, err := c.repo.insert(ctx, d)
	if id == 0 {
		return product{}, err
	}
	return product{ID: id, Name: d.Name, Cents: d.Cents}, errors.Join(err, c.invalidate(ctx, id))
}

// update invalidates after an error too, since a commit that reports one may still have happened.
func (c *catalog) update(ctx context.Context, id int64, d details) (product, error) {
	err := c.repo.update(ctx, id, d)
	if errors.Is(err, errNoProduct) {
		return product{}, err
	}
	return product{ID: id, Name: d.Name, Cents: d.Cents}, errors.Join(err, c.invalidate(ctx, id))
}

func (c *catalog) invalidate(ctx context.Context, id int64) error {
	err := c.products.Invalidate(ctx, id)
	if errors.Is(err, levee.ErrDeferred) {
		return nil // The row is written, and levee tells the other replicas when Redis is back.
	}
	return err
}

// prepareSale keeps the products in this replica's memory and fresh, and returns when they are loaded.
func (c *catalog) prepareSale(ctx context.Context, ids []int64) error {
	return c.products.SetPinned(ctx, ids)
}
