-- Putting the shadows in their originals' places, in a transaction that reads no rows. All these
-- statements are written beforehand. Foreign keys are not among them: idgenctl drops those first,
-- and adds them between the two lists.

-- An identity's sequence goes with its table, so the shadow gets another at the same position. A
-- bound that was just the narrow type's own is left out.
CREATE FUNCTION idgen_private.define_shadow_identity(tbl regclass, col name, seq regclass)
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest(ARRAY[
        concat(format('ALTER TABLE %s ALTER %I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s '
                'START %s INCREMENT %s CACHE %s', idgen_private.shadow(tbl), col,
                CASE a.attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                idgen_private.shadow(seq), seqstart, seqincrement, seqcache),
            CASE WHEN seqmin <> -most - 1 OR seqincrement > 0 THEN ' MINVALUE ' || seqmin END,
            CASE WHEN seqmax <> most OR seqincrement < 0 THEN ' MAXVALUE ' || seqmax END,
            CASE WHEN seqcycle THEN ' CYCLE' END, ')'),
        format('SELECT setval(%L, last_value, is_called) FROM %s', idgen_private.shadow(seq), seq)])
    FROM pg_sequence, pg_attribute a,
        LATERAL (SELECT CASE attlen WHEN 2 THEN 32767 WHEN 4 THEN 2147483647
            ELSE 9223372036854775807 END) type (most)
    WHERE seqrelid = seq AND (attrelid, attname) = (tbl, col)
$$;

CREATE FUNCTION idgen_private.remade_identities(linked idgen_private.linked_column[],
        replaced regclass[])
    RETURNS SETOF regclass LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT seq FROM idgen_private.owned_sequences(replaced) WHERE link = 'i'
    UNION
    SELECT seq FROM idgen_private.key_sequences(linked)
    WHERE link = 'i' AND NOT current_setting('idgenctl.keep_sequence')::boolean
$$;

-- A session's lastval() and currval() go with the sequence. The clients that the swap has waited
-- for are just about to call them, so these sequences are locked a moment later than their tables.
CREATE FUNCTION idgen_private.lock_identities(linked idgen_private.linked_column[],
        replaced regclass[])
    RETURNS SETOF text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT unnest($q$SELECT pg_sleep_until(statement_timestamp() + interval '30 ms')$q$::text
        || array_agg(format('ALTER SEQUENCE %s OWNER TO %s', seq, relowner::regrole) ORDER BY seq))
    FROM idgen_private.remade_identities(linked, replaced) seq JOIN pg_class ON oid = seq
    HAVING count(*) > 0
$$;

CREATE FUNCTION idgen_private.swap_tables(replaced regclass[], early regclass[]) RETURNS SETOF text
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT 'SELECT idgen_private.seclude()' WHERE replaced <> '{}';
    RETURN QUERY SELECT idgen_private.define_shadow_identity(rel, name, seq)
    FROM idgen_private.owned_sequences(replaced) WHERE link = 'i';
    RETURN QUERY SELECT format('ALTER SEQUENCE %s OWNED BY NONE', seq)
    FROM idgen_private.owned_sequences(replaced) WHERE link = 'a';

    -- Without CASCADE, this fails if anything that depends on the tables has been overlooked.
    RETURN QUERY SELECT 'DROP TABLE ' || array_to_string(replaced, ', ') WHERE replaced <> '{}';
    RETURN QUERY SELECT 'DROP FUNCTION idgen_convert.mirror_' || rel::oid
    FROM idgen_private.shadow_tables(replaced) WHERE has_rows;
    RETURN QUERY SELECT format('ALTER TABLE %s DROP idgen_ctid',
        idgen_private.ctid_roots(replaced));
    RETURN QUERY SELECT format('ALTER TABLE %s SET SCHEMA %s', idgen_private.shadow(oid),
        relnamespace::regnamespace)
    FROM unnest(replaced || early) rel JOIN pg_class ON oid = rel;

    RETURN QUERY SELECT unnest(ARRAY[
            format('ALTER STATISTICS %s.idgen_%s SET SCHEMA %s',
                idgen_private.shadow_schema(relnamespace),
                s.oid, stxnamespace::regnamespace),
            format('ALTER STATISTICS %s.idgen_%s RENAME TO %I', stxnamespace::regnamespace, s.oid,
                stxname)]
        || ARRAY(SELECT idgen_private.define_owner(
                format('STATISTICS %s.%I', stxnamespace::regnamespace, stxname), stxowner)
            UNION ALL SELECT idgen_private.define_comment(s.tableoid, s.oid)))
    FROM pg_statistic_ext s JOIN pg_class c ON c.oid = stxrelid
    WHERE stxrelid = ANY (replaced || early);
    RETURN QUERY SELECT DISTINCT 'DROP SCHEMA ' || idgen_private.shadow_schema(relnamespace)
    FROM pg_class WHERE oid = ANY (replaced || early);
END
$$;

-- All that the shadows lack so far. A row filter or a list of columns may rely on the replica
-- identity, so the tables' own settings come before what depends on them. Privileges come last, in
-- case the owner has given up some.
CREATE FUNCTION idgen_private.swap_dependents(linked idgen_private.linked_column[],
        replaced regclass[], early regclass[])
    RETURNS SETOF text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN QUERY SELECT format('ALTER TABLE ONLY %s %s', rel, concat_ws(', ',
        'REPLICA IDENTITY ' || CASE relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL'
            ELSE 'NOTHING' END,
        CASE WHEN relkind = 'r' THEN 'RESET (autovacuum_enabled)' END,
        'SET ' || idgen_private.define_options(rel),
        CASE WHEN relforcerowsecurity THEN 'FORCE ROW LEVEL SECURITY' END))
    FROM unnest(replaced) rel JOIN pg_class ON oid = rel;
    RETURN QUERY SELECT idgen_private.define_index_settings(indexrelid)
    FROM pg_index WHERE indrelid = ANY (replaced || early);

    -- Old rows need not meet these, so the shadows could not have them.
    RETURN QUERY SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', rel, conname,
        pg_get_constraintdef(oid))
    FROM idgen_private.shadow_tables(replaced) JOIN pg_constraint ON conrelid = rel
    WHERE contype IN ('c', 'n') AND NOT convalidated AND conislocal ORDER BY depth DESC;
    RETURN QUERY SELECT idgen_private.define_comment(tableoid, oid)
    FROM pg_constraint WHERE conrelid = ANY (replaced) AND contype NOT IN ('f', 't');

    RETURN QUERY SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', seq, rel, name)
    FROM idgen_private.owned_sequences(replaced) WHERE link = 'a';
    RETURN QUERY SELECT unnest(ARRAY(
        SELECT idgen_private.define_privileges('SEQUENCE '
            || seq, 'S', relnamespace, relowner, relacl)
        UNION ALL SELECT idgen_private.define_comment('pg_class', seq)))
    FROM idgen_private.owned_sequences(replaced) JOIN pg_class ON oid = seq WHERE link = 'i';

    RETURN QUERY SELECT statement
    FROM idgen_private.convert_dependents(linked, replaced), unnest(CASE WHEN object = ANY (early)
        THEN ARRAY(SELECT idgen_private.define_trimmings(object))
        ELSE ARRAY(SELECT idgen_private.define(class, object)) END) WITH ORDINALITY d (statement, n)
    WHERE fate = 'remade' ORDER BY step, label COLLATE "C", n;
    RETURN QUERY SELECT idgen_private.define_trimmings(unnest(replaced));
    RETURN QUERY SELECT idgen_private.recompile_functions(linked, replaced);
END
$$;

-- For a key that is added to a partitioned table only later, its partitions' keys stand in.
CREATE FUNCTION idgen_private.swap_places(replaced regclass[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH RECURSIVE parts (key, part) AS (
        SELECT k, k FROM idgen_private.convert_foreign_keys(NULL, replaced) k
        UNION ALL
        SELECT key, k FROM parts JOIN pg_constraint k ON k.conparentid = (part).oid
        WHERE k.confrelid = (key).confrelid
    )
    SELECT idgen_private.define_places(array_agg((key).oid), array_agg((part).oid)) FROM parts
$$;

-- For keys that keep their sequences. An identity's has been made anew already.
CREATE FUNCTION idgen_private.widen_sequences(linked idgen_private.linked_column[])
    RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT DISTINCT format('ALTER SEQUENCE %s AS bigint', seq)
    FROM idgen_private.key_sequences(linked) JOIN pg_sequence ON seqrelid = seq
    WHERE link <> 'i' AND seqtypid <> 'bigint'::regtype
$$;

-- What would still stop such keys. A sequence's bound moves only if it was just its type's own.
CREATE FUNCTION idgen_private.lasting_limits(linked idgen_private.linked_column[])
    RETURNS SETOF idgen_private.convert_finding
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT 'will break', rel::text, format('the default for %I', name), 'casts ids to ' || target,
        'Take these casts out'
    FROM unnest(linked) JOIN pg_attrdef ON (adrelid, adnum) = (rel, num),
        substring(pg_get_expr(adbin, rel) FROM 'nextval[(].*[)]::(integer|smallint)\M') target
    WHERE target IS NOT NULL
    UNION ALL
    SELECT 'will break', NULL, NULL,
        format('ALTER SEQUENCE %s AS bigint; -- %s draws from it', s.oid::regclass,
            p.oid::regprocedure),
        'These sequences would keep their limits. To lift them, run'
    FROM unnest(linked) JOIN pg_attrdef f ON (adrelid, adnum) = (rel, num)
    JOIN pg_depend ON (classid, objid) = (f.tableoid, f.oid)
    JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid),
        pg_sequence JOIN pg_class s ON s.oid = seqrelid
    WHERE is_key AND seqtypid <> 'bigint'::regtype
        AND coalesce(pg_get_function_sqlbody(p.oid), prosrc)
            ~* ('nextval[^)]*' || idgen_private.word_pattern(relname))
    UNION ALL
    -- A bound well below the old type's end is likely to be moved along as the table grows.
    SELECT CASE WHEN subject IN (SELECT idgen_private.convert_rejections(widened, 1999999999))
            THEN 'might break' ELSE 'will break' END, NULL, NULL,
        subject || ' would reject ids past 2^31', 'Relax these, or add partitions'
    FROM (SELECT array_agg(l) FROM unnest(linked) l WHERE narrow) narrow (widened),
        idgen_private.convert_rejections(widened, 2147483648) subject
    UNION ALL
    SELECT CASE WHEN abs(bound) <= 2 ^ 31 THEN 'will break' ELSE 'might break' END, NULL, NULL,
        format('ALTER SEQUENCE %s NO %s; -- it ends at %s', seq, word, bound),
        'These sequences would keep their limits. To lift them, run'
    FROM idgen_private.key_sequences(linked) JOIN pg_sequence ON seqrelid = seq
    JOIN pg_type t ON t.oid = seqtypid,
        LATERAL (SELECT 'MAXVALUE', seqmax::numeric WHERE seqincrement > 0
            UNION ALL SELECT 'MINVALUE', seqmin WHERE seqincrement < 0) ending (word, bound)
    WHERE abs(bound + 0.5) + 0.5 < 2::numeric ^ (8 * typlen - 1)
$$;

-- What the catalogs say of these tables, in terms that a swap does not change. It is read apart
-- from the statements above, and so shows whatever they have lost, or an event trigger has added.
CREATE FUNCTION idgen_private.outline(names text[]) RETURNS SETOF text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH tables AS MATERIALIZED (
        SELECT c.* FROM unnest(names) name JOIN pg_class c ON c.oid = name::regclass
    )
    SELECT format('table %s: %s', oid::regclass, (relkind, relpersistence, relowner::regrole, relam,
        reltablespace, reloptions, relrowsecurity, relforcerowsecurity,
            replace(relreplident, 'i', 'n'),
        ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1)))
    FROM tables
    UNION
    SELECT format('column %I of table %s: %s', attname, attrelid::regclass, (
        rank() OVER (PARTITION BY attrelid ORDER BY attnum),
        CASE WHEN atttypid = ANY ('{int2, int4}'::regtype[]) THEN 'bigint'
            ELSE format_type(atttypid, atttypmod) END,
        attcollation, attnotnull, attidentity, attgenerated, attislocal, attinhcount, attstorage,
        attstattarget, ARRAY(SELECT unnest(attacl)::text ORDER BY 1)))
    FROM tables JOIN pg_attribute ON attrelid = oid WHERE attnum > 0 AND NOT attisdropped
    UNION
    SELECT format('the comment on %s', pg_describe_object(classoid, objoid, objsubid))
    FROM tables JOIN pg_description ON (objoid, classoid) = (oid, 'pg_class'::regclass)
    UNION
    SELECT pg_describe_object(classid, objid, objsubid)
    FROM tables JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, oid)
    WHERE objid <> reltoastrelid AND objid NOT IN (SELECT oid FROM idgen_private.work_triggers())
        AND NOT EXISTS (SELECT FROM pg_trigger t JOIN pg_constraint k ON k.oid = tgconstraint
            WHERE (t.tableoid, t.oid, contype) = (classid, objid, 'f'))
        AND NOT EXISTS (SELECT FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
            WHERE (k.tableoid, k.oid, contype) = (classid, objid, 'f')
                AND (conparentid <> 0 OR c.relkind = 'p' OR c.relispartition))
$$;
