# Example Prometheus rules. Every process reports a stream's figures from the same ledger, hence `max by`.
groups:
  - name: driftgate
    rules:
      - alert: DriftgateSchemaHalt
        expr: max by (stream) (increase(schema_halt_total[10m])) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.stream }} has begun to hold records. See `driftgate holds`."
      - alert: DriftgateStreamFailing
        expr: max by (stream) (driftgate_stream_failing) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.stream }} is failing or has stopped. `driftgate status` says why."
      - alert: DriftgateNoWorker
        expr: max by (stream) (driftgate_stream_state{state="no_worker"}) == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No worker runs {{ $labels.stream }}. Start `driftgate run`."
      - alert: DriftgateAbsent
        expr: absent(driftgate_ledger_up)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "No worker or server answers Prometheus, so no other rule here can fire."
      - alert: DriftgateStreamLagging
        expr: max by (stream, state) (driftgate_stream_state{state=~"lagging|no_topic"}) == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.stream }} is in the state {{ $labels.state }}. See `driftgate status`."
      - alert: DriftgateLedgerDown
        expr: driftgate_ledger_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the ledger, so nothing lands."
      - alert: DriftgateStalled
        expr: >
          max by (stream) (min_over_time(driftgate_lag_records[10m])) > 0
          and max by (stream) (increase(driftgate_records_consumed_total[10m])) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.stream }} has messages waiting and consumes none. See `driftgate status`."
      - alert: DriftgateNotificationsStuck
        expr: max by (receiver) (driftgate_notifications_waiting) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.receiver }} is not getting notifications. Try `driftgate notify --test`."
      - alert: DriftgateHoldForgotten
        expr: max by (stream) (driftgate_oldest_hold_age_seconds) > 86400
        labels: {severity: ticket}
        annotations:
          summary: "A hold of {{ $labels.stream }} has been open for more than a day."
      - alert: DriftgateColumnsNearLimit
        expr: max by (stream) (driftgate_columns / driftgate_column_limit) > 0.8
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.stream }} has used {{ $value | humanizePercentage }} of its columns."
      - alert: DriftgateUnsafeDrift
        expr: max by (stream, class) (delta(drift_deviation_count{class=~"semantic|destructive|ambiguous"}[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.stream }} has met a {{ $labels.class }} change. See `driftgate log`."
      - alert: DriftgateTableDrifted
        expr: max by (database, table, class) (increase(driftgate_table_drift_total{class=~"semantic|destructive|ambiguous"}[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.table }} has had a {{ $labels.class }} change. See `driftgate verify-live`."
      - alert: DriftgateTableOffContract
        expr: max by (database, table) (driftgate_table_findings) > 0
        for: 1d
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.table }} has differed from its contract for a day. See `driftgate verify-live`."
      - alert: DriftgateTableUnwatched
        expr: max by (database, table) (driftgate_table_snapshot_failures) >= 3
        labels: {severity: ticket}
        annotations:
          summary: "The last {{ $value }} snapshots of {{ $labels.table }} failed. `driftgate monitor` says why."
      - alert: DriftgatePlanChanged
        expr: max by (stream) (delta(plan_fingerprint_changed[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "The remediation plan of {{ $labels.stream }} has changed."
      - alert: DriftgateSlowCommits
        expr: histogram_quantile(0.95, sum by (stream, le) (rate(driftgate_commit_seconds_bucket[15m]))) > 10
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Commits of {{ $labels.stream }} take more than ten seconds."
