package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/examples/internal/pgtest"
	"github.com/levee/levee/internal/redistest"
)

const (
	patience    = time.Minute
	hotProducts = 20 // the load reads the products up to this one
)

func TestTwoReplicasOnPostgreSQLAndRedis(t *testing.T) {
	postgres := pgtest.New(t)
	start := func(t *testing.T, ttl time.Duration) (a, b replica, redis *redistest.Node) {
		redis = redistest.NewNode(t)
		cfg := config{postgresURL: postgres.URL(), redisURL: "redis://" + redis.Addr, ttl: ttl}
		cfg.redisTimeout = 5 * time.Second // so that a busy machine does not pass for an outage
		return startReplica(t, cfg), startReplica(t, cfg), redis
	}

	// With a TTL of an hour, only an invalidation can explain a changed answer.
	t.Run("writes reach the other replica", func(t *testing.T) {
		a, b, _ := start(t, time.Hour)
		b.get("/products/1001").is(t, http.StatusNotFound, "")

		a.do("POST", "/products", `{"name":"Sandbag","cents":450}`).is(t, http.StatusCreated, `"id":1001`)
		b.get("/products/1001").is(t, http.StatusOK, `"cents":450`)
		assert.Equal(t, "tier", a.get("/products/1001").header.Get("X-Source"), "b's load serves both")

		b.do("PUT", "/products/1001", `{"name":"Sandbag","cents":500}`).is(t, http.StatusOK, "")
		b.get("/products/1001").is(t, http.StatusOK, `"cents":500`)
		a.awaitBody(t, "/products/1001", `"cents":500`)
	})

	t.Run("Redis stops under load", func(t *testing.T) {
		a, b, redis := start(t, time.Hour)
		b.get("/products/100").is(t, http.StatusOK, "Product 100")
		load := startLoad(t, a, b)

		redis.Kill()
		load.goOn(t)
		b.get("/products/101").is(t, http.StatusOK, "Product 101")
		a.do("PUT", "/products/100", `{"name":"Renamed","cents":1}`).is(t, http.StatusOK, "")
		a.get("/products/100").is(t, http.StatusOK, "Renamed")
		a.get("/metrics").is(t, http.StatusOK, `levee_tier_deferred_writes{cache="products"} 1`)

		require.NoError(t, redis.Restart())
		b.awaitBody(t, "/products/100", "Renamed")
		load.goOn(t)
	})

	t.Run("PostgreSQL stops under load", func(t *testing.T) {
		a, b, _ := start(t, time.Second)
		load := startLoad(t, a, b)
		bothStale := func(want string) bool {
			return a.get("/products/1").header.Get("X-Stale") == want &&
				b.get("/products/1").header.Get("X-Stale") == want
		}

		postgres.Stop()
		await(t, "both serve stale", func() bool { return bothStale("true") })
		load.goOn(t)
		a.get("/products/102").is(t, http.StatusServiceUnavailable, "try again") // never cached, and not a 404

		postgres.Start()
		await(t, "both serve fresh", func() bool { return bothStale("false") })
		a.awaitBody(t, "/products/102", "Product 102")
		load.goOn(t)
	})
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 10*time.Millisecond, what)
}

func (r replica) awaitBody(t *testing.T, path, want string) {
	t.Helper()
	await(t, path+" says "+want, func() bool { return strings.Contains(r.get(path).body, want) })
}

// load counts the reads of hot products that were answered. Any other reply fails the test.
type load struct{ answered atomic.Int64 }

// startLoad returns once every replica has read every hot product. The load ends with the test.
func startLoad(t *testing.T, replicas ...replica) *load {
	var (
		l       load
		readers sync.WaitGroup
	)
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(func() {
		cancel()
		readers.Wait()
	})
	for _, r := range replicas {
		read := func(n int) bool {
			id := 1 + n%hotProducts
			got := r.get(fmt.Sprint("/products/", id))
			l.answered.Add(1)
			return assert.Contains(t, got.body, fmt.Sprintf(`"name":"Product %d"`, id), "status %d", got.status)
		}
		for n := range hotProducts {
			read(n)
		}
		for first := range 2 {
			readers.Go(func() {
				for n := first; ctx.Err() == nil && read(n); n++ {
					time.Sleep(time.Millisecond) // leaves some CPU to the servers
				}
			})
		}
	}
	return &l
}

// goOn waits for some hundred more answers.
func (l *load) goOn(t *testing.T) {
	t.Helper()
	enough := l.answered.Load() + 400
	await(t, "reads go on", func() bool { return t.Failed() || l.answered.Load() >= enough })
}
