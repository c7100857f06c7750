-- For idgenctl, when it locks busy tables.

-- In a deadlock, the session that runs its deadlock check first is the one that fails. Normally
-- only a superuser may set deadlock_timeout. It is safe to let anyone lower it, because that only
-- makes the caller's own transaction the one to fail.
CREATE FUNCTION idgen_private.hasten_deadlock_check() RETURNS void
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
    SELECT set_config('deadlock_timeout', '5ms', true)
$$;
COMMENT ON FUNCTION idgen_private.hasten_deadlock_check()
    IS 'have this transaction look for a deadlock soon after it begins to wait for a lock';
