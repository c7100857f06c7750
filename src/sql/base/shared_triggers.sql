-- Triggers that several of the extension's tables have alike. All are ENABLE ALWAYS, since logical
-- replication and many loading scripts fire no other kind.

-- Sessions cache these tables, and the trigger idgen_invalidate clears their caches after each
-- changed row. But a statement can fail before that trigger fires, when its own session has already
-- cached the changed rows. So this trigger also sends an invalidation before the statement. The
-- server processes that again on rollback, which clears the rows from the cache.
DO $$
DECLARE
    cached regclass;
BEGIN
    FOREACH cached IN ARRAY ARRAY['@extschema@.idgen_shards', 'idgen_private.identity',
        '@extschema@.idgen_counters', '@extschema@.idgen_worker_pools']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_invalidate_first BEFORE INSERT OR UPDATE OR DELETE ON %1$s
                FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.invalidate();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_invalidate_first;
            COMMENT ON TRIGGER idgen_invalidate_first ON %1$s
                IS 'makes a session forget what it read of a statement that fails'$sql$, cached);
    END LOOP;
END $$;

CREATE FUNCTION idgen_private.skip_replicated() RETURNS trigger
    AS 'MODULE_PATHNAME', 'idgen_skip_replicated' LANGUAGE c;
COMMENT ON FUNCTION idgen_private.skip_replicated()
    IS 'discard a change that logical replication brings';

-- A publication FOR ALL TABLES includes the extension's tables. The ones below describe a single
-- database, so a subscriber discards changes to them. With its publisher's node name it would issue
-- the same ids, and counters and the horizon mean nothing without their sequences. The map and the
-- pools do replicate, and so tell the subscriber which ids it must not issue.
DO $$
DECLARE
    own regclass;
BEGIN
    FOREACH own IN ARRAY ARRAY['idgen_private.identity', '@extschema@.idgen_counters',
        '@extschema@.idgen_restored_counters', '@extschema@.idgen_restored_horizons']
    LOOP
        EXECUTE format($sql$
            CREATE TRIGGER idgen_skip_replicated BEFORE INSERT OR UPDATE OR DELETE ON %1$s
                FOR EACH ROW EXECUTE FUNCTION idgen_private.skip_replicated();
            ALTER TABLE %1$s ENABLE ALWAYS TRIGGER idgen_skip_replicated;
            COMMENT ON TRIGGER idgen_skip_replicated ON %1$s
                IS 'keeps a publisher''s rows out'$sql$, own);
    END LOOP;
END $$;
