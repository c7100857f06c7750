-- "idgenctl convert" gives each narrow column a bigint twin, which a trigger keeps equal to it. It
-- fills the twins, builds twins of their indexes, and then puts them all in the originals' places.
--
-- No table records the conversion's progress. Each twin's name is derived from its original, so the
-- catalogs show which steps are done.

-- Twins in different tables differ in name, or a NATURAL JOIN would compare them.
CREATE FUNCTION idgen_private.twin_name(name name, identity text) RETURNS name
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
    RETURN left(name::text, 8) || '_idgen_'::text
        || left(encode(sha256(convert_to(identity, 'UTF8')), 'hex'), 16);
COMMENT ON FUNCTION idgen_private.twin_name(name, text)
    IS 'the name for a column''s or index''s twin';

CREATE FUNCTION idgen_private.is_twin(name name) RETURNS boolean
    LANGUAGE sql IMMUTABLE RETURN name ~ '_idgen_[0-9a-f]{16}'::text;
COMMENT ON FUNCTION idgen_private.is_twin(name) IS 'whether "idgenctl convert" chose this name';

-- The root is the table from which the column is inherited, and the depth is the distance from it.
CREATE FUNCTION idgen_private.online_columns(linked idgen_private.linked_column[])
    RETURNS TABLE (rel regclass, num smallint, name name, root regclass, depth integer, twin name,
        is_local boolean, not_null boolean, has_rows boolean)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE tree (rel, name, root, depth, twin) AS (
        SELECT rel, name, rel, 0, idgen_private.twin_name(name, format('%s.%I', rel, name))
        FROM unnest(linked) WHERE narrow AND parents = 0
        UNION
        SELECT inhrelid, name, root, depth + 1, twin FROM tree JOIN pg_inherits ON inhparent = rel
    )
    SELECT rel, attnum, name, root, depth, twin, attislocal, attnotnull, relkind = 'r'
    FROM tree JOIN pg_attribute ON (attrelid, attname) = (rel, name) JOIN pg_class c ON c.oid = rel
$$;
COMMENT ON FUNCTION idgen_private.online_columns(idgen_private.linked_column[])
    IS 'the columns to be widened, and their twins';

-- A twin index's name is a hash of the original's definition and of the twin columns. If the
-- original is changed, the old twin no longer has the right name, and is not used.
CREATE FUNCTION idgen_private.online_indexes(linked idgen_private.linked_column[])
    RETURNS TABLE (index regclass, rel regclass, depth integer, twin name, built regclass)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    WITH tables AS (
        SELECT rel, max(depth) AS depth, array_agg(num) AS nums,
            string_agg(twin, ' ' ORDER BY twin) AS twins
        FROM idgen_private.online_columns(linked) GROUP BY rel
    )
    SELECT indexrelid, rel, depth, CASE relkind WHEN 'i' THEN twin END,
        to_regclass(format('%s.%I', relnamespace::regnamespace, twin))
    FROM tables JOIN pg_index ON indrelid = rel JOIN pg_class c ON c.oid = indexrelid
    CROSS JOIN idgen_private.twin_name(relname,
        idgen_private.define_index(indexrelid, relname) || twins) twin
    WHERE NOT idgen_private.is_twin(relname) AND (indkey::smallint[] && nums OR EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, refclassid, refobjid)
            = (c.tableoid, c.oid, c.tableoid, rel) AND refobjsubid = ANY (nums)))
$$;
COMMENT ON FUNCTION idgen_private.online_indexes(idgen_private.linked_column[])
    IS 'the indexes on the columns to be widened, and their twins';

-- A twin column shares its name with its trigger's function.
CREATE FUNCTION idgen_private.online_unfinished()
    RETURNS TABLE (rel regclass, twin name, trigger oid, function regprocedure)
    LANGUAGE sql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp
AS $$
    SELECT tgrelid, proname, t.oid, tgfoid FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgparentid = 0 AND NOT tgisinternal AND idgen_private.is_twin(proname)
$$;
COMMENT ON FUNCTION idgen_private.online_unfinished() IS 'the twin columns that exist now';

-- The user's UPDATE triggers must not fire while the twins are filled, but only a superuser can
-- make a session skip triggers. So until the swap, each such trigger has this function in its WHEN
-- condition. Anyone can set idgenctl.backfill, so the setting counts only for the table's owner,
-- who could disable the trigger anyway.
CREATE FUNCTION idgen_private.outside_backfill(owner name) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN CASE WHEN current_setting('idgenctl.backfill', true) = 'on'::text
        THEN NOT pg_has_role(session_user, owner, 'MEMBER') ELSE true END;
COMMENT ON FUNCTION idgen_private.outside_backfill(name)
    IS 'false in the statements with which "idgenctl convert" fills its new columns';

CREATE FUNCTION idgen_private.skip_in_backfill(trigger oid, wanted boolean) RETURNS SETOF text
    LANGUAGE plpgsql STABLE ROWS 2 SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    statements constant text[] := ARRAY(SELECT idgen_private.define('pg_trigger', trigger));
    definition text := statements[1];
    pattern constant text := $re$idgen_private\.outside_backfill\('([^']|'')*'::name\)$re$;
    guard text;
    head constant text := substring(definition FROM '^(.*? FOR EACH (?:ROW|STATEMENT) )');
    tail constant text := substr(definition, length(head) + 1);
BEGIN
    IF wanted = (definition ~ pattern) THEN
        RETURN;
    ELSIF wanted THEN
        SELECT format('WHEN (idgen_private.outside_backfill(%L)', pg_get_userbyid(relowner))
        INTO guard FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid WHERE t.oid = trigger;
        definition := head || guard
            || CASE WHEN tail LIKE 'WHEN (%' THEN ' AND ' || substr(tail, 7) ELSE ') ' || tail END;
    ELSE
        definition := regexp_replace(definition, format('WHEN \(%s\) |%1$s AND ', pattern), '');
    END IF;
    RETURN QUERY SELECT unnest(
        ARRAY[idgen_private.define_drop('pg_trigger', trigger), definition] || statements[2:]);
END
$$;
COMMENT ON FUNCTION idgen_private.skip_in_backfill(oid, boolean)
    IS 'the statements that add outside_backfill to a trigger''s condition, or take it out';

-- Returns only what is still missing.
CREATE FUNCTION idgen_private.online_prepare(linked idgen_private.linked_column[])
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- Triggers fire in order of name, and a twin must get the value that the last one leaves.
    last_initial constant text := chr(greatest(125, max(ascii(tgname))) + 1)
        FROM unnest(linked) JOIN pg_trigger ON tgrelid = rel
        WHERE NOT idgen_private.is_twin(tgname);
BEGIN
    -- A child that declares the column itself gets its twin first, and so keeps it as its own.
    RETURN QUERY SELECT format('ALTER TABLE %s ADD %I bigint', rel, twin)
    FROM idgen_private.online_columns(linked)
    WHERE is_local AND NOT EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (rel, twin))
    ORDER BY depth DESC, rel, num;

    -- OR REPLACE would leave a function of this name to whoever had made it first.
    RETURN QUERY SELECT format('CREATE FUNCTION %s.%I() RETURNS trigger LANGUAGE plpgsql AS %L',
        relnamespace::regnamespace, twin,
        format('BEGIN NEW.%I := NEW.%I; RETURN NEW; END', twin, name))
    FROM idgen_private.online_columns(linked) JOIN pg_class c ON c.oid = rel
    WHERE depth = 0
        AND (rel, twin) NOT IN (SELECT rel, twin FROM idgen_private.online_unfinished());

    -- Partitions copy their parent's trigger. ALWAYS covers sessions that act as replicas.
    RETURN QUERY SELECT unnest(ARRAY[
        format('CREATE TRIGGER %I BEFORE INSERT OR UPDATE ON %s FOR EACH ROW '
            'WHEN (NEW.%I IS DISTINCT FROM NEW.%I) EXECUTE FUNCTION %s()',
            last_initial || twin, rel, twin, name, function),
        format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', rel, last_initial || twin)])
    FROM idgen_private.online_columns(linked)
    JOIN pg_class c ON c.oid = rel JOIN pg_class r ON r.oid = root
    CROSS JOIN format('%s.%I', r.relnamespace::regnamespace, twin) function
    WHERE (depth = 0 OR NOT c.relispartition)
        AND (rel, twin) NOT IN (SELECT rel, twin FROM idgen_private.online_unfinished());

    -- Once valid, these prove that the twin is complete, and spare SET NOT NULL its scan.
    RETURN QUERY
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (%I %s) NO INHERIT NOT VALID',
        rel, proof, twin, condition)
    FROM idgen_private.online_columns(linked) CROSS JOIN LATERAL (
        SELECT twin::text, format('IS NOT DISTINCT FROM %I', name)
        UNION ALL SELECT twin || '_set', 'IS NOT NULL' WHERE not_null) proofs (proof, condition)
    WHERE has_rows
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conname) = (rel, proof));

    RETURN QUERY SELECT idgen_private.skip_in_backfill(oid, true) FROM pg_trigger
    WHERE tgrelid IN (SELECT rel FROM unnest(linked) WHERE narrow) AND tgtype & 16 <> 0  -- UPDATE
        AND tgparentid = 0 AND NOT tgisinternal AND NOT idgen_private.is_twin(tgname);
END
$$;
COMMENT ON FUNCTION idgen_private.online_prepare(idgen_private.linked_column[])
    IS 'the statements that add the twin columns';

-- To get each index's definition in terms of the twins, this renames the old columns to their
-- twins' names, has the server print the definitions, and rolls the renaming back.
CREATE FUNCTION idgen_private.online_builds(linked idgen_private.linked_column[])
    RETURNS TABLE (original regclass, invalid_twin regclass, statement text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    indexes regclass[];
    twins name[];
    leftovers regclass[];
    rename text;
BEGIN
    SELECT array_agg(index), array_agg(twin), array_agg(built) INTO indexes, twins, leftovers
    FROM idgen_private.online_indexes(linked) LEFT JOIN pg_index ON indexrelid = built
    WHERE twin IS NOT NULL AND indisvalid IS NOT TRUE;

    FOR rename IN
        SELECT format('ALTER TABLE %s RENAME %I TO %I; ALTER TABLE %1$s RENAME %4$I TO %2$I',
            rel, twin, twin || '_', name)
        FROM idgen_private.online_columns(linked) WHERE depth = 0
    LOOP
        EXECUTE rename;
    END LOOP;
    RETURN QUERY SELECT index, leftover,
        idgen_private.define_index(index, format('CONCURRENTLY %I', twin))
    FROM unnest(indexes, twins, leftovers) i (index, twin, leftover)
    ORDER BY index::text COLLATE "C";
    RAISE transaction_rollback;
EXCEPTION WHEN transaction_rollback THEN
    RETURN;
END
$$;
COMMENT ON FUNCTION idgen_private.online_builds(idgen_private.linked_column[])
    IS 'the statements that build the missing twin indexes; the caller must have locked the tables';

-- "batch" updates the rows between two tids. Rules on UPDATE must not apply to it, and a rule
-- cannot be given a condition without changing its meaning. So within each batch's transaction,
-- "before" disables them and "after" enables them again.
CREATE FUNCTION idgen_private.online_fills(linked idgen_private.linked_column[])
    RETURNS TABLE (rel regclass, before text, batch text, after text, validation text)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT rel, before, batch, after, validation
    FROM (SELECT rel, format('UPDATE ONLY %s SET %s WHERE ctid >= $1 AND ctid < $2 AND (%s)', rel,
            string_agg(format('%I = %I', twin, name), ', '),
            string_agg(format('%I IS DISTINCT FROM %I', twin, name), ' OR ')) AS batch
        FROM idgen_private.online_columns(linked) WHERE has_rows GROUP BY rel) tables
    CROSS JOIN LATERAL (
        SELECT 'ALTER TABLE ' || rel || ' '
            || string_agg(format('VALIDATE CONSTRAINT %I', conname), ', ') AS validation
        FROM pg_constraint
        WHERE conrelid = rel AND idgen_private.is_twin(conname) AND NOT convalidated) proofs
    CROSS JOIN LATERAL (
        SELECT string_agg(format('ALTER TABLE %s DISABLE RULE %I', rel, rulename), '; ') AS before,
            string_agg(format('ALTER TABLE %s ENABLE %s RULE %I', rel,
                CASE ev_enabled WHEN 'A' THEN 'ALWAYS' END, rulename), '; ') AS after
        FROM pg_rewrite WHERE (ev_class, ev_type) = (rel, '2') AND ev_enabled IN ('O', 'A')) rules
    WHERE validation IS NOT NULL ORDER BY rel::text COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.online_fills(idgen_private.linked_column[])
    IS 'how to fill the twin columns that are not yet known to be complete';

CREATE FUNCTION idgen_private.online_release() RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.skip_in_backfill(oid, false) FROM pg_trigger
    WHERE tgparentid = 0 AND tgqual IS NOT NULL AND tgrelid IN (
        SELECT idgen_private.convert_family(rel) FROM idgen_private.online_unfinished())
    UNION ALL
    SELECT idgen_private.define_drop('pg_trigger', trigger) FROM idgen_private.online_unfinished()
    UNION ALL
    SELECT DISTINCT format('DROP FUNCTION %s', function) FROM idgen_private.online_unfinished()
$$;
COMMENT ON FUNCTION idgen_private.online_release()
    IS 'the statements that leave the triggers as they were before the twins were added';

-- Dropping a twin drops its constraints and indexes too. A child that declares the column itself
-- keeps its twin when the parent's is dropped, and cannot drop it before. So parents go first. OIDs
-- do not show which table is the parent, but a parent always has more descendants than its child.
CREATE FUNCTION idgen_private.online_abort() RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT idgen_private.online_release()
    UNION ALL
    (SELECT format('ALTER TABLE %s DROP %I', rel, twin)
    FROM idgen_private.online_unfinished() JOIN pg_attribute ON (attrelid, attname) = (rel, twin)
    WHERE attislocal ORDER BY (SELECT count(*) FROM idgen_private.convert_family(rel)) DESC)
$$;
COMMENT ON FUNCTION idgen_private.online_abort() IS 'the statements that remove all twins';
