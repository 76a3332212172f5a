package redistier_test

import (
	"context"
	"database/sql"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/redistier"
)

func TestNewNamesTheBadOption(t *testing.T) {
	addr := redistest.NewAddr(t)
	ring := redis.NewRing(&redis.RingOptions{})
	t.Cleanup(func() { _ = ring.Close() })
	for field, spoilers := range map[string][]func(*tierOptions){
		"Client": {
			func(o *tierOptions) { o.Client = nil },
			func(o *tierOptions) { o.Client = (*redis.Client)(nil) },
			func(o *tierOptions) { o.Client = ring },
		},
		"Prefix":        {func(o *tierOptions) { o.Prefix = "" }, func(o *tierOptions) { o.Prefix = "p:levee1:k" }},
		"Timeout":       {func(o *tierOptions) { o.Timeout = -1 }, func(o *tierOptions) { o.Timeout = 100 }},
		"Lease":         {func(o *tierOptions) { o.Lease = 3 }, func(o *tierOptions) { o.Lease = levee.Never }},
		"MaxReplicaLag": {func(o *tierOptions) { o.MaxReplicaLag = -1 }},
	} {
		for _, spoil := range spoilers {
			o := optionsFor(t, addr)
			spoil(&o)
			_, err := redistier.New(o)
			assert.ErrorContains(t, err, "Options."+field)
		}
	}

	type row struct{ Updates chan int }
	_, err := redistier.New(redistier.Options[int, row]{Client: dial(t, addr), Prefix: "p"})
	assert.ErrorContains(t, err, "Updates")
	type key struct{ Owner *int }
	_, err = redistier.New(redistier.Options[key, int]{Client: dial(t, addr), Prefix: "p"})
	assert.ErrorContains(t, err, "Owner")
}

func TestTierRefusesACacheThatItCannotServe(t *testing.T) {
	o := cacheOptions{Load: newOrigin().load, TTL: time.Hour, Tier: newTier(t, optionsFor(t, redistest.NewAddr(t)))}
	o.ReplicaLag = 2 * time.Minute
	_, err := levee.New(o)
	require.ErrorContains(t, err, "MaxReplicaLag")
	o.ReplicaLag = time.Minute
	openCache(t, o)
	_, err = levee.New(o)
	require.ErrorContains(t, err, "one cache")
}

// cacheOf returns a cache with the default codecs, and the count of its loads.
func cacheOf[K comparable, V any](
	t *testing.T, addr, version string, load func(K) V,
) (*levee.Cache[K, V], *atomic.Int64) {
	var loads atomic.Int64
	shared := newTier(t, redistier.Options[K, V]{Client: dial(t, addr), Prefix: "p", Version: version, Timeout: ages})
	return ready(t, openCache(t, levee.Options[K, V]{
		TTL: time.Hour, Tier: shared,
		Load: func(_ context.Context, key K) (V, error) {
			loads.Add(1)
			return load(key), nil
		},
	})), &loads
}

func TestRowsCrossExactlyUnderTheirOwnKeys(t *testing.T) {
	type key struct{ A, B string }
	type row struct {
		Key     key
		Hidden  string `json:"-"`
		Zero    *int
		Created time.Time
		Note    sql.NullString
		Tags    map[string][]int64
	}
	load := func(k key) row {
		return row{
			Key: k, Hidden: "h", Zero: new(int), Created: time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC),
			Note: sql.NullString{Valid: true}, Tags: map[string][]int64{"big": {1<<63 - 1}, "nil": nil, "none": {}},
		}
	}
	addr := redistest.NewAddr(t)
	a, _ := cacheOf(t, addr, "", load)
	b, loads := cacheOf(t, addr, "", load)
	for _, k := range []key{{"a b", "c"}, {"a", "b c"}, {"", "a b c"}, {"\xff\x00", "}"}, {}} {
		mustGet(t, a, k)
		assert.Equal(t, load(k), mustGet(t, b, k))
	}
	assert.Zero(t, loads.Load())
}

func TestVersionsShareInvalidationsAndNoValues(t *testing.T) {
	type older struct{ Name string }
	type newer struct{ Name, Email string }
	addr := redistest.NewAddr(t)
	a, _ := cacheOf(t, addr, "", func(int) older { return older{"a"} })
	b, _ := cacheOf(t, addr, "", func(int) newer { return newer{"b", "b@"} })
	c, _ := cacheOf(t, addr, "2", func(int) newer { return newer{"c", "c@"} })
	assert.Equal(t, older{"a"}, mustGet(t, a, 1))
	assert.Equal(t, newer{"b", "b@"}, mustGet(t, b, 1))
	assert.Equal(t, newer{"c", "c@"}, mustGet(t, c, 1))
	twin, _ := cacheOf(t, addr, "", func(int) older { return older{"twin"} })
	assert.Equal(t, older{"a"}, mustGet(t, twin, 1), "the others did not displace it")

	require.NoError(t, a.Invalidate(t.Context(), 1))
	awaitDrop(t, b, 1)
	awaitDrop(t, c, 1)
	late, _ := cacheOf(t, addr, "2", func(int) newer { return newer{Name: "late"} })
	assert.Equal(t, "late", mustGet(t, late, 1).Name)
}
