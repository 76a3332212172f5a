package recipes

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/levee/levee"
)

// NewPgxUsers loads with one ANY query, so misses that happen together share it. An id left out of the map is not
// found. The guard leaves half of the pool to the rest of the service.
func NewPgxUsers(pool *pgxpool.Pool) (*levee.Cache[int64, User], error) {
	guard, err := levee.NewGuard(levee.GuardOptions{MaxLoads: max(1, int(pool.Config().MaxConns)/2)})
	if err != nil {
		return nil, err
	}
	return levee.New(levee.Options[int64, User]{
		LoadMany: func(ctx context.Context, ids []int64) (map[int64]User, error) {
			rows, _ := pool.Query(ctx, `SELECT id, email FROM users WHERE id = ANY($1)`, ids) // rows carries the error
			found := make(map[int64]User, len(ids))
			var u User
			_, err := pgx.ForEachRow(rows, []any{&u.ID, &u.Email}, func() error {
				found[u.ID] = u
				return nil
			})
			return found, err
		},
		NotFound: pgx.ErrNoRows, // only for callers that test for it
		TTL:      5 * time.Minute,
		Guard:    guard,
	})
}
