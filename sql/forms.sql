\set SHOW_CONTEXT never
-- The forms are fixed for ever, so no value in this test may change.
SELECT id, id_to_text(id, 'base62') AS base62, id_to_text(id, 'crockford') AS crockford,
    id_to_text(id, 'shortcode') AS shortcode, id_to_uuid(id), id_scatter(id)
FROM unnest('{0,1,2,64,794354201395205120,4611686018427387904,9223372036854775807}'::bigint[]) id;

-- Ids and texts from the tests of unfurl and instagrapi, and tsid-creator's documentation.
SELECT string, id_to_text(id, format) = string AS writes, id_from_text(string, format) = id AS reads
FROM (VALUES (3870172288071432645, 'shortcode', 'DW1nTDiDvnF'),
    (2154602296692269830, 'shortcode', 'B3mr1-OlWMG'),
    (2278584739065882267, 'shortcode', 'B-fKL9qpeab'),
    (38390726480144748, 'crockford', '0123456789ABC')) v (id, format, string);
SELECT id_to_uuid(175928847299117063, 'discord'), to_hex(1462015105796) AS its_time;

-- Each form reads back, and those that promise order keep it.
CREATE TEMP TABLE ids AS
    SELECT DISTINCT id_scatter(n) >> n % 63 AS id FROM generate_series(1, 3000) n;
SELECT format, bool_and(id_from_text(id_to_text(id, format), format) = id) AS reads_back,
    array_agg(id ORDER BY id_to_text(id, format) COLLATE "C") = array_agg(id ORDER BY id) AS ordered
FROM ids, unnest('{base62,crockford,shortcode}'::text[]) format GROUP BY 1 ORDER BY 1;
SELECT layout, bool_and(id_from_uuid(uuid, layout::id_layout) = id) AS reads_back,
    array_agg(id ORDER BY uuid) = array_agg(id ORDER BY id) AS ordered
FROM ids, unnest('{default,mastodon,sonyflake}'::text[]) layout, id_to_uuid(id, layout::id_layout) uuid
GROUP BY 1 ORDER BY 1;
SELECT bool_and(id_gather(id_scatter(id)) = id AND id_from_uuid(id_to_uuid(id)) = id) AS reads_back
FROM ids;

-- As people type them.
SELECT id_from_text(E' oL23-4567-89abc\n', 'Crockford'), id_from_text(' 10 ', 'BASE62'),
    id_from_text('AAAAAAAAAAAAAAAAAAAAB', 'shortcode');
-- Stored text may be compressed, or out of line.
CREATE TEMP TABLE stored (compressed text, external text);
ALTER TABLE stored ALTER external SET STORAGE EXTERNAL;
INSERT INTO stored SELECT padded, padded FROM lpad('10', 10000, '0') AS padded;
SELECT id_from_text(compressed, 'base62'), id_from_text(external, 'crockford') FROM stored;
SELECT id_to_text(NULL, 'base62') IS NULL AND id_from_text('1', NULL) IS NULL
    AND id_from_uuid(NULL) IS NULL AS strict;

SELECT id_to_text(1, 'base64');
\echo :LAST_ERROR_SQLSTATE
SELECT id_from_text('0123U', 'crockford');
\echo :LAST_ERROR_SQLSTATE
SELECT id_from_text('AzL8n0Y58m8', 'base62');
\echo :LAST_ERROR_SQLSTATE
SELECT id_from_text('B3mr1 OlWMG', 'shortcode');
SELECT id_from_text('-1', 'base62');
SELECT id_from_text(' - ', 'crockford');
SELECT id_from_text('', 'base62');
SELECT id_from_uuid('f81d4fae-7dec-41d0-a765-00a0c91e6bf6');
\echo :LAST_ERROR_SQLSTATE
SELECT id_from_uuid('017f22e2-79b0-7cc3-98c4-dc0c0c07398f');
SELECT id_from_uuid(id_to_uuid(1, 'twitter'));
SELECT id_from_uuid(id_to_uuid(9007199254740992), 'js53');

\set VERBOSITY terse
SELECT id_to_uuid(9223372036854775807, 'mastodon tick_ms=10');
SELECT id_to_uuid(9007199254740992, 'js53');
SELECT id_to_text(-1, 'base62');
SELECT id_scatter(-1);
SELECT id_gather(-1);
