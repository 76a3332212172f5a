// Package leveeprom exports the statistics of levee caches to Prometheus.
//
// The numbers are read at each scrape, so a Get costs nothing more. alerts.yml, beside this package's source, holds
// alert rules for them.
package leveeprom

import (
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/metrics"
)

// Cache is a *levee.Cache of any key and value type.
type Cache interface {
	Stats() levee.Stats
}

// NewCollector returns a collector for the caches. Each series has the label "cache", which holds Options.Name.
//
// A registry takes any number of these collectors, so caches need not be created together. Registering fails if a
// cache is nil, or if its name is empty, is not UTF-8, or is that of another cache in the registry. Unregister the
// collector of a closed cache to free the cache and its name.
func NewCollector(caches ...Cache) prometheus.Collector {
	names, err := metrics.Names(caches)
	if err != nil {
		return refusal{fmt.Errorf("leveeprom: %w", err)}
	}
	all := make(collector, len(caches))
	for i, cache := range caches {
		all[i] = describe(cache, names[i])
	}
	return all
}

type collector []described

// described has the cache's name as a constant label, which lets a registry see two caches of one name.
type described struct {
	cache        Cache
	descs        []*prometheus.Desc // parallel to metrics.All
	loadDuration *prometheus.Desc
}

func describe(cache Cache, name string) described {
	labels := prometheus.Labels{metrics.CacheLabel: name}
	d := described{
		cache:        cache,
		loadDuration: prometheus.NewDesc(baseName(metrics.LoadDuration), metrics.LoadDuration.Help, nil, labels),
	}
	for _, m := range metrics.All {
		fullName := baseName(m.Info)
		if m.Counter {
			fullName += "_total"
		}
		var variable []string
		if m.Series[0].Source != "" {
			variable = []string{metrics.SourceLabel}
		}
		d.descs = append(d.descs, prometheus.NewDesc(fullName, m.Help, variable, labels))
	}
	return d
}

func baseName(m metrics.Info) string {
	name := strings.ReplaceAll(m.Name, ".", "_")
	if m.Unit == metrics.Seconds {
		name += "_seconds"
	}
	return name
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range c {
		for _, desc := range d.descs {
			out <- desc
		}
		out <- d.loadDuration
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, d := range c {
		d.collect(out)
	}
}

func (d described) collect(out chan<- prometheus.Metric) {
	stats := d.cache.Stats()
	for i, m := range metrics.All {
		kind := prometheus.GaugeValue
		if m.Counter {
			kind = prometheus.CounterValue
		}
		for _, series := range m.Series {
			var labels []string
			if series.Source != "" {
				labels = []string{series.Source}
			}
			out <- prometheus.MustNewConstMetric(d.descs[i], kind, series.Read(&stats), labels...)
		}
	}
	atMost, count := metrics.Cumulative(&stats.LoadLatency)
	out <- prometheus.MustNewConstHistogram(d.loadDuration, count, stats.LoadLatency.Sum.Seconds(), atMost)
}

// refusal makes Register return err, which is how a collector reports bad arguments.
type refusal struct{ err error }

func (r refusal) Describe(out chan<- *prometheus.Desc) { out <- prometheus.NewInvalidDesc(r.err) }

func (r refusal) Collect(out chan<- prometheus.Metric) {
	out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(r.err), r.err)
}
