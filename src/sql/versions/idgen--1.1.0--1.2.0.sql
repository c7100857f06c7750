\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

-- As in the install script, the extension's schema may be hostile, and stays off the path.
SET LOCAL search_path = pg_catalog, pg_temp;

-- "make update-script" writes what stands between the next two marks.
-- BEGIN DRAFT

-- END DRAFT
