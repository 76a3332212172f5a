# Alert rules for levee. docs/operations.md says what to do about each.
# The thresholds are starting points. Every alert keeps the labels of its series: cache, job, instance and so on.
groups:
  - name: levee
    rules:
      - alert: LeveeReadsFailing
        expr: |
          rate(levee_failures_total[5m])
            / (rate(levee_failures_total[5m]) + sum without (source) (rate(levee_answers_total[5m]))) > 0.01
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of the reads of cache {{ $labels.cache }} get an error."

      # An average, since a breaker that keeps closing and opening again would reset a plain "== 1".
      - alert: LeveeBreakerOpen
        expr: avg_over_time(levee_breaker_open[2m]) > 0.5
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The origin of cache {{ $labels.cache }} is failing, and only probes reach it."

      # An open breaker sheds too, and has its own alert.
      - alert: LeveeShedding
        expr: rate(levee_shed_keys_total[2m]) > 0 unless max_over_time(levee_breaker_open[2m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Cache {{ $labels.cache }} misses more keys than its guard lets through."

      - alert: LeveeLoadErrors
        expr: rate(levee_load_errors_total[5m]) / rate(levee_loads_total[5m]) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the loader calls of cache {{ $labels.cache }} fail."

      # Stale answers count only while loads fail or are shed: with StaleWhileRevalidate they are normal.
      - alert: LeveeServingDegraded
        expr: |
          sum without (source) (rate(levee_answers_total{source=~"stale|fallback"}[5m]))
            / sum without (source) (rate(levee_answers_total[5m])) > 0.05
          and rate(levee_load_errors_total[5m]) + rate(levee_shed_keys_total[5m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of answers from cache {{ $labels.cache }} are stale or fallbacks."

      # A cache without a gate has no age and no scan errors. A tier that is down has its own alert.
      - alert: LeveeGateInactive
        expr: |
          levee_gate_active == 0
          and (levee_gate_age_seconds > 0 or levee_gate_scan_errors_total > 0)
          unless levee_tier_down == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The gate of cache {{ $labels.cache }} lets every key through."

      - alert: LeveeTierDown
        expr: avg_over_time(levee_tier_down[2m]) > 0.5
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Cache {{ $labels.cache }} cannot reach Redis, and does not hear of other processes' writes."

      - alert: LeveeTierErrors
        expr: rate(levee_tier_errors_total[5m]) > 0.1 unless max_over_time(levee_tier_down[5m]) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Redis calls of cache {{ $labels.cache }} fail, or its values cannot be encoded or decoded."

      - alert: LeveeTierLagging
        expr: levee_tier_lag_seconds > 30 unless levee_tier_down == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Cache {{ $labels.cache }} is {{ $value | humanizeDuration }} behind the writes of the fleet."

      - alert: LeveeWritesDeferred
        expr: levee_tier_deferred_writes > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Other processes have not heard of writes to cache {{ $labels.cache }}, and may serve old values."
