// Package leveeotel exports the statistics of levee caches as OpenTelemetry metrics, and traces their loads.
//
// Keys, values and the text of errors appear in neither.
package leveeotel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/metrics"
)

const scope = "github.com/levee/levee/leveeotel"

// Cache is a *levee.Cache of any key and value type.
type Cache interface {
	Stats() levee.Stats
}

// RegisterMetrics reports the caches' statistics at each collection, until the registration is ended. A nil provider
// means the global one. Each series has the attribute "cache", which holds Options.Name.
//
// It fails if a cache is nil, or if its name is empty, is not UTF-8, or is repeated. It may be called again for more
// caches, but cannot see a name that an earlier call used: keep names unique within a provider.
//
// OpenTelemetry has no instrument that observes a histogram, so load durations come as two counters:
// levee.load.duration.sum, and levee.load.duration.bucket with cumulative counts under the attribute "le".
func RegisterMetrics(provider metric.MeterProvider, caches ...Cache) (metric.Registration, error) {
	if _, err := metrics.Names(caches); err != nil {
		return nil, fmt.Errorf("leveeotel: %w", err)
	}
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(scope)
	in, err := newInstruments(meter)
	if err != nil {
		return nil, fmt.Errorf("leveeotel: %w", err)
	}
	caches = slices.Clone(caches)
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		for _, cache := range caches {
			stats := cache.Stats()
			in.observe(observer, &stats)
		}
		return nil
	}, in.all()...)
}

type instruments struct {
	numbers                     []metric.Float64Observable // parallel to metrics.All
	durationSum, durationBucket metric.Float64Observable
}

func newInstruments(meter metric.Meter) (instruments, error) {
	var errs []error
	create := func(info metrics.Info, counter bool) (made metric.Float64Observable) {
		var err error
		help, unit := metric.WithDescription(info.Help), metric.WithUnit(info.Unit)
		if counter {
			made, err = meter.Float64ObservableCounter(info.Name, help, unit)
		} else {
			made, err = meter.Float64ObservableGauge(info.Name, help, unit)
		}
		errs = append(errs, err)
		return made
	}

	sum, bucket := metrics.LoadDuration, metrics.LoadDuration
	sum.Name += ".sum"
	bucket.Name, bucket.Unit = bucket.Name+".bucket", ""
	in := instruments{durationSum: create(sum, true), durationBucket: create(bucket, true)}
	for _, m := range metrics.All {
		in.numbers = append(in.numbers, create(m.Info, m.Counter))
	}
	return in, errors.Join(errs...)
}

func (in instruments) all() []metric.Observable {
	all := []metric.Observable{in.durationSum, in.durationBucket}
	for _, number := range in.numbers {
		all = append(all, number)
	}
	return all
}

func (in instruments) observe(observer metric.Observer, stats *levee.Stats) {
	report := func(instrument metric.Float64Observable, value float64, more ...attribute.KeyValue) {
		observer.ObserveFloat64(instrument, value,
			metric.WithAttributes(append(more, attribute.String(metrics.CacheLabel, stats.Name))...))
	}
	for i, m := range metrics.All {
		for _, series := range m.Series {
			if series.Source == "" {
				report(in.numbers[i], series.Read(stats))
			} else {
				report(in.numbers[i], series.Read(stats), attribute.String(metrics.SourceLabel, series.Source))
			}
		}
	}

	report(in.durationSum, stats.LoadLatency.Sum.Seconds())
	atMost, count := metrics.Cumulative(&stats.LoadLatency)
	for bound, n := range atMost {
		report(in.durationBucket, float64(n), attribute.String("le", strconv.FormatFloat(bound, 'f', -1, 64)))
	}
	report(in.durationBucket, float64(count), attribute.String("le", "+Inf"))
}
