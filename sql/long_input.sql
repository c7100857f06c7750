-- An error repeats only the start of a long input.
CREATE FUNCTION pg_temp.outcome(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE 'SELECT ' || call USING repeat('z', 100000), repeat('z', 1000);
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = pg_exception_detail, hint = pg_exception_hint;
    RETURN format('%s, %s', SQLSTATE, CASE WHEN length(SQLERRM || detail || hint) < 1000 THEN 'short' ELSE 'LONG' END);
END $$;

SELECT call, pg_temp.outcome(call) FROM unnest(ARRAY[
    $$ $1::id_layout $$,
    $$ ('default epoch=' || $1)::id_layout $$,
    $$ id_to_text(1, $1) $$,
    $$ id_from_text($1, 'base62') $$,
    $$ id_from_text($1 || '!', 'base62') $$,
    $$ next_ticket($1) $$,
    $$ idgen_advance_counter($1, 1) $$,
    $$ idgen_create_counter($1) $$,
    $$ idgen_drop_counter($1) $$,
    $$ idgen_create_worker_pool($1, 1, 2) $$,
    $$ idgen_drop_worker_pool($1) $$,
    $$ idgen_reset_worker_pool($1) $$,
    $$ idgen_claim_worker($1, '1 s') $$,
    $$ idgen_add_node($1, 'password=x') $$,
    $$ idgen_add_node('n', '', -1e10000) $$,
    $$ idgen_add_node($2, ''), idgen_add_node($2, '') $$,
    $$ idgen_add_node($2, ''), idgen_assign_shard(1, $2), idgen_remove_node($2) $$,
    $$ idgen_add_node($2, ''), idgen_assign_shard(1, $2), next_shard_id(1) $$,
    $$ idgen_add_node('n', ''), idgen_assign_shard(1, 'n'), idgen_set_local_node($2), next_shard_id(1) $$,
    $$ idgen_assign_shard(1, $1) $$]) call;

SELECT id_to_text(1, repeat('z', 201));
