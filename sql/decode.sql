\set SHOW_CONTEXT never
SET timezone = 'UTC';
SET datestyle = 'ISO';

-- Ids from the documentation and tests of Instagram, unfurl, instagrapi, twitter-ruby, Discord,
-- Sapphire, Mastodon and tsid-creator, with the times given there, which some round.
SELECT id, (id_parts(id, layout)).*,
    abs(extract(epoch FROM id_time(id, layout) - stated) * 1000) <= slack_ms
        AND id_shard(id, layout) = shard AND id_sequence(id, layout) = sequence
        AND make_id(id_time(id, layout), shard, sequence, layout) = id AS agrees
FROM (VALUES
    ('instagram'::id_layout, 11637205501278089, timestamptz '2011-09-09T22:28:04.721Z', 0, 1341, 905),
    ('instagram', 3870172288071432645, '2026-04-07T16:48:30.621Z', 0, 958, 453),
    ('instagram', 2154602296692269830, '2019-10-14T15:57:10Z', 999, 1368, 774),
    ('instagram', 2278584739065882267, '2020-04-02T17:28:09.646Z', 0, 2425, 667),
    ('twitter', 1098230906194546688, '2019-02-20T14:40:26.837Z', 0, 333, 0),
    ('twitter', 540897316908331009, '2014-12-05T15:55:44Z', 999, 135, 1),
    ('discord', 175928847299117063, '2016-04-30T11:18:25.796Z', 0, 32, 7),
    ('discord epoch=1577836800000', 3971046231244935169, '2050-01-01T00:00:00.000Z', 0, 33, 1),
    ('sonyflake', 314948827708654619, '2020-08-12T17:35:29.980Z', 0, 1051, 0),
    ('mastodon', 103270115826048975, '2019-12-08T03:48:33.901Z', 250, 0, 40911),
    ('tsid', 38390726480144748, '2020-04-15T22:31:02.458Z', 0, 74, 2412)
) v (layout, id, stated, slack_ms, shard, sequence);

-- The values at which a field's top bit changes.
SELECT id, id_time(id), id_shard(id), id_sequence(id), id_parts(id)
FROM unnest('{0,4095,4096,8191,8191}'::int[], '{0,511,512,1023,0}'::int[]) v (shard, sequence),
    make_id('2030-01-01 00:00:00.0019', shard, sequence) id;

-- Both ends. A time inside a tick belongs to it.
SELECT make_id('2024-01-01', 0, 0), make_id('2058-11-03 19:53:47.775999', 8191, 1023);
SELECT id_time(9223372036854775807, 'instagram'), id_time(9007199254740991, 'js53');
SELECT id_time(make_id('2020-01-01 00:00:00.0199', 0, 0, 'sonyflake'), 'sonyflake');
SELECT id_time(make_id('1999-12-31 23:59:59.9995', 0, 0, 'mastodon'), 'mastodon');

SELECT id_time(NULL) IS NULL AND id_shard(1, NULL) IS NULL AND make_id(now(), NULL, 0) IS NULL AS strict;

-- Immutable, so they serve in indexes and generated columns.
CREATE TEMP TABLE events (id bigint, at timestamptz GENERATED ALWAYS AS (id_time(id, 'twitter')) STORED);
CREATE INDEX ON events (id_shard(id, 'twitter'));
INSERT INTO events VALUES (1098230906194546688) RETURNING at;

SELECT id_time(-1);
\echo :LAST_ERROR_SQLSTATE
SELECT id_shard(-9223372036854775808);
SELECT id_sequence(-1, 'twitter');
SELECT id_parts(9007199254740992, 'js53');
SELECT make_id('2023-12-31 23:59:59.999999', 0, 0);
\echo :LAST_ERROR_SQLSTATE
SELECT make_id('2058-11-03 19:53:47.776', 0, 0);
SELECT make_id('infinity', 0, 0);
SELECT make_id('-infinity', 0, 0, 'mastodon');
SELECT make_id('2030-01-01', -1, 0);
SELECT make_id('2030-01-01', 8192, 0);
SELECT make_id('2030-01-01', 0, -1);
SELECT make_id('2030-01-01', 0, 1024);
SELECT make_id('2030-01-01', 1, 0, 'mastodon');
