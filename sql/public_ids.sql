\set SHOW_CONTEXT never
\set key '\\x000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f'

-- The format is fixed for ever, so no value here may change.
SELECT id, public, id_from_public(public, prefix, :'key') = id AS reads_back
FROM (VALUES (0, 'post'), (1, 'post'), (1, 'user'), (794354201395205120, 'post'),
    (9223372036854775807, 'line_item2')) v (id, prefix), id_to_public(id, prefix, :'key') public;

-- RFC 4231's second case. A short key is padded with zeros.
SELECT idgen_private.hmac('Jefe', 'what do ya want for nothing?')
    = '\x5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843' AS hmac;

-- Neighbours have nothing in common: each place but the first takes every digit.
SELECT min(digits), max(digits)
FROM (SELECT count(DISTINCT substr(public, place, 1)) AS digits
      FROM generate_series(794354201395205120, 794354201395206119) id, id_to_public(id, 'p', :'key') public,
          generate_series(4, 29) place GROUP BY place) s;

-- No typo gives an id.
CREATE FUNCTION pg_temp.outcome(string text, prefix text, key bytea) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN id_from_public(string, prefix, key);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END $$;
SELECT id_to_public(1, 'post', :'key') AS public \gset
SELECT pg_temp.outcome(typo, 'post', :'key'), count(*)
FROM (SELECT DISTINCT overlay(:'public' PLACING typed FROM place FOR replaced) AS typo
      FROM generate_series(1, 33) place, generate_series(0, 1) replaced,
          unnest('{"", " ", 0, 1, A, Z, a, z, _}'::text[]) typed) s
WHERE typo <> :'public' GROUP BY 1;
SELECT id_from_public(replace(:'public', 'post', 'user'), 'user', :'key');
SELECT id_from_public(:'public', 'user', :'key');
SELECT id_from_public(:'public', 'post', set_byte(:'key', 31, 0));

-- The number of id 2 plus 2^160, which has the same 20 bytes.
SELECT id_from_public('post_eHnSBRq3rak7BpIQDK7JMx9Crm9', 'post', :'key');

-- No error shows the key, even one that is in the wrong place.
SELECT id_to_public(1, 'post', 'too short');
\echo :LAST_ERROR_SQLSTATE
SELECT id_from_public(:'public', 'post', :'key'::bytea || '\x00'::bytea);
SELECT id_to_public(1, :'key', :'key');
\echo :LAST_ERROR_SQLSTATE
SELECT id_from_public(:'key', 'post', :'key');
SELECT id_to_public(1, '', :'key');
SELECT id_to_public(-1, 'post', :'key');
\echo :LAST_ERROR_SQLSTATE
SELECT id_to_public(NULL, 'post', :'key') IS NULL AND id_from_public(NULL, 'post', :'key') IS NULL AS strict;

CREATE TEMP TABLE posts (id bigint PRIMARY KEY);
EXPLAIN (COSTS OFF) SELECT * FROM posts WHERE id = id_from_public(:'public', 'post', :'key');
