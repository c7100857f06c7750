# For sql_exporter. docs/monitoring.md says how to use it. Each value becomes the metric sql_NAME,
# with its column's name in the label "col".
jobs:
  - name: keys  # needs no idgen in the database
    interval: 5m
    connections: &databases ['postgres://watcher@db1/app']
    queries:
      - name: idgen_key
        help: How much of its range a narrow key has used, as in idgenctl keys; -1 if it cannot be read
        labels: [key]
        values: [percent_used]
        allow_zero_rows: true
        query: |
          WITH RECURSIVE tied (seq, rel, num) AS (
              SELECT objid, refobjid, refobjsubid FROM pg_depend
              WHERE (classid, refclassid) = ('pg_class'::regclass, 'pg_class'::regclass)
              UNION SELECT refobjid, adrelid, adnum
              FROM pg_attrdef a JOIN pg_depend ON (classid, objid) = (a.tableoid, a.oid)
              WHERE refclassid = 'pg_class'::regclass
              UNION SELECT coalesce(
                  (SELECT oid FROM pg_class WHERE relname = name[1] AND relnamespace =
                      coalesce((SELECT oid FROM pg_namespace WHERE nspname = name[2]), t.relnamespace)),
                  (SELECT oid FROM pg_class WHERE (relname, relkind) = (name[1], 'S')
                   ORDER BY relnamespace::regnamespace::text <> 'public' LIMIT 1)), adrelid, adnum
              FROM (SELECT adrelid, adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adbin::text LIKE '%:funcid 1079 %'
                  UNION SELECT adrelid, adnum, coalesce(pg_get_function_sqlbody(p.oid), prosrc)
                      FROM pg_attrdef a JOIN pg_depend ON (classid, objid) = (a.tableoid, a.oid)
                      JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
                      JOIN pg_index ON (indrelid, indkey[0]) = (adrelid, adnum) AND indisprimary
                      JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                      WHERE attlen < 8 OR prorettype = ANY ('{int2, int4}'::regtype[])
                  UNION SELECT tgrelid, attnum, statement FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
                      JOIN pg_index ON indrelid = tgrelid JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0]),
                      regexp_split_to_table(regexp_replace(prosrc, '--[^\n]*', '', 'g'), ';') statement
                  WHERE indisprimary AND tgtype & 7 = 7 AND tgenabled <> 'D' AND lower(attname) = lower(substring(statement
                      FROM '(?i)(?:(?:^|begin|then|else)\s*(?=[\w."]+\s*:?=)|into\s+)new[.]"?(\w+)'))) a (adrelid, adnum, source)
                  JOIN pg_class t ON t.oid = adrelid,
                  LATERAL (SELECT array_agg(coalesce(part[1], lower(part[2]))::name ORDER BY n DESC)
                      FROM regexp_matches(substring(source FROM '(?i)nextval[( ]+''([^'']+)'),
                          '"([^"]+)"|([^". ]+)', 'g') WITH ORDINALITY p (part, n)) parsed (name)
              UNION SELECT s.oid, t.oid, attnum
              FROM pg_index JOIN pg_class t ON t.oid = indrelid
                  JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0]),
                  unnest(ARRAY[t.relname || '_' || attname || '_seq', t.relname || '_seq']::name[]) name, pg_class s
              WHERE indisprimary AND NOT atthasdef AND attidentity = ''
                  AND (s.relname, s.relnamespace) = (name, t.relnamespace)
          ), links AS MATERIALIZED (
              SELECT confrelid, unnest(confkey) AS from_num, conrelid, unnest(conkey) AS to_num
              FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
              UNION ALL SELECT t.oid, indkey[0], attrelid, attnum
              FROM pg_attribute JOIN pg_class c ON c.oid = attrelid,
                  substring(lower(replace(attname, '_', '')) FROM '^(.+)id$') stem,
                  unnest(ARRAY[stem, stem || 's', stem || 'es', rtrim(stem, 'y') || 'ies']) name,
                  pg_class t JOIN pg_index ON indrelid = t.oid AND indisprimary AND indnkeyatts = 1
              WHERE atttypid = ANY ('{int2, int4}'::regtype[]) AND c.relkind IN ('r', 'p') AND attname ~* '.id$'
                  AND (lower(replace(t.relname, '_', '')), t.relnamespace) = (name, c.relnamespace)
                  AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
          ), linked (key, seq, rel, num) AS (
              SELECT format('%s.%I.%I', relnamespace::regnamespace, relname, attname), seq, rel, num
              FROM tied JOIN pg_sequence ON seqrelid = seq JOIN pg_class c ON c.oid = rel
                  JOIN pg_attribute ON (attrelid, attnum) = (rel, num) JOIN pg_type t ON t.oid = atttypid
              WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND attinhcount = 0
                  AND typoutput IN ('int2out'::regproc, 'int4out'::regproc, 'int8out'::regproc)
                  AND seqincrement < 9223372036854775807 AND (NOT seqcycle OR EXISTS (SELECT FROM pg_index
                      WHERE (indrelid, indkey[0], indnkeyatts) = (rel, num, 1) AND indisunique))
              UNION SELECT key, seq, conrelid, to_num
              FROM linked JOIN links ON (confrelid, from_num) = (rel, num)
          ), ranges AS MATERIALIZED (
              SELECT key, seq, seqincrement, greatest(seqmin, -half) AS low, least(seqmax, half - 1) AS high
              FROM (SELECT key, seq, round(2::numeric ^ (8 * min(least(attlen,
                        CASE cast_to WHEN 'integer' THEN 4 WHEN 'smallint' THEN 2 END)) - 1)) AS half
                    FROM linked JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
                        LEFT JOIN pg_attrdef a ON (adrelid, adnum) = (rel, num),
                        coalesce(substring(pg_get_expr(adbin, rel) FROM 'nextval[(].*[)]::(integer|smallint)\M'),
                            (SELECT min(prorettype::regtype::text)
                             FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
                             WHERE (classid, objid) = (a.tableoid, a.oid))) cast_to
                    WHERE attlen > 0 GROUP BY key, seq) widths
                  JOIN pg_sequence ON seqrelid = seq
          )
          SELECT key, max(coalesce(trunc(100 * CASE WHEN seqincrement > 0 THEN last - low + 1
              ELSE high - last + 1 END / greatest(high - low + 1, 1), 1), -1))::float8 AS percent_used
          FROM ranges, LATERAL (
              SELECT CASE WHEN has_sequence_privilege(seq, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
                  THEN substring(query_to_xml(format(
                      'SELECT last_value::numeric - sign(%s::numeric) * (NOT is_called)::int AS v FROM %s',
                      seqincrement, seq::regclass), false, true, '')::text FROM '<v>(.*)</v>')::numeric END
              FROM pg_class WHERE oid = seq OFFSET 0) position (last)
          WHERE high - low < 2 ^ 62 GROUP BY key

  - name: idgen
    interval: 30s
    connections: *databases
    queries:
      - name: idgen
        help: How far ids may run ahead, sleeps of saturated shards, time until a layout ends, and waits for a standby
        values: [horizon_lead_seconds, waits_total, layout_remaining_seconds, standby_waiters]
        query: |
          SELECT coalesce(extract(epoch FROM idgen_horizon() - clock_timestamp()), 0) AS horizon_lead_seconds,
              coalesce(sum(waits), 0) AS waits_total,
              coalesce(extract(epoch FROM min(ends_at) - now()), 1e12) AS layout_remaining_seconds,
              (SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'IdgenStandby') AS standby_waiters
          FROM idgen_status
      - name: idgen_map
        help: Shards that this node owns, a sum that is the same wherever the maps agree, and imports under way
        values: [own_shards, checksum, unfinished_imports]
        query: |
          SELECT count(*) FILTER (WHERE node = (SELECT idgen_local_node())) AS own_shards,
              coalesce(sum(('x' || left(md5(shard || ' ' || node), 8))::bit(32)::bigint), 0) AS checksum,
              (SELECT count(*) FROM idgen_imports) AS unfinished_imports
          FROM idgen_shards
      - name: idgen_move
        help: For a shard that is leaving this node, its age, whether writes have stopped here, and the size of its log
        labels: [shard]
        values: [age_seconds, given_up, log_bytes]
        allow_zero_rows: true
        query: |
          SELECT shard::text, extract(epoch FROM now() - started_at) AS age_seconds,
              (shard_node(shard) <> source)::integer AS given_up,
              (SELECT coalesce(sum(pg_table_size(c.oid)), 0)
               FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE nspname = 'shard_' || to_char(shard, 'FM90000') || '_moving' AND relkind = 'r') AS log_bytes
          FROM idgen_moves WHERE source = idgen_local_node()
      - name: idgen_counter
        help: Tickets that a counter can still issue
        labels: [name]
        values: [tickets_left]
        allow_zero_rows: true
        query: SELECT name, tickets_left FROM idgen_counter_status
      - name: idgen_worker_pool
        help: A pool's worker numbers, and those that are not leased
        labels: [pool]
        values: [free, size]
        allow_zero_rows: true
        query: |
          SELECT pool, count(*) FILTER (WHERE NOT held) AS free, count(*) AS size
          FROM idgen_worker_status GROUP BY pool
