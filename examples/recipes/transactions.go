package recipes

import (
	"context"
	"database/sql"
	"errors"

	"github.com/levee/levee"
)

// WriteUsers runs write in a transaction, and invalidates the ids that it returns once that has ended. Any sooner, a
// reader could load the old row again and keep it for a whole TTL.
//
// Inside write, read through tx: the cache sees neither its changes nor its locks.
func WriteUsers(
	ctx context.Context, db *sql.DB, users *levee.Cache[int64, User], write func(tx *sql.Tx) (ids []int64, err error),
) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	ids, err := write(tx)
	if err != nil {
		return err
	}

	// A Commit that reports an error, such as a lost connection, may still have happened.
	commitErr := tx.Commit()
	err = users.Invalidate(ctx, ids...)
	if errors.Is(err, levee.ErrDeferred) {
		return commitErr // Redis is away. levee replays the invalidation, so the caller must not repeat the write.
	}
	return errors.Join(commitErr, err)
}
