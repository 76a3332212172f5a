package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
)

// Median returns the middle sample, the upper one of an even number, or zero if there are none.
func Median[T cmp.Ordered](samples []T) T { return Quantile(samples, 0.5) }

// Quantile returns the lowest sample that is above the share q of the samples, or zero if there are none.
func Quantile[T cmp.Ordered](samples []T, q float64) T {
	if len(samples) == 0 {
		var zero T
		return zero
	}
	sorted := slices.Sorted(slices.Values(samples))
	return sorted[min(int(q*float64(len(sorted))), len(sorted)-1)]
}

// MedianOf returns the median of one field of the samples.
func MedianOf[S any, T cmp.Ordered](samples []S, field func(S) T) T {
	values := make([]T, len(samples))
	for i, sample := range samples {
		values[i] = field(sample)
	}
	return Median(values)
}

// Number formats x with three significant digits, or as a whole number with commas from 100 on.
func Number(x float64) string {
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return None
	case size >= 100 || x == math.Trunc(x):
		return humanize.Comma(int64(math.Round(x)))
	default:
		return strconv.FormatFloat(x, 'f', 2-int(math.Floor(math.Log10(size))), 64)
	}
}

// Count formats n with commas.
func Count(n int) string { return humanize.Comma(int64(n)) }

// Duration formats d with three significant digits.
func Duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return Number(d.Seconds()) + " s"
	case d >= time.Millisecond:
		return Number(float64(d)/float64(time.Millisecond)) + " ms"
	case d >= time.Microsecond:
		return Number(float64(d)/float64(time.Microsecond)) + " µs"
	case d == 0:
		return "0"
	default:
		return Number(float64(d)) + " ns"
	}
}

// Ratio formats a quotient, as in "2.41x".
func Ratio(x float64) string {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return None
	}
	return Number(x) + "x"
}

// Verdict says whether a target was met.
func Verdict(met bool) string {
	if met {
		return "met"
	}
	return "**short**"
}
