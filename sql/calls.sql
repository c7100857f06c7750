-- generator_calls, on defaults as the server prints them.
CREATE TABLE defaults (
    plain bigint DEFAULT next_shard_id(5),
    negative bigint DEFAULT next_shard_id(-5),
    narrowed bigint DEFAULT next_shard_id(5::bigint::int),
    layout bigint DEFAULT next_shard_id(5, 'twitter'),
    named bigint DEFAULT next_shard_id(layout => 'twitter', shard => 7),
    computed bigint DEFAULT next_shard_id(1 + 2, 'twitter'),
    computed_layout bigint DEFAULT next_shard_id(5, coalesce(NULL, 'js53'::id_layout)),
    wrapped text DEFAULT to_hex(next_shard_id(5, 'twitter')),
    added bigint DEFAULT next_shard_id(5) + abs(1),
    node bigint DEFAULT next_node_id(),
    node_layout bigint DEFAULT next_node_id('twitter'),
    ticket bigint DEFAULT next_ticket('it''s -- odd'),
    nested bigint DEFAULT next_shard_id((next_ticket('t') % 4)::int),
    none bigint DEFAULT abs(1));
SET search_path = pg_catalog;
SELECT attname, c.*
FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    LEFT JOIN idgen_private.generator_calls(pg_get_expr(adbin, adrelid)) c ON true
WHERE adrelid = 'public.defaults'::regclass ORDER BY attnum, generator;
RESET search_path;
DROP TABLE defaults;

-- And on a body as someone might type it.
SELECT * FROM idgen_private.generator_calls($$
    -- it's not next_shard_id(1)
    /* nor next_shard_id(2) */
    a := NEXT_SHARD_ID ( 3 ) + my_next_shard_id(4) + next_shard_id(shard := 5);
    PERFORM public."next_shard_ids"(6, 100), next_shard_id(7 + n), next_ticket_batch('t', 9);
    EXECUTE 'SELECT next_shard_id(' || n || '), next_ticket($1)';
$$);
SELECT generator, is_whole FROM idgen_private.generator_calls('next_node_id()');
