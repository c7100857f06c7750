# Custom queries for Prometheus' postgres_exporter. docs/monitoring.md says how to use them.

idgen:
  query: |
    SELECT extract(epoch FROM idgen_horizon() - clock_timestamp()) AS horizon_lead_seconds,
        coalesce(sum(waits), 0) AS waits_total,
        extract(epoch FROM min(ends_at) - now()) AS layout_remaining_seconds,
        (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'IdgenStandby') AS standby_waiters
    FROM idgen_status
  metrics:
    - horizon_lead_seconds: {usage: GAUGE, description: How far ids may run ahead of the clock}
    - waits_total: {usage: COUNTER, description: Sleeps of calls whose shard had run out of ids}
    - layout_remaining_seconds: {usage: GAUGE, description: Time until the first layout in use ends}
    - standby_waiters: {usage: GAUGE, description: Sessions whose ids wait for a synchronous standby}

idgen_map:
  query: |
    SELECT count(*) FILTER (WHERE node = (SELECT idgen_local_node())) AS own_shards,
        coalesce(sum(('x' || left(md5(shard || ' ' || node), 8))::bit(32)::bigint), 0) AS checksum,
        (SELECT count(*) FROM idgen_imports) AS unfinished_imports
    FROM idgen_shards
  metrics:
    - own_shards: {usage: GAUGE, description: Shards that this node owns}
    - checksum: {usage: GAUGE, description: The same on all nodes whose maps agree}
    - unfinished_imports: {usage: GAUGE, description: Imports into the shards that are under way}

idgen_move:
  query: |
    SELECT shard::text, extract(epoch FROM now() - started_at) AS age_seconds,
        (shard_node(shard) <> source)::integer AS given_up,
        (SELECT coalesce(sum(pg_table_size(c.oid)), 0)
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE nspname = 'shard_' || to_char(shard, 'FM90000') || '_moving' AND relkind = 'r') AS log_bytes
    FROM idgen_moves WHERE source = idgen_local_node()
  metrics:
    - shard: {usage: LABEL, description: The shard that is leaving this node}
    - age_seconds: {usage: GAUGE, description: Time since the move began}
    - given_up: {usage: GAUGE, description: 1 if this node no longer takes the shard's writes}
    - log_bytes: {usage: GAUGE, description: Size of the changes that wait to be copied}

idgen_counter:
  query: SELECT name, tickets_left FROM idgen_counter_status
  metrics:
    - name: {usage: LABEL, description: The ticket counter}
    - tickets_left: {usage: GAUGE, description: Tickets that it can still issue}

idgen_worker_pool:
  query: |
    SELECT pool, count(*) FILTER (WHERE NOT held) AS free, count(*) AS size
    FROM idgen_worker_status GROUP BY pool
  metrics:
    - pool: {usage: LABEL, description: The pool of worker numbers}
    - free: {usage: GAUGE, description: Numbers that are not leased}
    - size: {usage: GAUGE, description: All its numbers}
