-- Gives each row of "comments" an id that carries its created_at, in a new column.
BEGIN;
ALTER TABLE comments ADD new_id bigint;

-- A position is a millisecond and a sequence number in one. Each row takes the first position of
-- its millisecond, or the one after the previous row's if that is later, so a crowded millisecond
-- spills into the next. Shard 8191 is set aside for this, so that no generated id can be the same.
WITH numbered AS (
    SELECT id, floor(extract(epoch FROM created_at) * 1000)::bigint * 1024 AS earliest,
        row_number() OVER (ORDER BY created_at, id) AS n
    FROM comments
), placed AS (
    SELECT id, n + max(earliest - n) OVER (ORDER BY n) AS position FROM numbered
)
UPDATE comments
SET new_id = make_id(timestamptz 'epoch' + position / 1024 * interval '1 ms', 8191,
    (position % 1024)::int)
FROM placed WHERE placed.id = comments.id;

ALTER TABLE comments
    ALTER new_id SET DEFAULT next_shard_id(5), ALTER new_id SET NOT NULL, ADD UNIQUE (new_id);
COMMIT;
