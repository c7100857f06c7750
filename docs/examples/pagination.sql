-- Paging by id. It assumes a table such as:
--     CREATE TABLE posts (id bigint PRIMARY KEY DEFAULT next_shard_id(5), body text);

-- Browsing, newest first. The cursor is the last id of the page before, or null for the first page.
CREATE FUNCTION older_posts(cursor bigint, page_size int) RETURNS SETOF posts
    LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM posts WHERE id <= coalesce(cursor - 1, id_floor('infinity'))
    ORDER BY id DESC LIMIT page_size;
END;

-- No row that has yet to commit can have an id from before this time, because no id is older than
-- the transaction that asked for it. Create it as a member of pg_read_all_stats: others do not see
-- every session.
CREATE FUNCTION settled_time() RETURNS timestamptz
    LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN (
    SELECT date_trunc('milliseconds', min(xact_start)) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type <> 'autovacuum worker'
);

-- Following, oldest first, without missing a row that commits late. The first cursor is -1.
CREATE FUNCTION newer_posts(cursor bigint, page_size int) RETURNS SETOF posts
    LANGUAGE plpgsql
AS $$
DECLARE
    -- A statement of its own, so that at READ COMMITTED the query's snapshot comes after it.
    settled constant bigint := id_floor(settled_time());
BEGIN
    RETURN QUERY SELECT * FROM posts WHERE id > cursor AND id < settled ORDER BY id LIMIT page_size;
END
$$;
