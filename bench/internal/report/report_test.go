package report_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/bench/internal/report"
)

func TestQuantiles(t *testing.T) {
	samples := []int{9, 1, 5, 3, 7}
	assert.Equal(t, 5, report.Median(samples))
	assert.Equal(t, 9, report.Quantile(samples, 1))
	assert.Equal(t, []int{9, 1, 5, 3, 7}, samples)
	assert.Zero(t, report.Median[int](nil))
}

func TestFormats(t *testing.T) {
	assert.Equal(t, "12,346", report.Number(12345.6))
	assert.Equal(t, "0.0123", report.Number(0.01234))
	assert.Equal(t, "1.50 ms", report.Duration(1500*time.Microsecond))
	assert.Equal(t, report.None, report.Ratio(math.Inf(1)))
}

func TestTable(t *testing.T) {
	table := report.Table{Title: "T", Header: []string{"a", "b"}}
	assert.Empty(t, table.String())
	table.Add("1 µs")
	assert.Equal(t, "### T\n\n| a    | b |\n|------|---|\n| 1 µs |   |\n\n", table.String())
}
