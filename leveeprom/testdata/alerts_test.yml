# Each test has one cache that must alert, and others that look alike and must not. Samples are 30 s apart.
rule_files: [../alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - {series: 'levee_failures_total{cache="bad"}', values: 0+10x40}
      - {series: 'levee_answers_total{cache="bad",source="memory"}', values: 0+80x40}
      - {series: 'levee_answers_total{cache="bad",source="origin"}', values: 0+10x40}
      - {series: 'levee_failures_total{cache="rare"}', values: 0+1x40}
      - {series: 'levee_answers_total{cache="rare",source="memory"}', values: 0+1000x40}
      - {series: 'levee_failures_total{cache="idle"}', values: 0x40}
      - {series: 'levee_answers_total{cache="idle",source="memory"}', values: 0x40}
    alert_rule_test:
      - {alertname: LeveeReadsFailing, eval_time: 1m, exp_alerts: []}
      - alertname: LeveeReadsFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {cache: bad, severity: critical}
            exp_annotations:
              summary: 10% of the reads of cache bad get an error.

  - interval: 30s
    input_series:
      - {series: 'levee_breaker_open{cache="bad"}', values: 1 1 1 0 1 1 1 0 1 1 1}
      - {series: 'levee_breaker_open{cache="blip"}', values: 0 0 0 0 0 0 0 1 0 0 0}
    alert_rule_test:
      - {alertname: LeveeBreakerOpen, eval_time: 30s, exp_alerts: []}
      - alertname: LeveeBreakerOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cache: bad, severity: critical}
            exp_annotations:
              summary: The origin of cache bad is failing, and only probes reach it.

  - interval: 30s
    input_series:
      - {series: 'levee_shed_keys_total{cache="bad"}', values: 0+5x40}
      - {series: 'levee_breaker_open{cache="bad"}', values: 0x40}
      - {series: 'levee_shed_keys_total{cache="broken"}', values: 0+5x40}
      - {series: 'levee_breaker_open{cache="broken"}', values: 1x40}
      - {series: 'levee_shed_keys_total{cache="burst"}', values: 0x14 500x25}
      - {series: 'levee_breaker_open{cache="burst"}', values: 0x40}
    alert_rule_test:
      - {alertname: LeveeShedding, eval_time: 4m, exp_alerts: []}
      - alertname: LeveeShedding
        eval_time: 10m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: Cache bad misses more keys than its guard lets through.

  - interval: 30s
    input_series:
      - {series: 'levee_load_errors_total{cache="bad"}', values: 0+20x40}
      - {series: 'levee_loads_total{cache="bad"}', values: 0+100x40}
      - {series: 'levee_load_errors_total{cache="rare"}', values: 0+1x40}
      - {series: 'levee_loads_total{cache="rare"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: LeveeLoadErrors, eval_time: 9m, exp_alerts: []}
      - alertname: LeveeLoadErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: 20% of the loader calls of cache bad fail.

  - interval: 30s
    input_series:
      - {series: 'levee_answers_total{cache="bad",source="stale"}', values: 0+40x40}
      - {series: 'levee_answers_total{cache="bad",source="fallback"}', values: 0+10x40}
      - {series: 'levee_answers_total{cache="bad",source="memory"}', values: 0+50x40}
      - {series: 'levee_load_errors_total{cache="bad"}', values: 0x40}
      - {series: 'levee_shed_keys_total{cache="bad"}', values: 0+50x40}
      - {series: 'levee_answers_total{cache="revalidating",source="stale"}', values: 0+50x40}
      - {series: 'levee_answers_total{cache="revalidating",source="memory"}', values: 0+50x40}
      - {series: 'levee_load_errors_total{cache="revalidating"}', values: 0x40}
      - {series: 'levee_shed_keys_total{cache="revalidating"}', values: 0x40}
    alert_rule_test:
      - {alertname: LeveeServingDegraded, eval_time: 4m, exp_alerts: []}
      - alertname: LeveeServingDegraded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: 50% of answers from cache bad are stale or fallbacks.

  - interval: 30s
    input_series:
      - {series: 'levee_gate_active{cache="bad"}', values: 0x40}
      - {series: 'levee_gate_age_seconds{cache="bad"}', values: 0x40}
      - {series: 'levee_gate_scan_errors_total{cache="bad"}', values: 1+1x40}
      - {series: 'levee_gate_active{cache="gateless"}', values: 0x40}
      - {series: 'levee_gate_age_seconds{cache="gateless"}', values: 0x40}
      - {series: 'levee_gate_scan_errors_total{cache="gateless"}', values: 0x40}
      - {series: 'levee_gate_active{cache="active"}', values: 1x40}
      - {series: 'levee_gate_age_seconds{cache="active"}', values: 5x40}
      - {series: 'levee_gate_active{cache="cut-off"}', values: 0x40}
      - {series: 'levee_gate_age_seconds{cache="cut-off"}', values: 5x40}
      - {series: 'levee_tier_down{cache="cut-off"}', values: 1x40}
    alert_rule_test:
      - {alertname: LeveeGateInactive, eval_time: 14m, exp_alerts: []}
      - alertname: LeveeGateInactive
        eval_time: 16m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: The gate of cache bad lets every key through.

  - interval: 30s
    input_series:
      - {series: 'levee_tier_down{cache="bad"}', values: 1x10}
      - {series: 'levee_tier_down{cache="blip"}', values: 0 0 0 0 0 0 0 1 0 0 0}
    alert_rule_test:
      - {alertname: LeveeTierDown, eval_time: 30s, exp_alerts: []}
      - alertname: LeveeTierDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: Cache bad cannot reach Redis, and does not hear of other processes' writes.

  - interval: 30s
    input_series:
      - {series: 'levee_tier_errors_total{cache="bad"}', values: 0+30x40}
      - {series: 'levee_tier_down{cache="bad"}', values: 0x40}
      - {series: 'levee_tier_errors_total{cache="cut-off"}', values: 0+30x40}
      - {series: 'levee_tier_down{cache="cut-off"}', values: 1x40}
      - {series: 'levee_tier_errors_total{cache="rare"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: LeveeTierErrors, eval_time: 9m, exp_alerts: []}
      - alertname: LeveeTierErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: Redis calls of cache bad fail, or its values cannot be encoded or decoded.

  - interval: 30s
    input_series:
      - {series: 'levee_tier_lag_seconds{cache="bad"}', values: 45x10}
      - {series: 'levee_tier_down{cache="bad"}', values: 0x10}
      - {series: 'levee_tier_lag_seconds{cache="cut-off"}', values: 45x10}
      - {series: 'levee_tier_down{cache="cut-off"}', values: 1x10}
      - {series: 'levee_tier_lag_seconds{cache="close"}', values: 1x10}
    alert_rule_test:
      - {alertname: LeveeTierLagging, eval_time: 1m, exp_alerts: []}
      - alertname: LeveeTierLagging
        eval_time: 5m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: Cache bad is 45s behind the writes of the fleet.

  - interval: 30s
    input_series:
      - {series: 'levee_tier_deferred_writes{cache="bad"}', values: 3x20}
      - {series: 'levee_tier_deferred_writes{cache="replayed"}', values: 3x6 0x13}
    alert_rule_test:
      - {alertname: LeveeWritesDeferred, eval_time: 4m, exp_alerts: []}
      - alertname: LeveeWritesDeferred
        eval_time: 6m
        exp_alerts:
          - exp_labels: {cache: bad, severity: warning}
            exp_annotations:
              summary: Other processes have not heard of writes to cache bad, and may serve old values.
