\echo Use "CREATE EXTENSION idgen" to load this file. \quit

-- The extension is trusted: this runs as a superuser, in a schema where the caller may have
-- planted lookalikes. So that schema stays off the path, and every name in it is qualified.
SET LOCAL search_path = pg_catalog, pg_temp;
