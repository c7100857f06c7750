-- Public ids: an id encrypted and authenticated by SIV, with HMAC-SHA-256 as its keyed function.
-- docs/formats.md defines the format, which never changes.
--
-- No message repeats an argument, since one that is in the wrong place may be the key.

-- RFC 2104, for a key of 32 bytes. Only bit strings have an exclusive or, and their binary form is
-- a length followed by their bytes.
CREATE FUNCTION idgen_private.hmac(key bytea, message bytea) RETURNS bytea
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    block constant bit(512) := ('x' || encode(key, 'hex'))::bit(512);
BEGIN
    RETURN sha256(substr(bit_send(block # ('x' || repeat('5c', 64))::bit(512)), 5)
        || sha256(substr(bit_send(block # ('x' || repeat('36', 64))::bit(512)), 5) || message));
END
$$;
COMMENT ON FUNCTION idgen_private.hmac(bytea, bytea) IS 'HMAC-SHA-256, for a key of 32 bytes';

CREATE FUNCTION idgen_private.check_public(prefix text, key bytea) RETURNS void
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF length(key) <> 32 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('key has %s bytes, not 32', length(key)),
            HINT = 'Use 32 random bytes. If they are written in hex, pass decode(..., ''hex'').';
    ELSIF prefix COLLATE "C" !~ '^[a-z][a-z0-9_]{0,29}$' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'invalid prefix for a public id',
            HINT = 'Use a lower-case letter, and then up to 29 of those, digits and underscores.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_private.check_public(text, bytea) IS 'refuse a bad prefix or key';

CREATE FUNCTION idgen_private.public_tag(id bigint, prefix text, key bytea) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN substr(idgen_private.hmac(key,
        decode('01', 'hex') || int8send(id) || decode(prefix, 'escape')), 1, 12);
COMMENT ON FUNCTION idgen_private.public_tag(bigint, text, bytea)
    IS 'the 12 bytes that authenticate a public id';

CREATE FUNCTION idgen_private.public_mask(tag bytea, key bytea) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN ('x'::text || encode(idgen_private.hmac(key, decode('02', 'hex') || tag), 'hex'))
        ::bit(64)::bigint;
COMMENT ON FUNCTION idgen_private.public_mask(bytea, bytea)
    IS 'the 8 bytes that hide the id in a public id';

CREATE FUNCTION @extschema@.id_to_public(id bigint, prefix text, key bytea) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits constant text := '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
    bytes bytea;
    number numeric := 0;
    string text := '';
BEGIN
    PERFORM idgen_private.check_public(prefix, key);
    IF id < 0 THEN
        RAISE numeric_value_out_of_range USING MESSAGE = format('id %s is out of range', id),
            HINT = 'Ids run from 0 to 9223372036854775807.';
    END IF;
    bytes := idgen_private.public_tag(id, prefix, key);
    bytes := bytes || int8send(id # idgen_private.public_mask(bytes, key));
    FOR place IN 0 .. 19 LOOP
        number := number * 256 + get_byte(bytes, place);
    END LOOP;
    FOR place IN 1 .. 27 LOOP
        string := substr(digits, (number % 62)::integer + 1, 1) || string;
        number := div(number, 62);
    END LOOP;
    RETURN prefix || '_' || string;
END
$$;
COMMENT ON FUNCTION @extschema@.id_to_public(bigint, text, bytea)
    IS 'an id as text that tells nothing without the key';

CREATE FUNCTION @extschema@.id_from_public(string text, prefix text, key bytea) RETURNS bigint
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    digits constant text := '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';
    body constant text COLLATE "C" := right(string, 27);
    number numeric := 0;
    bytes bytea := decode(repeat('00', 20), 'hex');
    tag bytea;
    id bigint;
BEGIN
    PERFORM idgen_private.check_public(prefix, key);
    IF string COLLATE "C" <> prefix || '_' || body OR body !~ '^[0-9A-Za-z]{27}$' THEN
        RAISE invalid_text_representation USING MESSAGE = 'invalid public id',
            DETAIL = 'It is not the prefix, an underscore, and 27 letters and digits.';
    END IF;
    FOR place IN 1 .. 27 LOOP
        number := number * 62 + (strpos(digits, substr(body, place, 1)) - 1);
    END LOOP;
    FOR place IN REVERSE 19 .. 0 LOOP
        bytes := set_byte(bytes, place, (number % 256)::integer);
        number := div(number, 256);
    END LOOP;

    tag := substr(bytes, 1, 12);
    id := ('x' || encode(substr(bytes, 13), 'hex'))::bit(64)::bigint
        # idgen_private.public_mask(tag, key);
    -- Hashed, so that the time that the comparison takes tells nothing of the right tag.
    IF sha256(tag) <> sha256(idgen_private.public_tag(id, prefix, key)) OR number > 0 OR id < 0 THEN
        RAISE invalid_text_representation USING MESSAGE = 'invalid public id',
            DETAIL = 'It is mistyped, or was made with another key or prefix.';
    END IF;
    RETURN id;
END
$$;
COMMENT ON FUNCTION @extschema@.id_from_public(text, text, bytea)
    IS 'the id that id_to_public made this text of, or an error';
