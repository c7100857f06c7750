# Prometheus rules for the metrics of queries.yaml. Give each fleet a job of its own.
groups:
  - name: idgen
    rules:
      - alert: IdgenKeyRunsOut
        expr: sql_idgen_key >= 50
        labels: {severity: warning}
        annotations: {summary: A key has used half of its range. Run idgenctl keys.}
      - alert: IdgenKeyUnreadable
        expr: sql_idgen_key == -1
        labels: {severity: warning}
        annotations: {summary: The exporter's role may not read a key's sequence.}
      - alert: IdgenClockBehind
        expr: sql_idgen{col="horizon_lead_seconds"} > 5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: Ids run ahead of the clock. It has stepped back or was wrong before.}
      - alert: IdgenShardSaturated
        expr: rate(sql_idgen{col="waits_total"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: A shard is asked for more ids than its layout has. Use more shards.}
      - alert: IdgenWaitsForStandby
        expr: sql_idgen{col="standby_waiters"} > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: Ids wait for a synchronous standby that does not answer.}
      - alert: IdgenLayoutEnds
        expr: sql_idgen{col="layout_remaining_seconds"} < 5 * 365 * 86400
        labels: {severity: warning}
        annotations: {summary: A layout that is in use ends within five years.}
      - alert: IdgenMapsDiffer
        expr: max by (job) (sql_idgen_map{col="checksum"}) != min by (job) (sql_idgen_map{col="checksum"})
        for: 15m
        labels: {severity: critical}
        annotations: {summary: The nodes disagree about a shard. Run idgenctl check.}
      - alert: IdgenMoveStuck
        expr: sql_idgen_move{col="given_up"} == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: A shard has left its node but the move has not ended. Run idgenctl status.}
      - alert: IdgenMoveLogLarge
        expr: sql_idgen_move{col="log_bytes"} > 1e9
        for: 15m
        labels: {severity: warning}
        annotations: {summary: The log of a move is over 1 GB. Finish the move or abort it.}
      - alert: IdgenCounterRunsOut
        expr: predict_linear(sql_idgen_counter{col="tickets_left"}[1d], 365 * 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: At this rate a ticket counter ends within a year.}
      - alert: IdgenWorkersScarce
        expr: sql_idgen_worker_pool{col="free"} < ignoring (col) sql_idgen_worker_pool{col="size"} / 10
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Nine tenths of a pool's worker numbers are leased.}
