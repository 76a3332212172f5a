package leveeprom_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/leveeprom"
)

// echo returns a cache whose loader takes a quarter of a second to answer with the key.
func echo[K comparable](t *testing.T, name string) *levee.Cache[K, K] {
	t.Helper()
	cache, err := levee.New(levee.Options[K, K]{
		Name: name,
		TTL:  time.Hour,
		Load: func(_ context.Context, key K) (K, error) {
			time.Sleep(250 * time.Millisecond)
			return key, nil
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })
	return cache
}

// scrape returns the page that Prometheus would get, with each collector registered separately.
func scrape(t *testing.T, collectors ...prometheus.Collector) string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	for _, collector := range collectors {
		require.NoError(t, registry.Register(collector))
	}
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest("GET", "/", nil))
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.Code, "%s", page)
	return string(page)
}

func TestCachesOfDifferentTypesAreReportedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		users, slugs, idle := echo[int64](t, "users"), echo[string](t, "slugs"), echo[bool](t, "idle")
		for _, id := range []int64{1, 2, 1, 1, 1} {
			_, err := users.Get(t.Context(), id)
			require.NoError(t, err)
		}
		_, err := slugs.Get(t.Context(), "private-key")
		require.NoError(t, err)

		page := scrape(t, leveeprom.NewCollector(users, slugs), leveeprom.NewCollector(idle))

		for _, line := range []string{
			"# TYPE levee_answers_total counter",
			`levee_answers_total{cache="users",source="memory"} 3`,
			`levee_answers_total{cache="users",source="origin"} 2`,
			`levee_answers_total{cache="slugs",source="origin"} 1`,
			`levee_answers_total{cache="idle",source="origin"} 0`,
			"# TYPE levee_entries gauge",
			`levee_entries{cache="users"} 2`,
			"# TYPE levee_load_duration_seconds histogram",
			`levee_load_duration_seconds_bucket{cache="users",le="+Inf"} 2`,
			`levee_load_duration_seconds_sum{cache="users"} 0.5`,
		} {
			assert.Contains(t, page, line+"\n")
		}
		assert.NotContains(t, page, "private-key")
	})
}

func TestPromlintFindsNothing(t *testing.T) {
	problems, err := testutil.CollectAndLint(leveeprom.NewCollector(echo[int](t, "a"), echo[string](t, "b")))
	require.NoError(t, err)
	assert.Empty(t, problems)
}

func TestOddNamesStayText(t *testing.T) {
	page := scrape(t, leveeprom.NewCollector(echo[int](t, "a\"} 1\nup{b=\"\\"), echo[int](t, "商品 v2")))

	assert.Contains(t, page, `levee_entries{cache="a\"} 1\nup{b=\"\\"} 0`)
	assert.Contains(t, page, `levee_entries{cache="商品 v2"} 0`)
	assert.NotContains(t, page, "\nup{")
}

func TestRegisterRefusesNamesThatWouldMixCaches(t *testing.T) {
	registry := prometheus.NewRegistry()
	users, twin := echo[int](t, "users"), echo[string](t, "users")

	assert.ErrorContains(t, registry.Register(leveeprom.NewCollector(echo[int](t, ""))), "has no Options.Name")
	assert.ErrorContains(t, registry.Register(leveeprom.NewCollector(users, twin)), `Options.Name "users"`)

	first := leveeprom.NewCollector(users)
	require.NoError(t, registry.Register(first))
	assert.ErrorAs(t, registry.Register(leveeprom.NewCollector(twin)), new(prometheus.AlreadyRegisteredError))
	assert.ErrorContains(t, registry.Register(leveeprom.NewCollector(twin, echo[int](t, "orders"))), `cache="users"`)

	require.True(t, registry.Unregister(first))
	assert.NoError(t, registry.Register(leveeprom.NewCollector(twin)))
}

func TestAClosedCacheDoesNotBreakTheScrape(t *testing.T) {
	users := echo[int](t, "users")
	collector := leveeprom.NewCollector(users)
	require.NoError(t, users.Close())

	assert.Contains(t, scrape(t, collector), `levee_loads_total{cache="users"} 0`)
}
