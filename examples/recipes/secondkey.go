package recipes

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/levee/levee"
)

// Email is an address in its one canonical spelling. A cache compares keys with ==, so if "Ada@example.com" and
// "ada@example.com" both reached it, Invalidate would drop only one, and a gate would deny the one it never scanned.
type Email string

// CanonicalEmail must agree with how the database compares addresses.
func CanonicalEmail(address string) Email { return Email(strings.ToLower(strings.TrimSpace(address))) }

// Directory finds users by email. Its own cache holds only ids, so each user is cached once, and a change to any
// other column needs one Invalidate.
type Directory struct {
	IDs   *levee.Cache[Email, int64]
	Users *levee.Cache[int64, User]
}

// NewDirectory adds a second key to a cache of users. The caller closes IDs.
func NewDirectory(db *sql.DB, users *levee.Cache[int64, User]) (Directory, error) {
	ids, err := levee.New(levee.Options[Email, int64]{
		Load: func(ctx context.Context, email Email) (id int64, err error) {
			err = db.QueryRowContext(ctx, `SELECT id FROM users WHERE lower(email) = $1`, email).Scan(&id)
			return id, err
		},
		TTL: 5 * time.Minute,
	})
	return Directory{IDs: ids, Users: users}, err
}

// ByEmail takes an address as a person typed it.
func (d Directory) ByEmail(ctx context.Context, address string) (User, error) {
	id, err := d.IDs.Get(ctx, CanonicalEmail(address))
	if err != nil {
		return User{}, err
	}
	return d.Users.Get(ctx, id)
}

// EmailChanged follows the commit. The new address needs it too, since it may be remembered as not found.
func (d Directory) EmailChanged(ctx context.Context, id int64, from, to string) error {
	return errors.Join(
		d.Users.Invalidate(ctx, id),
		d.IDs.Invalidate(ctx, CanonicalEmail(from), CanonicalEmail(to)),
	)
}
