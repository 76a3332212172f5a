package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/levee/levee"
)

// SettingKey holds everything that the answer depends on. A struct cannot confuse ("a:b", "c") with ("a", "b:c"), as
// a joined string can.
type SettingKey struct {
	Tenant string
	Name   string
}

// NewSettings takes the tenant from the key. The loader's context has none of the caller's values, on purpose: its
// result goes to everyone who asks for that key.
func NewSettings(db *sql.DB) (*levee.Cache[SettingKey, string], error) {
	return levee.New(levee.Options[SettingKey, string]{
		Load: func(ctx context.Context, key SettingKey) (value string, err error) {
			err = db.QueryRowContext(ctx, `SELECT value FROM settings WHERE tenant = $1 AND name = $2`,
				key.Tenant, key.Name).Scan(&value)
			return value, err
		},
		TTL: 5 * time.Minute,
	})
}
