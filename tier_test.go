package levee_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/internal/tier"
)

// fakeTier is the least tier that shows the cache's side of the contract. Package redistier tests the real one.
type fakeTier struct {
	refusal error
	// shared rows have a second left to live. Other keys bypass the tier.
	shared map[int]row
	stats  tier.Stats

	host tier.Host[int, row]
}

func (f *fakeTier) Attach(host tier.Host[int, row]) (tier.Link[int, row], error) {
	f.host = host
	return f, f.refusal
}

func (f *fakeTier) Acquire(requests []*tier.Request[int, row]) {
	for _, request := range requests {
		if value, ok := f.shared[request.Key]; ok {
			request.Outcome = tier.Shared
			request.Record = tier.Record[row]{Value: value, Expires: time.Now().Add(time.Second)}
		}
	}
	f.host.Answer(requests)
}

func (f *fakeTier) Fill([]*tier.Request[int, row])  {}
func (f *fakeTier) Release(*tier.Request[int, row]) {}
func (f *fakeTier) Write([]int) error               { return nil }
func (f *fakeTier) Clear() error                    { return nil }
func (f *fakeTier) Sync(context.Context) error      { return nil }
func (f *fakeTier) Stats() tier.Stats               { return f.stats }
func (f *fakeTier) Close() error                    { return nil }

func TestPromotionFromTheTierExtendsNoLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := single(t, options{Tier: &fakeTier{shared: map[int]row{1: {1, 1}}}})
		get(t, c, 1)
		assert.Equal(t, 1, fresh(c, 1))
		advance(time.Second)
		assert.Zero(t, fresh(c, 1))
	})
}
