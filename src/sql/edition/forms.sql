-- Other forms of an id. Each is lossless, and fixed for ever.

CREATE FUNCTION idgen_private.text_format(format text,
        OUT name text, OUT digits text, OUT width integer)
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    name := lower(format COLLATE "C");
    CASE name COLLATE "C"
    WHEN 'base62' THEN
        digits := '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
        width := 11;
    WHEN 'crockford' THEN
        digits := '0123456789ABCDEFGHJKMNPQRSTVWXYZ';
        width := 13;
    WHEN 'shortcode' THEN
        digits := 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_';
        width := 1;
    ELSE
        RAISE invalid_parameter_value USING
            MESSAGE = format('unrecognized id format "%s"', idgen_private.excerpt(format)),
            HINT = 'The formats are base62, crockford and shortcode.';
    END CASE;
END
$$;

CREATE FUNCTION @extschema@.id_to_text(id bigint, format text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    form constant record := idgen_private.text_format(format);
    base constant integer := length(form.digits);
    rest bigint := idgen_private.checked_id(id);
    string text := '';
BEGIN
    WHILE rest > 0 OR length(string) < form.width LOOP
        string := substr(form.digits, (rest % base)::integer + 1, 1) || string;
        rest := rest / base;
    END LOOP;
    RETURN string;
END
$$;

CREATE FUNCTION @extschema@.id_from_text(string text, format text) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    form constant record := idgen_private.text_format(format);
    spaces constant text := E' \t\n\x0b\f\r';
    number text COLLATE "C" := btrim(string, spaces);
    bad text COLLATE "C";  -- from the first character that is no digit
    id numeric := 0;
BEGIN
    IF form.name = 'crockford' THEN
        bad := ltrim(number, form.digits || lower(form.digits COLLATE "C") || 'OILoil-');
        number := translate(upper(number), 'OIL-', '011');
    ELSE
        bad := ltrim(number, form.digits);
    END IF;
    IF bad <> '' OR number = '' THEN
        RAISE invalid_text_representation USING
            MESSAGE = format('invalid %s id "%s"', form.name, idgen_private.excerpt(string)),
            DETAIL = CASE bad WHEN '' THEN 'It has no digits.'
                ELSE format('Character %s, "%s", is not a digit.',
                    length(rtrim(string, spaces)) - length(bad) + 1, left(bad, 1)) END,
            HINT = format('The digits are %s.', form.digits);
    END IF;

    number := left(ltrim(number, left(form.digits, 1)), 14);  -- 14 are too many in any format
    FOR place IN 1 .. length(number) LOOP
        id := id * length(form.digits) + (strpos(form.digits, substr(number, place, 1)) - 1);
    END LOOP;
    IF id > 9223372036854775807 THEN
        RAISE numeric_value_out_of_range USING
            MESSAGE = format('%s id "%s" is out of range', form.name,
                idgen_private.excerpt(string)),
            HINT = format('The greatest is "%s".',
                @extschema@.id_to_text(9223372036854775807, form.name));
    END IF;
    RETURN id;
END
$$;

-- 48 bits of ms | 0111 | 11 zeros | the id's bit 62 | 10 | the id's bits 61 to 0. Null if the time
-- does not fit.
CREATE FUNCTION idgen_private.uuid_at(ms bigint, id bigint) RETURNS uuid
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ms >> 48 = 0 THEN encode(int8send((ms << 16) | (7 << 12) | (id >> 62))
        || int8send((bigint '1' << 63) | (id & 4611686018427387903)), 'hex')::uuid END;

CREATE FUNCTION idgen_private.uuid_of(id bigint, l idgen_private.layout) RETURNS uuid
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    ms constant bigint := idgen_private.ms_of(id, l);
    result constant uuid := idgen_private.uuid_at(ms, id);
BEGIN
    IF result IS NULL THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time of id %s is out of range for a UUID', id),
            DETAIL = format('The id''s time is %s, and a UUID''s ends at %s.',
                idgen_private.time_at(ms), idgen_private.time_at(bigint '1' << 48));
    END IF;
    RETURN result;
END
$$;

CREATE FUNCTION idgen_private.id_in(uuid uuid, l idgen_private.layout) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    bits constant bit(128) := ('x' || encode(uuid_send(uuid), 'hex'))::bit(128);
    id constant bigint :=
        (substring(bits FROM 64 FOR 1) || substring(bits FROM 67))::bit(63)::bigint;
    version constant integer := substring(bits FROM 49 FOR 4)::integer;
BEGIN
    IF id <= l.max_id THEN
        IF idgen_private.uuid_at(idgen_private.ms_of(id, l), id) = uuid THEN
            RETURN id;
        END IF;
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = format('UUID %s was not made from an id', uuid),
        DETAIL = CASE version
            WHEN 7 THEN format('No id of layout "%s" gives it.', idgen_private.layout_text(l))
            ELSE format('Its version is %s, not 7.', version) END,
        HINT = 'Pass a result of id_to_uuid(), and the layout that it was given.';
END
$$;

CREATE FUNCTION @extschema@.id_to_uuid(id bigint)
    RETURNS uuid LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.uuid_of(id, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_to_uuid(id bigint, layout @extschema@.id_layout)
    RETURNS uuid LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.uuid_of(id, idgen_private.layout_of(layout));

CREATE FUNCTION @extschema@.id_from_uuid(uuid uuid)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.id_in(uuid, idgen_private.default_layout());
CREATE FUNCTION @extschema@.id_from_uuid(uuid uuid, layout @extschema@.id_layout)
    RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN idgen_private.id_in(uuid, idgen_private.layout_of(layout));

-- SplitMix64's finalizer, modulo 2^63. The factors are numeric, since a bigint would overflow.
CREATE FUNCTION @extschema@.id_scatter(id bigint) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    x bigint := idgen_private.checked_id(id);
BEGIN
    x := (x # (x >> 30)) * numeric '4564476756301768121' % 9223372036854775808;
    x := (x # (x >> 27)) * numeric '1499779743744070123' % 9223372036854775808;
    RETURN x # (x >> 31);
END
$$;

-- The same steps backwards, with each factor's inverse.
CREATE FUNCTION @extschema@.id_gather(scattered bigint) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    x bigint := idgen_private.checked_id(scattered);
BEGIN
    x := (x # (x >> 31) # (x >> 62)) * numeric '3573116690164977347' % 9223372036854775808;
    x := (x # (x >> 27) # (x >> 54)) * numeric '1647784300320493705' % 9223372036854775808;
    RETURN x # (x >> 30) # (x >> 60);
END
$$;
