#include "ctl/copy/keyed_table.h"

#include "ctl/copy/fingerprint.h"

namespace idgen::ctl {
namespace {

// The columns of the best unique index in the family of the table c, each with the operator by
// which the index compares it.
constexpr const char* index_query = R"(
    SELECT array_agg(attname ORDER BY n) AS names,
        array_agg(format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) ORDER BY n)
            AS operators
    FROM family JOIN pg_index ON indrelid = member
        CROSS JOIN unnest(indkey::int2[], indclass::oid[], indcollation::oid[])
            WITH ORDINALITY part (num, class, coll, n)
        JOIN pg_attribute ON (attrelid, attnum) = (indrelid, num)
        JOIN pg_opclass oc ON oc.oid = class
        LEFT JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
            = (opcfamily, opcintype, opcintype, 3)
            AND amopmethod = (SELECT oid FROM pg_am WHERE amname = 'btree')
        LEFT JOIN pg_operator o ON o.oid = amopopr
    WHERE root = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    GROUP BY indexrelid, indisprimary
    HAVING bool_and(attnotnull AND coll = attcollation AND opcdefault AND o.oid IS NOT NULL
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n'
                            AND NOT convalidated AND attnum = ANY (conkey)))
    ORDER BY indisprimary DESC, count(*), indexrelid LIMIT 1)";

// The key that is made of those columns and the leading column $2. Values are compared as their
// base types, since a domain over an enum has no operators. concat() prints a value as COPY does,
// where a cast to text might not. But it prints a null as '', and the leading column may be null.
constexpr const char* key_query = R"(
    SELECT string_agg(format(printing, 'OLD', attname), ', ' ORDER BY n) AS old,
        string_agg(format(printing, 'NEW', attname), ', ' ORDER BY n) AS new,
        string_agg(format('key[%s]::%s AS k%1$s', n, format_type(type, -1)), ', ' ORDER BY n) AS typed,
        string_agg(format('t.%I%s %s k.k%s', attname,
                          CASE WHEN NOT is_built_in THEN '::' || format_type(type, -1) END,
                          coalesce(operator, 'OPERATOR(pg_catalog.=)'), n),
                   ' AND ' ORDER BY n) AS matches,
        bool_or(place = 1) AS is_indexed,
        bool_and(type = ANY ('{int2, int4, int8, numeric, text, varchar, uuid}'::regtype[]))
            AS prints_alike
    FROM (
        SELECT attname, operator, place, t.oid AS type, is_built_in,
            row_number() OVER (ORDER BY attname <> $2, place) AS n,
            CASE attname WHEN $2 THEN '%s.%I::pg_catalog.text' ELSE 'pg_catalog.concat(%s.%I)' END
                AS printing
        FROM pg_attribute
            LEFT JOIN unnest(names, operators) WITH ORDINALITY i (name, operator, place)
                ON name = attname
            LEFT JOIN pg_collation l ON l.oid = attcollation
            JOIN pg_type t ON t.oid = coalesce((
                SELECT base_type FROM base JOIN pg_type ON oid = base_type
                WHERE domain = atttypid AND typtype <> 'd'), atttypid),
            LATERAL (SELECT typnamespace = 'pg_catalog'::regnamespace) b (is_built_in)
        WHERE attrelid = c.oid AND (attname = $2 OR place IS NOT NULL AND (
            $2 = '' OR attnotnull AND is_built_in AND collisdeterministic IS NOT false))) part)";

// A row for each table that holds rows of the tables $1.
constexpr const char* tables_query = R"(
    WITH RECURSIVE base (domain, base_type) AS (
        SELECT oid, typbasetype FROM pg_type WHERE typtype = 'd'
        UNION ALL
        SELECT domain, typbasetype FROM base JOIN pg_type ON oid = base_type AND typtype = 'd'
    ), family (root, member) AS (
        SELECT root, root FROM unnest($1::oid[]) root
        UNION SELECT root, inhrelid FROM family JOIN pg_inherits ON inhparent = member AND $2 <> ''
    ), described AS MATERIALIZED (
        SELECT c.oid, c.oid::regclass AS name, (%s) AS hashed, key.*, (
            SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '') AS columns
        FROM pg_class c LEFT JOIN LATERAL (%s) best ON true, LATERAL (%s) key
        WHERE c.oid = ANY ($1))
    SELECT d.*, member, member::regclass AS member_name, relkind = 'r' AS holds_rows
    FROM described d JOIN family ON root = d.oid JOIN pg_class m ON m.oid = member
    ORDER BY d.oid::text)";

KeyedTables describe(Db& db, const std::string& oids, const std::string& column) {
    KeyedTables tables;
    for (const Row& row :
         db.query(Sql(tables_query, hashed_columns_query, index_query, key_query), oids, column)) {
        if (tables.empty() || tables.back().oid != row.text("oid")) {
            tables.push_back({.oid = row.text("oid"),
                              .name = row.text("name"),
                              .copy = row.text("name"),
                              .from = (column.empty() ? "ONLY " : "") + row.text("name"),
                              .members = {},
                              .columns = row.text("columns"),
                              .hashed = row.text("hashed"),
                              .key_of_old = row.text("old"),
                              .key_of_new = row.text("new"),
                              .typed_key = row.text("typed"),
                              .matches = row.text("matches"),
                              .is_indexed = row.flag("is_indexed"),
                              .prints_alike = row.flag("prints_alike")});
        }
        if (row.flag("holds_rows")) {
            tables.back().members[row.text("member")] = row.text("member_name");
        }
    }
    return tables;
}

}  // namespace

KeyedTables keyed_tables(Db& db, const std::string& oids) { return describe(db, oids, ""); }

KeyedTable keyed_family(Db& db, const std::string& oid, const std::string& column) {
    const KeyedTables found = describe(db, compose("{%s}", oid), column);
    return found.empty() ? KeyedTable() : found.front();
}

std::string relations_in(Db& db, const std::string& schema, const char* kinds) {
    return db.value(R"(
        SELECT ARRAY(SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace($1)
                     AND strpos($2, relkind::text) > 0))",
                    schema, kinds);
}

}  // namespace idgen::ctl
