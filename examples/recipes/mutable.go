package recipes

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/levee/levee"
)

// Profile has a slice and a map, which copies of the struct still share.
type Profile struct {
	Roles []string
	Links map[string]string
}

// NewProfiles gives each caller a Profile of its own to change. Without Clone, one caller's change would show in
// every other's answer, and be a data race.
func NewProfiles(load func(context.Context, int64) (Profile, error)) (*levee.Cache[int64, Profile], error) {
	return levee.New(levee.Options[int64, Profile]{
		Load: load,
		TTL:  5 * time.Minute,
		Clone: func(p Profile) Profile {
			p.Roles, p.Links = slices.Clone(p.Roles), maps.Clone(p.Links)
			return p
		},
	})
}
