-- Making a rehearsal's rollback undo what it has done to sequences.
-- src/pg/server/confined_sequences.cpp calls the functions whose names begin with "before".

-- ALTER SEQUENCE gives the sequence a new file, which a rollback throws away along with what has been
-- written there. Until then, other sessions wait for the sequence. Only an owner may do this, so for
-- others it returns false.
--
-- A shard's file may draw from a shared sequence, but must not alter it. The values of idgen's own
-- sequences, and of retired ones, are nobody's data.
CREATE FUNCTION idgen_private.make_undoable(sequence regclass) RETURNS boolean
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has_new_file constant text := 'idgenctl.has_new_file_' || sequence::oid;
    is_owner boolean;
BEGIN
    SELECT pg_has_role(relowner, 'USAGE') INTO is_owner FROM pg_class
    WHERE current_setting(has_new_file, true) IS DISTINCT FROM 'true' AND oid = sequence AND relkind = 'S'
        AND current_setting('idgenctl.confined_to') IN ('the node', relnamespace::regnamespace::text)
        AND relnamespace <> 'idgen_private'::regnamespace AND NOT idgen_private.is_retired(sequence);
    IF is_owner THEN
        PERFORM set_config(has_new_file, 'true', true);  -- first, since an event trigger may come back here
        EXECUTE format('ALTER SEQUENCE %s INCREMENT %s', sequence, (pg_sequence_parameters(sequence)).increment);
    END IF;
    RETURN is_owner IS NOT FALSE;
END $$;
COMMENT ON FUNCTION idgen_private.make_undoable(regclass)
    IS 'have a rollback undo what this transaction does to a sequence from now on';

CREATE FUNCTION idgen_private.before_setval(sequence regclass) RETURNS regclass
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.require_inside(sequence);
    IF current_setting('idgenctl.is_rehearsal', true) = 'true' THEN
        IF NOT idgen_private.make_undoable(sequence) THEN
            RAISE insufficient_privilege USING
                MESSAGE = format('must be owner of sequence %s to rehearse setval()', sequence),
                DETAIL = 'Only its owner can have a rollback undo that.';
        END IF;
    END IF;
    RETURN sequence;
END $$;
COMMENT ON FUNCTION idgen_private.before_setval(regclass)
    IS 'what a confined session passes the sequence of each setval() through';

CREATE FUNCTION idgen_private.checked_setval(regclass, bigint, boolean DEFAULT true) RETURNS bigint
    AS 'setval3_oid' LANGUAGE internal STRICT;
COMMENT ON FUNCTION idgen_private.checked_setval(regclass, bigint, boolean)
    IS 'setval() by another name, since a confined session refuses the original';

CREATE FUNCTION idgen_private.before_nextval(regclass) RETURNS regclass
    AS 'MODULE_PATHNAME', 'idgen_before_nextval' LANGUAGE c STRICT;
COMMENT ON FUNCTION idgen_private.before_nextval(regclass)
    IS 'what a confined session passes the sequence of each nextval() through';

-- Nobody can count on the next number of a sequence that a client is drawing from. Waiting for that
-- client would gain nothing, and could end in a deadlock.
CREATE FUNCTION idgen_private.before_drawing(relation oid) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp SET lock_timeout = '100ms' AS $$
BEGIN
    PERFORM idgen_private.make_undoable(sequence)
    FROM (SELECT relation
          UNION
          SELECT objid FROM pg_depend
          WHERE (classid, refclassid, refobjid, deptype) = ('pg_class'::regclass, 'pg_class'::regclass, relation, 'i')
          UNION
          SELECT refobjid FROM pg_attrdef f JOIN pg_depend ON (classid, objid) = (f.tableoid, f.oid)
          WHERE adrelid = relation AND refclassid = 'pg_class'::regclass) s (sequence);
EXCEPTION WHEN lock_not_available THEN
    NULL;
END $$;
COMMENT ON FUNCTION idgen_private.before_drawing(oid)
    IS 'make_undoable() for a sequence, or for those of a table''s identity columns and defaults';
