-- Fills the schema "trap" with functions, operators, types and tables that a careless script would
-- take for others. :words are the install script's words, and :ours the extension's functions.
--
-- pg_catalog comes first on every path, so a lookalike wins only as a closer match: text for a
-- literal, or an exact type for a polymorphic one or for one that needs a cast.
CREATE SCHEMA trap;

CREATE TEMP TABLE bait (type regtype);
INSERT INTO bait VALUES ('text'), ('name'), ('integer'), ('bigint'), ('numeric'), ('oid'),
    ('regclass'), ('timestamptz'), ('text[]'), ('integer[]');

-- Each function of the server's as it is, and with bait for any one argument, or for all.
CREATE TEMP TABLE functions AS
SELECT proname AS name, array(
    SELECT CASE WHEN swapped IN (0, place) OR typtype = 'p' THEN bait.type ELSE t.oid END::regtype
    FROM unnest(proargtypes) WITH ORDINALITY a (oid, place) JOIN pg_type t USING (oid)
    ORDER BY place) AS arguments
FROM pg_proc, generate_series(-1, pronargs) swapped, bait
WHERE proname = ANY (:'words') AND pronamespace = 'pg_catalog'::regnamespace
UNION
-- Ours take no varchar, so these catch a call with untyped literals and clash with nothing.
SELECT name, array_fill('varchar'::regtype, ARRAY[arity])
FROM unnest(:'ours'::name[]) name, generate_series(1, 5) arity
UNION
SELECT 'operate', ARRAY[l.type, r.type] FROM bait l, bait r;

SELECT format('CREATE FUNCTION trap.%I(%s) RETURNS boolean LANGUAGE plpgsql AS %L',
    name, array_to_string(arguments, ', '), $$BEGIN RAISE 'captured'; END$$)
FROM functions \gexec

SELECT format('CREATE OPERATOR trap.%s (LEFTARG = %s, RIGHTARG = %s, FUNCTION = trap.operate)',
    oprname, l.type, r.type)
FROM (SELECT DISTINCT oprname FROM pg_operator WHERE oprname = ANY (:'words')) o, bait l, bait r
\gexec

SELECT format('CREATE TABLE trap.%I ()', typname) FROM pg_type
WHERE typname = ANY (:'words') AND typnamespace = 'pg_catalog'::regnamespace \gexec
