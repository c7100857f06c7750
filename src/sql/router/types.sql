-- Substitutes for the types and collations that are defined in a shard's schema, and so do not exist
-- on a router's node.
--
-- PostgreSQL may evaluate a condition on either node. A substitute reads, compares and sorts as its
-- original does, so that the condition picks the same rows on both. A list of substitutes is a JSON
-- array of {kind, name, definition, labels}, in which each comes after those that it uses.

-- When the shards' type changes, its substitute gets a new name, so none but an enum is ever altered.
-- Routers of earlier releases have these names too: keep the hashed text as it is.
CREATE FUNCTION idgen_private.hashed_name(stem text, definition text, parts jsonb) RETURNS text
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT left(stem, 12) || '_' || left(encode(sha256(convert_to(
        concat(definition, string_agg(part ->> 'definition', '' ORDER BY place)), 'UTF8')), 'hex'), 8)
    FROM jsonb_array_elements(parts) WITH ORDINALITY p (part, place)
$$;
COMMENT ON FUNCTION idgen_private.hashed_name(text, text, jsonb)
    IS 'a name for a substitute that ends in a hash of its definition';

CREATE FUNCTION idgen_private.substitute(kind text, name text, definition text, labels text[])
    RETURNS jsonb LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_build_array(jsonb_build_object(
        'kind', kind, 'name', name::name, 'definition', definition, 'labels', labels))
$$;
COMMENT ON FUNCTION idgen_private.substitute(text, text, text, text[]) IS 'a list of one substitute';

CREATE FUNCTION idgen_private.labels_of(type oid) RETURNS text[] LANGUAGE sql STABLE
    RETURN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder);
COMMENT ON FUNCTION idgen_private.labels_of(oid) IS 'an enum''s labels, in order';

-- This runs on a shard's node. The columns of pg_collation differ between versions.
CREATE FUNCTION idgen_private.router_collation(original oid, OUT clause text, OUT substitutes jsonb)
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ' COLLATE ' || CASE WHEN in_shard THEN format('idgen_router.%I', name)
                               ELSE original::regcollation::text END,
        CASE WHEN in_shard THEN idgen_private.substitute('COLLATION', name, definition, '{}') END
    FROM pg_collation, to_jsonb(pg_collation) c,
        LATERAL (SELECT collnamespace::regnamespace::text ~ '^shard_[0-9]{4,5}$') s (in_shard),
        format('(%s)', concat_ws(', ',
            'provider = ' || CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' END,
            coalesce('locale = ' || quote_literal(coalesce(c ->> 'colllocale', c ->> 'colliculocale')),
                     format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)),
            'rules = ' || quote_literal(c ->> 'collicurules'),
            'deterministic = ' || collisdeterministic)) definition,
        idgen_private.hashed_name(collname, definition, '[]') name
    WHERE oid = original AND collname <> 'default'
$$;
COMMENT ON FUNCTION idgen_private.router_collation(oid) IS 'how a router names a shard''s collation';

-- So does this. A range with its own order or canonical function cannot be imitated, any more than
-- a type written in C, so it gets the same kind.
CREATE FUNCTION idgen_private.router_type(original oid, modifier integer, collated oid,
        OUT name text, OUT collate_clause text, OUT substitutes jsonb)
    LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    t record;
    part record;
    words text[] := '{}';
    definition text;
    stem text;
BEGIN
    SELECT typname, typrelid, typnamespace::regnamespace::text ~ '^shard_[0-9]{4,5}$' AS in_shard,
        CASE WHEN typtype = 'b' AND typcategory = 'A' THEN 'a'
             WHEN typtype = 'r' AND (rngcanonical <> 0 OR NOT opcdefault) THEN 'b'
             ELSE typtype END AS kind,
        coalesce(nullif(typbasetype, 0), rngsubtype, typelem) AS inner_type,
        CASE typtype WHEN 'd' THEN typtypmod WHEN 'b' THEN modifier ELSE -1 END AS inner_modifier,
        coalesce(rngcollation, 0) AS inner_collation
    INTO t
    FROM pg_type LEFT JOIN pg_range ON original IN (rngtypid, rngmultitypid)
        LEFT JOIN pg_opclass o ON o.oid = rngsubopc
    WHERE pg_type.oid = original;
    name := format_type(original, modifier);
    substitutes := '[]';
    IF t.kind = 'd' OR t.in_shard AND t.kind IN ('a', 'r', 'm') THEN
        SELECT * INTO name, collate_clause, substitutes
        FROM idgen_private.router_type(t.inner_type, t.inner_modifier, t.inner_collation);
    END IF;

    IF t.kind = 'd' OR NOT t.in_shard THEN
        NULL;
    ELSIF t.kind = 'a' AND name NOT LIKE '%[]' THEN  -- only a domain lets an array hold arrays
        name := name || '[]';
    ELSIF t.kind = 'e' THEN
        words := idgen_private.labels_of(original);
        definition := format('AS ENUM (%s)',
            array_to_string(ARRAY(SELECT quote_literal(unnest(words))), ', '));
        substitutes := idgen_private.substitute('TYPE', t.typname, definition, words);
        name := format('idgen_router.%I', t.typname);
    ELSIF t.kind = 'c' THEN
        FOR part IN SELECT attname, r.*
            FROM pg_attribute, idgen_private.router_type(atttypid, atttypmod, attcollation) r
            WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
        LOOP
            words := words
                || format('"%s" %s%s', replace(part.attname, '"', '""'), part.name, part.collate_clause);
            substitutes := substitutes || part.substitutes;
        END LOOP;
        definition := format('AS (%s)', array_to_string(words, ', '));
        stem := idgen_private.hashed_name(t.typname, definition, substitutes);
        substitutes := substitutes || idgen_private.substitute('TYPE', stem, definition, '{}');
        name := format('idgen_router.%I', stem);
    ELSIF t.kind IN ('r', 'm') THEN
        definition := 'subtype = ' || name || replace(collate_clause, ' COLLATE ', ', collation = ');
        stem := idgen_private.hashed_name('range', definition, substitutes);
        substitutes := substitutes || idgen_private.substitute('TYPE', stem,
            format('AS RANGE (%s, multirange_type_name = idgen_router.multi%s)', definition, stem), '{}');
        name := concat('idgen_router.', CASE t.kind WHEN 'm' THEN 'multi' END, stem);
    ELSE
        -- refcursor accepts any text and has no operators. So such a column can be read and written,
        -- and a comparison fails rather than goes wrong.
        substitutes := idgen_private.substitute('DOMAIN', 'incomparable', 'AS refcursor', '{}');
        name := 'idgen_router.incomparable';
    END IF;

    SELECT coalesce(clause, ''), coalesce(c.substitutes, router_type.substitutes)
    INTO collate_clause, substitutes
    FROM idgen_private.router_collation(CASE WHEN router_type.substitutes = '[]' THEN collated END) c;
END $$;
COMMENT ON FUNCTION idgen_private.router_type(oid, integer, oid)
    IS 'how a router declares a column of a shard''s type';

-- The rest runs on a router's node. Unlike to_regtype(), this needs no USAGE on the schema.
CREATE FUNCTION idgen_private.find_substitute(substitute jsonb) RETURNS oid
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid FROM (SELECT oid, typname, typnamespace, false FROM pg_type
                     UNION ALL SELECT oid, collname, collnamespace, true FROM pg_collation
                    ) o (oid, name, space, is_collation)
    WHERE name = (substitute ->> 'name')::name AND space = to_regnamespace('idgen_router')
        AND is_collation = (substitute ->> 'kind' = 'COLLATION')
$$;
COMMENT ON FUNCTION idgen_private.find_substitute(jsonb) IS 'a substitute''s OID, if it exists';

-- An enum cannot lose a label, so the router's may have old ones as well.
CREATE FUNCTION idgen_private.has_substitute(substitute jsonb) RETURNS boolean
    LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT present IS NOT NULL AND substitute -> 'labels' = to_jsonb(ARRAY(
        SELECT label FROM unnest(idgen_private.labels_of(present)) label
        WHERE substitute -> 'labels' ? label))
    FROM idgen_private.find_substitute(substitute) present
$$;
COMMENT ON FUNCTION idgen_private.has_substitute(jsonb)
    IS 'whether a substitute exists, with all of an enum''s labels in their order';

CREATE FUNCTION idgen_private.define_substitute(substitute jsonb, operators_schema name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    full_name constant text := format('idgen_router.%I', substitute ->> 'name');
    old constant oid := idgen_private.find_substitute(substitute);
    place text := 'BEFORE ' || quote_literal((idgen_private.labels_of(old))[1]);
    label text;
    command text;
BEGIN
    FOR label IN SELECT jsonb_array_elements_text(substitute -> 'labels') WHERE old IS NOT NULL LOOP
        IF label <> ALL (idgen_private.labels_of(old)) THEN
            EXECUTE format('ALTER TYPE %s ADD VALUE %L %s', full_name, label, place);
        END IF;
        place := format('AFTER %L', label);
    END LOOP;
    IF idgen_private.has_substitute(substitute) THEN
        RETURN;
    ELSIF old IS NOT NULL THEN
        -- Labels cannot be reordered. Columns keep the old enum, under another name, until they are
        -- altered to the new one.
        EXECUTE format('ALTER TYPE %s RENAME TO outdated_%s', full_name, old);
    END IF;
    EXECUTE concat_ws(' ', 'CREATE', substitute ->> 'kind', full_name, substitute ->> 'definition');

    -- Drivers send strings as text, so a type can be assigned from text and to it. The cast to text is
    -- immutable, so that an enum can be a partition key. No cast is implicit, or "<" could compare
    -- the values as text.
    IF substitute ->> 'kind' = 'TYPE' THEN
        EXECUTE format('
            CREATE FUNCTION idgen_router.as_text(%1$s) RETURNS text IMMUTABLE STRICT PARALLEL SAFE
                RETURN concat($1);
            CREATE CAST (%1$s AS text) WITH FUNCTION idgen_router.as_text(%1$s) AS ASSIGNMENT;
            CREATE CAST (text AS %1$s) WITH INOUT AS ASSIGNMENT;
            CREATE CAST (varchar AS %1$s) WITH INOUT AS ASSIGNMENT', full_name);
    END IF;
    -- For the same drivers, = and <> between an enum and text.
    FOR command IN
        SELECT format('
            CREATE FUNCTION idgen_router.%1$s(%3$s, %4$s) RETURNS boolean IMMUTABLE PARALLEL SAFE
                RETURN $1::text %2$s $2::text;
            CREATE OPERATOR %5$I.%2$s (LEFTARG = %3$s, RIGHTARG = %4$s, FUNCTION = idgen_router.%1$s)',
            word, symbol, one, other, operators_schema)
        FROM (VALUES ('equal', '='), ('unequal', '<>')) o (word, symbol),
            (VALUES (full_name, 'text'), ('text', full_name)) sides (one, other)
        WHERE substitute ->> 'definition' ^@ 'AS ENUM'
    LOOP
        EXECUTE command;
    END LOOP;
END $$;
COMMENT ON FUNCTION idgen_private.define_substitute(jsonb, name)
    IS 'creates a substitute, or brings an enum''s labels up to date';
