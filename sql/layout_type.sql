-- What only the extension's id_layout does, being a type of its own.

-- Output is canonical.
SELECT spelling, spelling::id_layout, spelling::id_layout::text::id_layout = spelling::id_layout AS reads_back
FROM unnest(ARRAY[
    '  DEFAULT ', 'instagram epoch=2020-01-02', 'discord epoch=1577836800000',
    'default shard_bits=8 sequence_bits=14', 'Sonyflake Epoch = 2025-01-01 01:00+01', 'js53 time_bits=39'
]) spelling;

-- Input is checked at once.
SELECT 'snowflake'::text::id_layout;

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
