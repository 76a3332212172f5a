package recipes

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

// Invalidator is a *levee.Cache or, in a job that holds no cache, a *redistier.Tier with the service's Prefix.
type Invalidator interface {
	Invalidate(ctx context.Context, ids ...int64) error
}

// ImportUsers inserts or updates users, and invalidates each chunk as it commits, so that the rest of the cache stays
// warm and the gate stays shut. Where the ids are unknown, as after COPY or a restore, call Clear at the end instead.
//
// It returns levee.ErrDeferred like any other error, because a job that exits cannot replay: run the import again.
func ImportUsers(ctx context.Context, db *sql.DB, cache Invalidator, users []User) error {
	for chunk := range slices.Chunk(users, 500) {
		ids := make([]int64, len(chunk))
		for i, u := range chunk {
			ids[i] = u.ID
		}
		if err := errors.Join(upsert(ctx, db, chunk), cache.Invalidate(ctx, ids...)); err != nil {
			return err
		}
	}
	return nil
}

func upsert(ctx context.Context, db *sql.DB, users []User) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	for _, u := range users {
		if _, err := tx.ExecContext(ctx, `INSERT INTO users (id, email) VALUES ($1, $2)
			ON CONFLICT (id) DO UPDATE SET email = excluded.email`, u.ID, u.Email); err != nil {
			return err
		}
	}
	return tx.Commit()
}
