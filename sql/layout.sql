-- Each preset, by its stored bytes and its span. These never change.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT layout, id_layout_send(layout) AS binary, id_time(0, layout) AS begins
FROM unnest('{default,instagram,twitter,discord,pgedge,tsid,sonyflake,mastodon,js53}'::id_layout[]) layout;

-- Output is canonical, and no setting changes what input means.
SET timezone = 'Asia/Kolkata';
SET datestyle = 'German';
SELECT spelling, spelling::id_layout, spelling::id_layout::text::id_layout = spelling::id_layout AS reads_back
FROM unnest(ARRAY[
    '  DEFAULT ', 'instagram epoch=2020-01-02', 'discord epoch=1577836800000',
    'default shard_bits=8 sequence_bits=14', 'Sonyflake Epoch = 2025-01-01 01:00+01', 'js53 time_bits=39'
]) spelling;
SELECT 'default'::id_layout <> 'instagram' AS differ;

-- Binary I/O.
CREATE TEMP TABLE layouts (layout id_layout);
INSERT INTO layouts VALUES ('default'), ('sonyflake epoch=5 shard_bits=12');
\copy layouts TO 'results/layouts.bin' (FORMAT binary)
\copy layouts FROM 'results/layouts.bin' (FORMAT binary)
TABLE layouts;
\copy (SELECT '\x0000018cc251f4000000000128110a00'::bytea) TO 'results/layouts.bin' (FORMAT binary)
\copy layouts FROM 'results/layouts.bin' (FORMAT binary)
\copy (SELECT '\x0000018cc251f40000000001280d0a02'::bytea) TO 'results/layouts.bin' (FORMAT binary)
\copy layouts FROM 'results/layouts.bin' (FORMAT binary)
\copy (SELECT '\x0000018cc251f400'::bytea) TO 'results/layouts.bin' (FORMAT binary)
\copy layouts FROM 'results/layouts.bin' (FORMAT binary)

-- Malformed.
SELECT ''::text::id_layout;
SELECT 'snowflake'::text::id_layout;
\echo :LAST_ERROR_SQLSTATE
SELECT 'default bits=3'::text::id_layout;
SELECT 'default epoch=0 epoch=1'::text::id_layout;
SELECT 'default epoch=today'::text::id_layout;
SELECT 'default shard_bits=many'::text::id_layout;

-- Oversized.
SELECT 'default shard_bits=17'::text::id_layout;
\echo :LAST_ERROR_SQLSTATE
SELECT 'default time_bits=41'::text::id_layout;
SELECT 'mastodon tick_ms=1000'::text::id_layout;
