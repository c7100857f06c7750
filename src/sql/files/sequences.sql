-- Making a migration's rollback undo what it has done to sequences. src/pg/server/confinement.cpp
-- calls the functions whose names begin with "before".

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
    old record;
BEGIN
    IF current_setting(has_new_file, true) = 'true' THEN
        RETURN true;
    END IF;
    FOR old IN SELECT seqincrement, relowner FROM pg_sequence JOIN pg_class ON oid = seqrelid
        WHERE seqrelid = sequence
            AND current_setting('idgenctl.confined_to') IN ('the node', relnamespace::regnamespace::text)
            AND relnamespace <> 'idgen_private'::regnamespace AND NOT idgen_private.is_retired(sequence)
    LOOP
        IF NOT pg_has_role(old.relowner, 'USAGE') THEN
            RETURN false;
        END IF;
        PERFORM set_config(has_new_file, 'true', true);  -- first, since an event trigger may come back here
        EXECUTE format('ALTER SEQUENCE %s INCREMENT %s', sequence, old.seqincrement);
    END LOOP;
    RETURN true;
END $$;
COMMENT ON FUNCTION idgen_private.make_undoable(regclass)
    IS 'have a rollback undo what this transaction does to a sequence from now on';

-- A script of "idgenctl exec" is neither a rehearsal nor a migration's real run.
CREATE FUNCTION idgen_private.before_setval(sequence regclass) RETURNS regclass
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_rehearsal constant boolean := nullif(current_setting('idgenctl.is_rehearsal', true), '');
BEGIN
    PERFORM idgen_private.require_inside(sequence);
    IF is_rehearsal IS NULL OR idgen_private.make_undoable(sequence) OR NOT is_rehearsal THEN
        RETURN sequence;
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = format('must be owner of sequence %s to rehearse setval()', sequence),
        DETAIL = 'Only its owner can have a rollback undo that.';
END $$;
COMMENT ON FUNCTION idgen_private.before_setval(regclass)
    IS 'what a confined session passes the sequence of each setval() through';

CREATE FUNCTION idgen_private.checked_setval(regclass, bigint, boolean DEFAULT true) RETURNS bigint
    AS 'setval3_oid' LANGUAGE internal STRICT;
COMMENT ON FUNCTION idgen_private.checked_setval(regclass, bigint, boolean)
    IS 'setval() by another name, since a confined session refuses the original';

CREATE FUNCTION idgen_private.before_nextval(sequence regclass) RETURNS regclass LANGUAGE sql
    RETURN CASE WHEN idgen_private.make_undoable(sequence) IS NOT NULL THEN sequence END;
COMMENT ON FUNCTION idgen_private.before_nextval(regclass)
    IS 'what a confined session passes the sequence of each nextval() through';

CREATE FUNCTION idgen_private.before_insert(tbl oid) RETURNS void
    LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM idgen_private.make_undoable(objid) FROM pg_depend
    WHERE (classid, refclassid, refobjid, deptype) = ('pg_class'::regclass, 'pg_class'::regclass, tbl, 'i');
    PERFORM idgen_private.make_undoable(refobjid)
    FROM pg_attrdef f JOIN pg_depend ON (classid, objid) = (f.tableoid, f.oid)
    WHERE adrelid = tbl AND refclassid = 'pg_class'::regclass AND refobjid <> tbl;
END $$;
COMMENT ON FUNCTION idgen_private.before_insert(oid)
    IS 'make_undoable() for the sequences of a table''s identity columns and defaults';
