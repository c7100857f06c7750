\set SHOW_CONTEXT never
-- An epoch that was meant as a date, or as seconds, keeps its meaning.
SELECT id_time(0, 'default epoch=20200101') = 'epoch'::timestamptz + '20200101 ms' AS kept;
SELECT 'default epoch=1577836800'::id_layout;
SELECT 'default epoch=1577836800000'::id_layout, 'default epoch=0'::id_layout, 'default epoch=1970-01-02'::id_layout;
