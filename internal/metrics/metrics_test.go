package metrics_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/metrics"
)

func TestEveryStatsFieldFeedsExactlyOneSeries(t *testing.T) {
	fed := 0
	for field := range reflect.TypeFor[levee.Stats]().Fields() {
		if field.Name == "Name" || field.Name == "LoadLatency" { // the label and the histogram
			continue
		}
		var stats levee.Stats
		want := 7.0
		switch value := reflect.ValueOf(&stats).Elem().FieldByIndex(field.Index); value.Interface().(type) {
		case uint64:
			value.SetUint(7)
		case int, int64:
			value.SetInt(7)
		case time.Duration:
			value.SetInt(int64(7 * time.Second))
		case bool:
			value.SetBool(true)
			want = 1
		default:
			require.Fail(t, "no metric reads this type", field.Name)
		}

		var read []float64
		for _, m := range metrics.All {
			for _, series := range m.Series {
				if got := series.Read(&stats); got != 0 {
					read = append(read, got)
					assert.Equal(t, field.Type.Kind() == reflect.Uint64, m.Counter, "kind of %s", m.Name)
					assert.Equal(t, field.Type == reflect.TypeFor[time.Duration](), m.Unit == metrics.Seconds,
						"unit of %s", m.Name)
				}
			}
		}
		assert.Equal(t, []float64{want}, read, field.Name)
		fed++
	}

	series := 0
	for _, m := range metrics.All {
		series += len(m.Series)
	}
	assert.Equal(t, fed, series, "a series reads no field")
}

func TestCumulativeCountsTheOpenBucketOnlyInTheTotal(t *testing.T) {
	var h levee.Histogram
	for i := range h.Bounds {
		h.Bounds[i] = time.Duration(i+1) * time.Second
	}
	h.Counts[0], h.Counts[2], h.Counts[15] = 1, 10, 100

	atMost, count := metrics.Cumulative(&h)

	assert.Len(t, atMost, len(h.Bounds))
	assert.Equal(t, []uint64{1, 1, 11, 11}, []uint64{atMost[1], atMost[2], atMost[3], atMost[15]})
	assert.EqualValues(t, 111, count)
}

type named string

func (n named) Stats() levee.Stats { return levee.Stats{Name: string(n)} }

func TestNamesRefusesWhatCannotBeALabel(t *testing.T) {
	type cache interface{ Stats() levee.Stats }
	for want, caches := range map[string][]cache{
		"cache 2 of 2 has no Options.Name":         {named("users"), named("")},
		`two caches have the Options.Name "users"`: {named("users"), named("orders"), named("users")},
		`"caf\xe9" is not valid UTF-8`:             {named("caf\xe9")},
		"cache 1 of 1 is nil":                      {nil},
		"cache 2 of 2 is nil":                      {named("users"), (*named)(nil)},
	} {
		_, err := metrics.Names(caches)
		assert.ErrorContains(t, err, want)
	}
}
