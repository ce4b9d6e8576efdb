# Alerts about kubewake itself. docs/operations.md says what to do for each.
groups:
  - name: kubewake
    rules:
      - alert: KubewakeDown
        expr: up{job="kubewake"} == 0 or absent(up{job="kubewake"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A kubewake process is not running or cannot be scraped, so incidents may go unreported.
      - alert: KubewakeNotReady
        expr: kubewake_ready{job="kubewake"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "kubewake's {{ $labels.check }} check fails. /readyz and the log say why."
      - alert: KubewakeNotFlushing
        # A detector writes no records, and a consumer without partitions has none to write.
        expr: >-
          time() - kubewake_last_flush_timestamp_seconds{job="kubewake"} > 300
          and kubewake_buffered_records{job="kubewake"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Records are waiting, and none has been written for {{ $value | humanizeDuration }}."
      - alert: KubewakeWatchLagging
        expr: max without (kind) (kubewake_watch_lag_seconds{job="kubewake"}) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A watch is {{ $value | humanizeDuration }} behind the cluster."
      - alert: KubewakeConsumerLagging
        expr: kubewake_consumer_lag_messages{job="kubewake"} > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} messages wait in Kafka, so findings are late."
      - alert: KubewakeGap
        # A kind that is forbidden is so by choice more often than not.
        expr: increase(kubewake_gaps_total{job="kubewake", reason!="forbidden"}[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Some changes were not recorded ({{ $labels.reason }}). `kubewake status` lists the gaps."
      - alert: KubewakeQuarantine
        expr: increase(kubewake_quarantined_total{job="kubewake"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Messages that cannot be stored were set aside in the lake's quarantine folder.
      - alert: KubewakeUpkeepFailing
        # A process that does no upkeep leaves this at zero.
        expr: time() - (kubewake_last_upkeep_timestamp_seconds{job="kubewake"} > 0) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Compaction and retention have not passed for {{ $value | humanizeDuration }}."
      - alert: KubewakeNotEvaluating
        expr: time() - (kubewake_last_evaluation_timestamp_seconds{job="kubewake"} > 0) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Detection has failed or hung for {{ $value | humanizeDuration }}, so new incidents raise no alert."
      - alert: KubewakeClusterSilent
        expr: time() - kubewake_evaluated_until_timestamp_seconds{job="kubewake"} > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The evaluated data of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old."
      - alert: KubewakeAlertsNotDelivered
        expr: kubewake_sink_failing{job="kubewake"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "kubewake cannot deliver alerts to {{ $labels.sink }}."
      - alert: KubewakeDetectorFailing
        expr: kubewake_detector_failing{job="kubewake"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Your detector {{ $labels.detector }} fails, and is left out."
