\set SHOW_CONTEXT never
-- Each preset, by its stored bytes and its span. These never change.
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT layout, id_layout_send(layout) AS binary, id_time(0, layout) AS begins
FROM unnest('{default,instagram,twitter,discord,pgedge,tsid,sonyflake,mastodon,js53}'::id_layout[]) layout;

-- Spellings of one layout are equal, and no setting changes what input means.
SET timezone = 'Asia/Kolkata';
SET datestyle = 'German';
SELECT spelling, spelling::id_layout = other::id_layout AS equal, id_layout_send(spelling::id_layout) AS binary
FROM (VALUES ('  DEFAULT ', 'default'), ('instagram epoch=2020-01-02', 'default epoch=1577923200000'),
    ('discord epoch=1577836800000', 'tsid'), ('js53 time_bits=39', 'default,time_bits=39,shard_bits=6,sequence_bits=7'),
    ('Sonyflake Epoch = 2025-01-01 01:00+01', 'sonyflake epoch=1735689600000'),
    ('sonyflake epoch=0 tick_ms=1 shard_bits=0 sequence_bits=16', 'mastodon')) v (spelling, other);
SELECT 'default'::id_layout <> 'instagram' AS differ;

-- Malformed.
SELECT id_shard(0, ''::text::id_layout);
SELECT id_shard(0, 'snowflake'::text::id_layout);
\echo :LAST_ERROR_SQLSTATE
SELECT id_shard(0, 'default bits=3'::text::id_layout);
SELECT id_shard(0, 'default epoch=0 epoch=1'::text::id_layout);
SELECT id_shard(0, 'default epoch=today'::text::id_layout);
SELECT id_shard(0, 'default shard_bits=many'::text::id_layout);

-- Oversized.
SELECT id_shard(0, 'default shard_bits=17'::text::id_layout);
\echo :LAST_ERROR_SQLSTATE
SELECT id_shard(0, 'default time_bits=41'::text::id_layout);
SELECT id_shard(0, 'mastodon tick_ms=1000'::text::id_layout);
