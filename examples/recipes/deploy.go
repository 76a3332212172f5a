package recipes

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/levee/levee"
	"github.com/levee/levee/redistier"
)

// StartRelease opens the cache of one release of a service, while others may be running. Releases whose V differs in
// shape, or whose version differs, never read each other's values, and do get each other's invalidations. So keep the
// Prefix and the key type, and change version only when V's meaning changes and its shape does not.
//
// Report the process healthy when this returns. At shutdown stop serving, close the cache, and then close the client.
func StartRelease[V any](
	ctx context.Context, client redis.UniversalClient, version string, load func(context.Context, int64) (V, error),
	hot []int64, // such as HotKeys(1000) of a running process
) (*levee.Cache[int64, V], error) {
	tier, err := redistier.New(redistier.Options[int64, V]{Client: client, Prefix: "users", Version: version})
	if err != nil {
		return nil, err
	}
	cache, err := levee.New(levee.Options[int64, V]{Load: load, TTL: 5 * time.Minute, Tier: tier})
	if err != nil {
		return nil, err
	}

	// The cache works without these two, so an outage of Redis or the database need not stop a deploy.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := errors.Join(cache.Ready(ctx), cache.Warm(ctx, hot)); err != nil {
		slog.WarnContext(ctx, "starting before the cache is ready", "error", err)
	}
	return cache, nil
}
