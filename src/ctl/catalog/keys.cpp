#include "ctl/catalog/keys.h"

namespace idgen::ctl {
namespace {

// A sequence belongs to a column that owns it or whose default names it, or to a primary key that a
// function fills from it. A name that is in a function or is cast from text, by function 1079, is
// sought first in the table's schema. Doctrine and Hibernate draw from one that only its name ties
// to the column. A converted column's has the greatest increment, and gives no numbers. One that
// cycles runs out only if its numbers must be unique.
//
// "reading" is SQL for the last value. It reads the sequence itself where that is allowed, since
// pg_sequence_last_value() is null after a RESTART.
constexpr const char* keys_query = R"(
    WITH tied (seq, rel, num) AS (
        SELECT objid, refobjid, refobjsubid FROM pg_depend
        WHERE (classid, refclassid) = ('pg_class'::regclass, 'pg_class'::regclass)
        UNION SELECT refobjid, adrelid, adnum
        FROM pg_attrdef a JOIN pg_depend ON (classid, objid) = (a.tableoid, a.oid)
        WHERE refclassid = 'pg_class'::regclass
        UNION SELECT coalesce(
            (SELECT oid FROM pg_class WHERE relname = name[1] AND relnamespace =
                coalesce((SELECT oid FROM pg_namespace WHERE nspname = name[2]), t.relnamespace)),
            (SELECT oid FROM pg_class WHERE (relname, relkind) = (name[1], 'S')
             ORDER BY relnamespace::regnamespace::text <> 'public' LIMIT 1)), adrelid, adnum
        FROM (SELECT adrelid, adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adbin::text LIKE '%:funcid 1079 %'
            UNION SELECT adrelid, adnum, coalesce(pg_get_function_sqlbody(p.oid), prosrc)
                FROM pg_attrdef a JOIN pg_depend ON (classid, objid) = (a.tableoid, a.oid)
                JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
                JOIN pg_index ON (indrelid, indkey[0]) = (adrelid, adnum) AND indisprimary
                JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
                WHERE attlen < 8 OR prorettype = ANY ('{int2, int4}'::regtype[])
            UNION SELECT tgrelid, attnum, statement FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
                JOIN pg_index ON indrelid = tgrelid JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0]),
                regexp_split_to_table(regexp_replace(prosrc, '--[^\n]*', '', 'g'), ';') statement
            WHERE indisprimary AND tgtype & 7 = 7 AND tgenabled <> 'D' AND lower(attname) = lower(substring(statement
                FROM '(?i)(?:(?:^|begin|then|else)\s*(?=[\w."]+\s*:?=)|into\s+)new[.]"?(\w+)'))) a (adrelid, adnum, source)
            JOIN pg_class t ON t.oid = adrelid,
            LATERAL (SELECT array_agg(coalesce(part[1], lower(part[2]))::name ORDER BY n DESC)
                FROM regexp_matches(substring(source FROM '(?i)nextval[( ]+''([^'']+)'),
                    '"([^"]+)["]|([^". ]+)', 'g') WITH ORDINALITY p (part, n)) parsed (name)
        UNION SELECT s.oid, t.oid, attnum
        FROM pg_index JOIN pg_class t ON t.oid = indrelid
            JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0]),
            unnest(ARRAY[t.relname || '_' || attname || '_seq', t.relname || '_seq']::name[]) name,
            pg_class s
        WHERE indisprimary AND NOT atthasdef AND attidentity = ''
            AND (s.relname, s.relnamespace) = (name, t.relnamespace))
    SELECT seq, rel, num, (SELECT CASE
        WHEN has_sequence_privilege(seq, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
        THEN format('(SELECT last_value::numeric - (NOT is_called)::int * %s FROM %s)', step, seq::regclass)
        WHEN has_sequence_privilege(seq, 'SELECT, USAGE')
        THEN format('coalesce(pg_sequence_last_value(%s), %s)', seq, seqstart - step) ELSE 'NULL' END
        FROM pg_class, sign(seqincrement::numeric) step WHERE oid = seq) AS reading
    FROM tied JOIN pg_sequence ON seqrelid = seq JOIN pg_class c ON c.oid = rel
        JOIN pg_attribute ON (attrelid, attnum) = (rel, num) JOIN pg_type t ON t.oid = atttypid
    WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND attinhcount = 0
        AND typoutput IN ('int2out'::regproc, 'int4out'::regproc, 'int8out'::regproc)
        AND seqincrement < 9223372036854775807 AND (NOT seqcycle OR EXISTS (
            SELECT FROM pg_index WHERE (indrelid, indkey[0], indnkeyatts) = (rel, num, 1) AND indisunique)))";

// A key ends where its sequence does, or a cast or function in its default, or the narrowest column
// that must hold its values. Without a foreign key, a column such as user_id counts by its name.
constexpr const char* fullness_query = R"(
    WITH RECURSIVE links (from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, unnest(confkey), conrelid, unnest(conkey)
        FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
        UNION ALL SELECT t.oid, indkey[0], attrelid, attnum
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid,
            substring(lower(replace(attname, '_', '')) FROM '^(.+)id$') stem,
            unnest(ARRAY[stem, stem || 's', stem || 'es', rtrim(stem, 'y') || 'ies']) name,
            pg_class t JOIN pg_index ON indrelid = t.oid AND indisprimary AND indnkeyatts = 1
        WHERE atttypid = ANY ('{int2, int4}'::regtype[]) AND c.relkind IN ('r', 'p') AND attname ~* '.id$'
            AND (lower(replace(t.relname, '_', '')), t.relnamespace) = (name, c.relnamespace)
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'f' AND attnum = ANY (conkey))
        UNION ALL SELECT inhparent, 0, inhrelid, 0 FROM pg_inherits
        UNION ALL SELECT inhrelid, 0, inhparent, 0 FROM pg_inherits
    ), keys AS (
        SELECT * FROM unnest($1::oid[], $2::oid[], $3::smallint[], $4::numeric[])
            WITH ORDINALITY k (seq, rel, num, last_value, n)
    ), linked AS (
        SELECT n, attrelid, attnum, attname, atttypid, attlen, attinhcount
        FROM keys JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
        UNION
        SELECT n, a.attrelid, a.attnum, a.attname, a.atttypid, a.attlen, a.attinhcount
        FROM linked l JOIN links ON from_rel = l.attrelid AND from_num IN (0, l.attnum)
            JOIN pg_attribute a ON a.attrelid = to_rel
                AND CASE to_num WHEN 0 THEN a.attname = l.attname ELSE a.attnum = to_num END
    ), summed AS (
        SELECT n, min(name) FILTER (WHERE is_key) AS key, min(attlen) AS width,
            min(format_type(atttypid, NULL)) FILTER (WHERE is_key) AS type,
            coalesce(array_agg(name ORDER BY attlen, name)
                FILTER (WHERE attlen IN (2, 4) AND NOT is_key AND attinhcount = 0), '{}') AS narrow,
            array_agg(DISTINCT attrelid) FILTER (WHERE attlen IN (2, 4)) AS tables
        FROM linked JOIN keys USING (n), format('%s.%I', attrelid::regclass, attname) name,
            LATERAL (SELECT (attrelid, attnum) = (rel, num)) k (is_key)
        WHERE attlen > 0 GROUP BY n
    )
    SELECT key, type, seq::regclass AS sequence, last_value, to_json(narrow) AS narrow,
        array_to_string(narrow[:2], ', ')
            || coalesce(' and ' || nullif(greatest(cardinality(narrow) - 2, 0), 0) || ' more', '')
            AS narrow_text,
        trunc(100 * CASE WHEN seqincrement > 0 THEN last_value - low + 1 ELSE high - last_value + 1 END
            / greatest(high - low + 1, 1), 1) AS percent_used,
        (SELECT coalesce(sum(pg_total_relation_size(rel)), 0) FROM unnest(tables) rel) AS bytes
    FROM keys JOIN summed USING (n) JOIN pg_sequence ON seqrelid = seq
        LEFT JOIN pg_attrdef a ON (adrelid, adnum) = (rel, num),
        coalesce(substring(pg_get_expr(adbin, rel) FROM 'nextval[(].*[)]::(integer|smallint)\M'),
            (SELECT min(prorettype::regtype::text) FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
             WHERE (classid, objid) = (a.tableoid, a.oid))) cast_to,
        round(2::numeric ^ (8 * least(width, CASE cast_to WHEN 'integer' THEN 4 WHEN 'smallint' THEN 2 END) - 1)) half,
        greatest(seqmin, -half) low, least(seqmax, half - 1) high)";

// A statement keeps its lock on each sequence that it reads, and a server has room for only some
// thousands of locks.
constexpr size_t batch_size = 1000;

}  // namespace

Rows generated_keys(Db& db) {
    const Rows keys = db.query(keys_query);
    Rows described;
    for (size_t first = 0; first < keys.size(); first += batch_size) {
        Strings sequences;
        Strings tables;
        Strings columns;
        Strings readings;
        for (size_t i = first; i < keys.size() && i < first + batch_size; i++) {
            sequences.push_back(keys[i].text("seq"));
            tables.push_back(keys[i].text("rel"));
            columns.push_back(keys[i].text("num"));
            readings.push_back(keys[i].text("reading"));
        }
        const Rows batch =
            db.query(fullness_query, sequences, tables, columns,
                     db.value(Sql("SELECT ARRAY[%s]::numeric[]", join(readings, ", "))));
        described.insert(described.end(), batch.begin(), batch.end());
    }
    return described;
}

}  // namespace idgen::ctl
