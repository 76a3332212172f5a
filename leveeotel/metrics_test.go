package leveeotel_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/metrics"
	"github.com/levee/levee/leveeotel"
)

// collect returns the names of the metrics, and a line for each of their points.
func collect(t *testing.T, reader sdkmetric.Reader) (names, lines []string) {
	t.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &collected))
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			kind, points := "gauge", []metricdata.DataPoint[float64](nil)
			switch data := m.Data.(type) {
			case metricdata.Sum[float64]:
				require.True(t, data.IsMonotonic)
				kind, points = "counter", data.DataPoints
			case metricdata.Gauge[float64]:
				points = data.DataPoints
			}
			names = append(names, m.Name)
			for _, p := range points {
				labels := p.Attributes.Encoded(attribute.DefaultEncoder())
				lines = append(lines, fmt.Sprintf("%s %s{%s} %v%s", kind, m.Name, labels, p.Value, m.Unit))
			}
		}
	}
	return names, lines
}

func TestEveryMetricIsReportedForEachCacheUntilUnregistered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := sdkmetric.NewManualReader()
		provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))
		users := open(t, levee.Options[int, int]{Name: "users", Load: func(_ context.Context, id int) (int, error) {
			time.Sleep(250 * time.Millisecond)
			return id, nil
		}})
		first, err := leveeotel.RegisterMetrics(provider, users, open(t, options{Name: "商品", Load: echo[string]}))
		require.NoError(t, err)
		_, err = leveeotel.RegisterMetrics(provider, open(t, options{Name: "later", Load: echo[string]}))
		require.NoError(t, err)
		for _, id := range []int{1, 2, 1, 1, 1} {
			_, err := users.Get(t.Context(), id)
			require.NoError(t, err)
		}

		names, lines := collect(t, reader)

		for _, m := range metrics.All {
			assert.Contains(t, names, m.Name)
		}
		assert.Subset(t, lines, []string{
			"counter levee.answers{cache=users,source=memory} 3",
			"counter levee.answers{cache=users,source=origin} 2",
			"gauge levee.entries{cache=users} 2",
			"gauge levee.entries{cache=商品} 0",
			"gauge levee.gate.age{cache=later} 0s",
			"counter levee.load.duration.sum{cache=users} 0.5s",
			"counter levee.load.duration.bucket{cache=users,le=+Inf} 2",
			fmt.Sprintf("counter levee.load.duration.bucket{cache=users,le=%v} 0",
				users.Stats().LoadLatency.Bounds[0].Seconds()),
		})

		require.NoError(t, first.Unregister())
		_, lines = collect(t, reader)
		assert.Contains(t, lines, "gauge levee.entries{cache=later} 0")
		assert.NotContains(t, lines, "gauge levee.entries{cache=users} 2")
	})
}

func TestRegisterMetricsRefusesNamesThatWouldMixCaches(t *testing.T) {
	users := open(t, options{Name: "users", Load: echo[string]})

	_, err := leveeotel.RegisterMetrics(nil, users, open(t, levee.Options[int, int]{Name: "users", Load: echo[int]}))
	assert.ErrorContains(t, err, `leveeotel: two caches have the Options.Name "users"`)

	_, err = leveeotel.RegisterMetrics(nil, open(t, options{Load: echo[string]}))
	assert.ErrorContains(t, err, "has no Options.Name")
}
