package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/levee/levee"
)

// User is a row of the table users.
type User struct {
	ID    int64
	Email string
}

// NewUsers wraps a database/sql query. Its sql.ErrNoRows means not-found, and callers still get an error that
// matches it.
func NewUsers(db *sql.DB) (*levee.Cache[int64, User], error) {
	return levee.New(levee.Options[int64, User]{
		Load: userByID(db),
		TTL:  5 * time.Minute,
		Gate: levee.Bloom(eachUserID(db), levee.GateOptions{}),
	})
}

func userByID(db *sql.DB) func(context.Context, int64) (User, error) {
	return func(ctx context.Context, id int64) (u User, err error) {
		err = db.QueryRowContext(ctx, `SELECT id, email FROM users WHERE id = $1`, id).Scan(&u.ID, &u.Email)
		return u, err
	}
}

func eachUserID(db *sql.DB) func(context.Context, func(int64)) error {
	return func(ctx context.Context, add func(int64)) error {
		rows, err := db.QueryContext(ctx, `SELECT id FROM users`)
		if err != nil {
			return err
		}
		defer rows.Close()
		var id int64
		for rows.Next() {
			if err := rows.Scan(&id); err != nil {
				return err
			}
			add(id)
		}
		return rows.Err() // A scan that broke off must say so, or the gate would deny the remaining rows.
	}
}
