-- Only the parser can tell whether an index, constraint or view is still valid once a column is a
-- bigint. So each is created on "stand-ins", temporary tables with the new column types, and all of
-- that is rolled back. The real tables are only read.

CREATE FUNCTION idgen_private.stand_in(rel regclass) RETURNS text
    LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp
    RETURN 'idgen_stand_in_' || rel::oid::text;
COMMENT ON FUNCTION idgen_private.stand_in(regclass) IS 'the name of a relation''s stand-in';

-- Runs a statement with each of these relations replaced by its stand-in. A definition may qualify
-- columns with their table's bare name, so the stand-in is renamed to that name. It is renamed only
-- for this one statement, since tables in different schemas can share a name. If the name is taken,
-- the statement gets it as an alias instead, unless it has an alias already. The server prints
-- keywords in capitals, so a lower-case or quoted word after the table's name is an alias.
CREATE FUNCTION idgen_private.run_on_stand_ins(statement text, relations regclass[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    used record;
    name text;
    undo text[] := '{}';
BEGIN
    FOR used IN
        SELECT rel, relname,
            '(?<![\w".])' || regexp_replace(rel::text, '\W', '\\\&', 'g') || '(?![\w"$(])'
                AS pattern
        FROM unnest(relations) rel JOIN pg_class c ON c.oid = rel
        WHERE strpos(statement, rel::text) > 0 ORDER BY strpos(statement, rel::text)
    LOOP
        CONTINUE WHEN statement !~ used.pattern;
        name := idgen_private.stand_in(used.rel);
        IF to_regclass(format('pg_temp.%I', used.relname)) IS NULL THEN
            EXECUTE format('ALTER TABLE pg_temp.%s RENAME TO %I', name, used.relname);
            undo := undo || format('ALTER TABLE pg_temp.%I RENAME TO %s', used.relname, name);
            name := quote_ident(used.relname);
        ELSIF strpos(statement, quote_ident(used.relname) || '.') > 0 THEN
            statement := regexp_replace(statement, used.pattern || '(?! [a-z_"])',
                '\& ' || replace(quote_ident(used.relname), '\', '\\'), 'g');
        END IF;
        statement := regexp_replace(statement, used.pattern,
            'pg_temp.' || replace(name, '\', '\\'), 'g');
    END LOOP;
    FOREACH statement IN ARRAY statement || undo LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.run_on_stand_ins(text, regclass[])
    IS 'run a statement on the stand-ins for these relations';

-- What to try, in order. Each step either makes the stand-in for a relation, or changes it. A
-- table's stand-in gets a few rows, so that its indexes and constraints call their functions.
CREATE FUNCTION idgen_private.convert_rehearsal_steps(linked idgen_private.linked_column[])
    RETURNS TABLE (label text, statement text, rel regclass, makes boolean)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    WITH remade AS (
        SELECT * FROM idgen_private.convert_dependents(linked)
        WHERE fate = 'remade' AND kind NOT IN ('default value', 'publication relation')
    ), widened AS (
        SELECT rel, string_agg(format('ALTER %I TYPE bigint', name), ', ') AS changes
        FROM unnest(linked) WHERE narrow GROUP BY rel
    ), tables AS (
        SELECT rel FROM widened UNION SELECT rel FROM remade WHERE rel IS NOT NULL
        EXCEPT SELECT rel FROM remade WHERE object = rel
    ), steps (step, rel, makes, label, statement) AS (
        SELECT -2, rel, true, format('table %s', rel),
            format('CREATE TEMP TABLE %s AS TABLE ONLY %s LIMIT %s',
                idgen_private.stand_in(rel), rel, CASE WHEN changes IS NULL THEN 0 ELSE 100 END)
        FROM tables LEFT JOIN widened USING (rel)
        UNION ALL
        SELECT -1, rel, false, format('table %s', rel), format('ALTER TABLE %s %s', rel, changes)
        FROM widened
        UNION ALL
        SELECT 0, rel, false, pg_describe_object(c.tableoid, c.oid, 0),
            format('ALTER TABLE %s ADD %s', rel, pg_get_constraintdef(c.oid))
        FROM tables JOIN pg_constraint c ON conrelid = rel AND contype IN ('c', 'p', 'u', 'x')
        UNION ALL
        SELECT 100, indrelid, false, format('index %s', indexrelid::regclass),
            idgen_private.define_index(indexrelid, 'ON ' || indrelid::regclass)
        FROM pg_index WHERE NOT indisprimary AND NOT indisexclusion AND indrelid IN
            (SELECT rel FROM widened UNION SELECT rel FROM remade WHERE object = rel)
        UNION ALL
        SELECT 100, rel, false, pg_describe_object(s.tableoid, s.oid, 0),
            format('CREATE STATISTICS pg_temp.idgen_%s ON %s FROM %s', s.oid,
                pg_get_statisticsobjdef_columns(s.oid), rel)
        FROM widened JOIN pg_statistic_ext s ON stxrelid = rel
        UNION ALL
        SELECT step, rel, object = rel, label, CASE kind
                WHEN 'view' THEN format('CREATE TEMP VIEW %s AS %s',
                    idgen_private.stand_in(rel), pg_get_viewdef(rel))
                WHEN 'materialized view' THEN format('CREATE TEMP TABLE %s AS %s WITH NO DATA',
                    idgen_private.stand_in(rel), rtrim(pg_get_viewdef(rel), ';'))
                ELSE (SELECT idgen_private.define(class, object) LIMIT 1) END
        FROM remade WHERE rel IS NOT NULL
        UNION ALL
        SELECT step, NULL, false, label,
            format('CREATE %s pg_temp.%s; DROP ROUTINE pg_temp.%I(%s)', kind,
            substr(whole, 1 + length(format('CREATE OR REPLACE %s %s.', kind,
                pronamespace::regnamespace))),
            proname, pg_get_function_identity_arguments(object))
        FROM remade JOIN pg_proc p ON (p.tableoid, p.oid) = (class, object),
            pg_get_functiondef(object) whole
        WHERE prosqlbody IS NOT NULL
    )
    SELECT label, statement, rel, makes FROM steps ORDER BY step, label COLLATE "C"
$$;
COMMENT ON FUNCTION idgen_private.convert_rehearsal_steps(idgen_private.linked_column[])
    IS 'the statements of a conversion''s rehearsal';

CREATE FUNCTION idgen_private.convert_rehearse(linked idgen_private.linked_column[])
    RETURNS SETOF idgen_private.convert_finding LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET default_tablespace = ''
AS $$
DECLARE
    step record;
    made regclass[] := '{}';
BEGIN
    IF NOT EXISTS (SELECT FROM unnest(linked) JOIN pg_class c ON c.oid = rel
        WHERE narrow AND relpersistence <> 't')
    THEN
        RETURN;
    ELSIF current_setting('transaction_read_only')::boolean
        OR NOT has_database_privilege(current_database(), 'TEMP')
    THEN
        RETURN NEXT idgen_private.finding('might break',
            'indexes, constraints, views and functions could not be rehearsed',
            'Use a transaction that may create temporary tables');
        RETURN;
    END IF;

    BEGIN
        FOR step IN SELECT * FROM idgen_private.convert_rehearsal_steps(linked) LOOP
            -- If its stand-in could not be made, this step would change the real relation.
            CONTINUE WHEN NOT step.makes AND step.rel <> ALL (made);
            BEGIN
                PERFORM idgen_private.run_on_stand_ins(step.statement, made);
                IF step.makes THEN
                    made := made || step.rel;
                END IF;
            EXCEPTION WHEN OTHERS THEN
                -- It is no fault if a function that takes a table's rows rejects the stand-in's.
                IF step.statement NOT LIKE '%.*%' OR SQLSTATE NOT IN ('42883', '42846') THEN
                    RETURN NEXT idgen_private.finding('obstacle',
                        format('%s cannot be made again: %s', step.label, SQLERRM));
                END IF;
            END;
        END LOOP;

        -- The sum of a bigint is a numeric, for instance, which divides in another way.
        RETURN QUERY SELECT 'might break', rel::text, format('column %I', was.attname),
                format('will have type %s, not %s', now.atttypid::regtype, was.atttypid::regtype),
                'If the values of these views must stay as they are, cast them'
            FROM unnest(made) rel JOIN pg_attribute was ON was.attrelid = rel AND was.attnum > 0
            JOIN pg_attribute now ON now.attname = was.attname
                AND now.attrelid = to_regclass('pg_temp.' || idgen_private.stand_in(rel))
            JOIN pg_type t ON t.oid = now.atttypid
            WHERE now.atttypid <> ALL (was.atttypid || '{bigint, bigint[]}'::regtype[]::oid[])
                AND typnamespace <> pg_my_temp_schema();
        RAISE transaction_rollback;
    EXCEPTION WHEN transaction_rollback THEN
        RETURN;
    END;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_rehearse(idgen_private.linked_column[])
    IS 'what fails when the conversion is tried on stand-ins';

-- REFRESH runs a materialized view's query as the view's owner, who may be any role that can read
-- the table. So the rehearsal runs the query as that role too. SET ROLE would not be safe, because
-- the role's functions could reset it and gain the caller's privileges. Inside a SECURITY DEFINER
-- function they cannot.
CREATE FUNCTION idgen_private.as_role(role regrole, query text) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$
    SELECT CASE WHEN pg_get_userbyid(role) = current_user THEN query
        WHEN current_setting('transaction_read_only')::boolean OR NOT has_database_privilege(
            CASE current_setting('is_superuser') WHEN 'on' THEN current_user
                ELSE pg_get_userbyid(role) END, current_database(), 'TEMP') THEN 'SELECT false'
        ELSE format('CREATE FUNCTION pg_temp.idgen_query() RETURNS boolean LANGUAGE sql '
            'SECURITY DEFINER AS %L; ALTER FUNCTION pg_temp.idgen_query OWNER TO %s; '
            'SELECT pg_temp.idgen_query()', query, role) END
$$;
COMMENT ON FUNCTION idgen_private.as_role(regrole, text)
    IS 'statements that run a boolean query as this role, or return false if they cannot';

-- A constraint that is checked again can fail on rows that it once accepted, as when it depends on
-- the current time. If the rows are to be copied, every valid constraint is checked again, and
-- every generated column computed again.
CREATE FUNCTION idgen_private.convert_row_obstacles(linked idgen_private.linked_column[],
        replaced regclass[] DEFAULT NULL)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    problem text;
    query text;
    is_there boolean;
BEGIN
    FOR problem, query IN
        WITH refilled AS MATERIALIZED (
            SELECT rel, label, relowner, rtrim(pg_get_viewdef(rel), ';') AS definition
            FROM idgen_private.convert_dependents(linked, replaced) JOIN pg_class c ON c.oid = rel
            WHERE kind = 'materialized view' AND relispopulated
        )
        SELECT format('%s does not hold for all rows', pg_describe_object(c.tableoid, c.oid, 0)),
            format('SELECT true FROM ONLY %s WHERE NOT (%s) LIMIT 1', rel, pg_get_expr(conbin, rel))
        FROM pg_constraint c, CAST(conrelid AS regclass) rel
        WHERE contype = 'c' AND convalidated AND (rel = ANY (replaced) OR EXISTS (
            SELECT FROM unnest(linked) l WHERE l.rel = conrelid AND narrow AND num = ANY (conkey)))
        UNION
        SELECT format('column %I of table %s cannot be computed', attname, rel),
            format('SELECT count(%s) < 0 FROM (TABLE ONLY %s LIMIT 100) t',
                pg_get_expr(adbin, rel), rel)
        FROM unnest(replaced) rel JOIN pg_attribute ON attrelid = rel AND attgenerated = 's'
        JOIN pg_attrdef ON (adrelid, adnum) = (rel, attnum)
        UNION
        SELECT format('%s cannot be filled again', label), idgen_private.as_role(relowner,
            format('SELECT count(q.*) < 0 FROM (%s) q', definition))
        FROM refilled
        UNION
        SELECT format('unique index %s cannot be built once %s is filled again',
                indexrelid::regclass, label),
            idgen_private.as_role(relowner, format('SELECT true FROM (%s) q WHERE %s '
                    'GROUP BY %s HAVING count(*) > 1 LIMIT 1', definition,
                concat_ws(' AND ', 'true', pg_get_expr(indpred, rel), CASE WHEN
                    to_jsonb(i)->>'indnullsnotdistinct' IS DISTINCT FROM 'true'
                    THEN format('num_nulls(%s) = 0', keys) END), keys))
        FROM refilled JOIN pg_index i ON indrelid = rel AND indisunique,
            LATERAL (SELECT string_agg(pg_get_indexdef(indexrelid, n, false), ', ')
                FROM generate_series(1, indnkeyatts) n) columns (keys)
        UNION
        SELECT format('unique index %s is invalid, and would be built again', i.oid::regclass),
            'SELECT true'
        FROM pg_index JOIN pg_class i ON i.oid = indexrelid
        WHERE indisunique AND NOT indisvalid AND relkind = 'i'
            AND (indrelid = ANY (replaced)
                OR indrelid IN (SELECT rel FROM unnest(linked) WHERE narrow))
        UNION
        -- A table that is replaced gets another OID.
        SELECT format('column %I of table %s holds the OID of a table that would be replaced',
                attname, c.oid::regclass),
            format('SELECT true FROM ONLY %s WHERE %I = ANY (%L::regclass[]) LIMIT 1',
                c.oid::regclass,
                attname, replaced)
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE atttypid = 'regclass'::regtype AND relkind = 'r' AND relpersistence <> 't'
            AND replaced <> '{}' AND has_column_privilege(c.oid, attnum, 'SELECT')
            AND has_schema_privilege(relnamespace, 'USAGE')
    LOOP
        BEGIN
            EXECUTE query INTO is_there;
            IF is_there THEN
                RETURN NEXT problem;
            END IF;
            RAISE transaction_rollback;
        EXCEPTION WHEN transaction_rollback THEN
            NULL;
        WHEN OTHERS THEN
            RETURN NEXT format('%s: %s', problem, SQLERRM);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_row_obstacles(idgen_private.linked_column[], regclass[])
    IS 'what the tables'' rows show would stop a conversion';

-- Finds what would let the conversion succeed, and then make every insert fail. It tries a new id
-- on each constraint and partition bound that involves only the converted column.
CREATE FUNCTION idgen_private.convert_rejections(linked idgen_private.linked_column[],
        new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    subject text;
    col name;
    condition text;
    accepts boolean;
BEGIN
    FOR subject, col, condition IN
        SELECT pg_describe_object(c.tableoid, c.oid, 0), name, pg_get_expr(conbin, conrelid)
        FROM unnest(linked) JOIN pg_constraint c ON conrelid = rel AND conkey = ARRAY[num]
        WHERE contype = 'c' AND is_key
        UNION
        SELECT format('domain %s', type), 'id', format('id::%s IS NOT NULL', type)
        FROM unnest(linked) JOIN pg_type t ON t.oid = type WHERE t.typtype = 'd' AND NOT narrow
        UNION
        SELECT format('every partition of table %s', rel), name,
            string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
        FROM unnest(linked)
        JOIN pg_partitioned_table ON partrelid = rel AND partnatts = 1 AND partattrs[0] = num
        JOIN pg_inherits ON inhparent = rel
        JOIN pg_class c ON c.oid = rel AND NOT c.relispartition
        WHERE is_key AND partstrat <> 'h'  -- A hash has as much room for new ids as for old.
        GROUP BY rel, name
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1 AS %I) new', condition, col)
                INTO accepts USING new_id;
        EXCEPTION WHEN check_violation OR data_exception OR undefined_function THEN
            accepts := false;
        END;
        IF NOT accepts THEN
            RETURN NEXT subject;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_private.convert_rejections(idgen_private.linked_column[], bigint)
    IS 'the constraints that a new id would break';
