package recipes

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/levee/levee"
)

// NewGormUsers names GORM's own not-found error. Without that line a missing row would count as a failure of the
// database, and would be asked for again on every Get.
func NewGormUsers(db *gorm.DB) (*levee.Cache[int64, User], error) {
	return levee.New(levee.Options[int64, User]{
		Load: func(ctx context.Context, id int64) (User, error) {
			return gorm.G[User](db).Where("id = ?", id).Take(ctx)
		},
		NotFound: gorm.ErrRecordNotFound,
		TTL:      5 * time.Minute,
	})
}
