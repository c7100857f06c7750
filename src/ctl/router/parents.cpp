#include "ctl/router/parents.h"

#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

// A cast of the name to regclass would need USAGE on its schema.
Row find_parent(Db& db, const Parent& parent) {
    return db.row(R"(
        SELECT c.oid, relowner::regrole AS owner, EXISTS (
            SELECT FROM pg_trigger WHERE (tgrelid, tgname, tgenabled) = (c.oid, 'idgen_note_write', 'O')
        ) AS notes_writes
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE (nspname, relname) = ($1, $2))",
                  parent.schema, parent.name);
}

// The columns of table $1, whose key is $2. "fixed" says why one can be neither altered nor
// dropped, and "kept" why it cannot be dropped.
constexpr const char* columns_query = R"(
    SELECT attname, format_type(atttypid, atttypmod) AS type, attgenerated <> '' AS is_generated,
        (SELECT ' COLLATE ' || oid::regcollation FROM pg_collation
         WHERE oid = attcollation AND collname <> 'default') AS collation,
        pg_get_expr(adbin, adrelid) AS default, fixed,
        coalesce(fixed, CASE WHEN attacl IS NOT NULL THEN 'That column has privileges of its own. '
            'Revoke them, and grant them again afterwards.' END) AS kept
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        coalesce(CASE WHEN attname = $2 THEN 'A partition key cannot be altered. '
            'Drop the router''s table, and run "idgenctl router" again afterwards.' END, (
            SELECT 'That column is used by ' || min(pg_describe_object(classid, objid, 0))
                || '. Drop that, and create it again afterwards.'
            FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, attrelid, attnum)
                AND classid <> 'pg_attrdef'::regclass)) fixed
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)";

// src/sql/router/commits.sql says what this is for.
constexpr const char* note_writes = R"(
    CREATE OR REPLACE TRIGGER idgen_note_write AFTER INSERT OR UPDATE OR DELETE ON %s
        FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.note_router_write())";

// ALTER TYPE wants a cast although a router stores no values, and a foreign table takes no USING
// clause. So the column goes by way of text and of a type that is given casts for the occasion.
constexpr const char* change_type = R"(
    CREATE TYPE %1$I.between_types AS ENUM ();
    CREATE CAST (text AS %1$I.between_types) WITH INOUT AS ASSIGNMENT;
    CREATE CAST (%1$I.between_types AS %4$s) WITH INOUT AS ASSIGNMENT;
    ALTER TABLE %2$s ALTER %3$I DROP DEFAULT;
    ALTER TABLE %2$s ALTER %3$I TYPE text;
    ALTER TABLE %2$s ALTER %3$I TYPE %1$I.between_types;
    ALTER TABLE %2$s ALTER %3$I TYPE %5$s;
    DROP CAST (text AS %1$I.between_types);
    DROP CAST (%1$I.between_types AS %4$s);
    DROP TYPE %1$I.between_types)";

std::string definition(const Column& column) {
    return compose("%I %s%s%s", column.name, column.type, column.collate_clause,
                   column.is_left_to_shard ? " GENERATED ALWAYS AS (NULL) STORED" : "");
}

std::string partitioning(Db& db, const Parent& parent, const Columns& columns) {
    const Route& route = parent.route;
    const std::string& type = std::ranges::find(columns, route.column, &Column::name)->type;
    if (!parent.is_hashed) {
        return compose("LIST (%s)", home_shard(db, route));
    }
    if (route.rule == "id") {
        return compose("HASH (%I %I.id_shard_ops)", route.column, db.extension_schema());
    }
    return compose("HASH (%I idgen_private.%s_shard_ops)", route.column,
                   route.rule == "key"                  ? "key"
                   : type == "bigint" || type == "uuid" ? type + "_text"
                                                        : "text");
}

bool has_default(Db& db, const Row& declared, const Column& column) {
    return column.is_left_to_shard || declared.text("default") == column.default_value ||
           db.test("SELECT idgen_private.reprinted($1, $3) = idgen_private.reprinted($2, $3)",
                   declared.text("default"), column.default_value, column.type);
}

// No column can become generated, and one that is can change its type only by a direct cast.
bool can_alter(Db& db, const Row& declared, const Column& column) {
    return !column.is_left_to_shard ||
           (declared.flag("is_generated") &&
            (declared.text("type") == column.type ||
             db.test(R"(SELECT from_type = to_type OR to_type = 'text'::regtype OR EXISTS (
                            SELECT FROM pg_cast WHERE (castsource, casttarget) = (from_type, to_type)
                                AND castcontext <> 'e')
                        FROM to_regtype($1) from_type, to_regtype($2) to_type)",
                     declared.text("type"), column.type)));
}

std::string set_default(const std::string& table, const Column& column) {
    return column.is_left_to_shard
               ? ""
               : compose("ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s", table, column.name,
                         column.default_value.empty() ? "NULL" : column.default_value);
}

void compare_column(Db& db, const std::string& table, const Row& old, const Column& column,
                    std::vector<Difference>& found) {
    const std::string name = old.text("attname");
    const std::string old_type = old.text("type") + old.text("collation");
    const std::string type = column.type + column.collate_clause;
    const size_t before = found.size();
    if (name != column.name) {
        found.push_back({name, compose("has column %I, which the shards lack", name),
                         compose("ALTER TABLE %s RENAME %I TO %I", table, name, column.name)});
    }
    if (old.flag("is_generated") && !column.is_left_to_shard) {
        found.push_back({name, compose("takes no value for column %I", name),
                         compose("ALTER TABLE %s ALTER %I DROP EXPRESSION", table, column.name)});
    }
    if (old_type != type) {
        // A cast to a domain would be ignored, and "incomparable" is the only domain here.
        const std::string base = column.type.ends_with(".incomparable") ? "refcursor" : column.type;
        found.push_back({name, compose("has column %I as %s, not %s", name, old_type, type),
                         compose(column.is_left_to_shard ? "ALTER TABLE %2$s ALTER %3$I TYPE %5$s"
                                                         : change_type,
                                 router_schema, table, column.name, base, type),
                         true, old.text("fixed")});
    }
    if (column.substitutes != "[]" &&
        !db.test("SELECT bool_and(idgen_private.has_substitute(s)) FROM jsonb_array_elements($1) s",
                 column.substitutes)) {
        found.push_back({name, compose("has an outdated type for column %I", name), ""});
    }
    const bool is_changed = found.size() > before;
    if (is_changed || !has_default(db, old, column)) {
        found.push_back({name, compose("has another default for column %I than the shards", name),
                         set_default(table, column), is_changed});
    }
}

// The order of the columns counts, as it does for SELECT * and for an INSERT that names none. So
// from the first that cannot be put right in its place, all are dropped and added again.
std::vector<Difference> compare_columns(Db& db, const std::string& table, const Rows& declared,
                                        const Columns& columns) {
    const auto is_new = [&](const Column& column) {
        return std::ranges::none_of(
            declared, [&](const Row& old) { return old.text("attname") == column.name; });
    };
    std::vector<Difference> found;
    auto next = columns.begin();
    for (const Row& old : declared) {
        const std::string name = old.text("attname");
        const bool is_gone = std::ranges::count(columns, name, &Column::name) == 0;
        // A router stores nothing, so any column can stand for another. But a view or a grant on
        // it was meant for the one that it stands for now.
        const bool is_free = old.is_null("kept");
        if (next != columns.end() &&
            (name == next->name ? is_free || !next->has_taken_name
                                : is_free && is_gone && is_new(*next)) &&
            can_alter(db, old, *next)) {
            compare_column(db, table, old, *next++, found);
        } else {
            found.push_back(
                {name,
                 compose(is_gone ? "has column %I, which the shards lack"
                                 : "has column %I in another form or place than the shards",
                         name),
                 compose("ALTER TABLE %s DROP COLUMN %I", table, name), true, old.text("kept")});
        }
    }
    for (; next != columns.end(); ++next) {
        found.push_back({next->name, compose("lacks column %I", next->name),
                         compose("ALTER TABLE %s ADD %s; %s", table, definition(*next),
                                 set_default(table, *next))});
    }
    return found;
}

}  // namespace

std::string substitutes_statement(const Db& db, const Columns& columns) {
    std::string list = "'[]'::jsonb";
    for (const Column& column : columns) {
        list += column.substitutes == "[]" ? "" : compose(" || %L::jsonb", column.substitutes);
    }
    return compose("SELECT idgen_private.define_substitute(s, %L) FROM jsonb_array_elements(%s) s",
                   db.default_schema(), list);
}

void create_parent(Db& db, const Parent& parent, const Columns& columns) {
    Strings definitions;
    for (const Column& column : columns) {
        definitions.push_back(definition(column));
    }
    db.query(Sql("CREATE TABLE %s (%s) PARTITION BY %s", parent.relation(), join(definitions, ", "),
                 partitioning(db, parent, columns)));
}

std::vector<Difference> differences(Db& db, const Parent& parent, const Columns& columns) {
    const std::string table = parent.relation();
    const Row stored = find_parent(db, parent);
    std::vector<Difference> found = compare_columns(
        db, table, db.query(columns_query, stored.text("oid"), parent.route.column), columns);
    if (!db.test("SELECT idgen_private.has_admission($1)", stored.text("oid")) ||
        !open_partitions(db, parent).empty()) {
        found.push_back({"", "would reach the original shards from a copy of its node",
                         compose("CALL idgen_private.add_admission(%L)", table), false});
    }
    if (!stored.flag("notes_writes") && columns.front().can_defer) {
        found.push_back({"",
                         "could commit on one node although a deferred constraint fails on another",
                         compose(note_writes, table), false});
    }
    return found;
}

Strings open_partitions(Db& db, const Parent& parent) {
    return db.column(R"(SELECT inhrelid::regclass FROM pg_inherits
                        WHERE inhparent = $1 AND NOT idgen_private.has_admission(inhrelid))",
                     find_parent(db, parent).text("oid"));
}

std::string owner_of(Db& db, const Parent& parent) { return find_parent(db, parent).text("owner"); }

}  // namespace idgen::ctl
