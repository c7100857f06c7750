#include "ctl/router/parents.h"

#include <algorithm>

#include "ctl/fleet/shard_names.h"
#include "ctl/router/servers.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// A cast of the name to regclass would need USAGE on its schema.
constexpr const char* parent_query = R"(
    SELECT c.oid, relowner::regrole AS owner,
        EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname, tgenabled) = (c.oid, 'idgen_admit', 'A'))
            AS admits_writes,
        EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = c.oid
                    AND pg_get_statisticsobjdef_expressions(oid) = '{idgen_private.admit_to_router()}')
            AS admits_reads,
        EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname, tgenabled) = (c.oid, 'idgen_note_write', 'O'))
            AS notes_writes
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = ($1, $2))";

constexpr const char* columns_query = R"(
    SELECT attname, format_type(atttypid, atttypmod) AS type, attgenerated <> '' AS is_generated,
        (SELECT ' COLLATE ' || oid::regcollation FROM pg_collation
         WHERE oid = attcollation AND collname <> 'default') AS collation,
        pg_get_expr(adbin, adrelid) AS default,
        attacl IS NOT NULL OR EXISTS (
            SELECT FROM pg_depend WHERE (refclassid, refobjid, refobjsubid)
                = ('pg_class'::regclass, attrelid, attnum) AND classid <> 'pg_attrdef'::regclass) AS is_used
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)";

// src/sql/router has the functions, and says what these three are for. The first trigger's
// condition fails or is false, so it does not matter which function it names.
constexpr const char* admit_writes = R"(
    CREATE OR REPLACE TRIGGER idgen_admit BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %1$s
        FOR EACH STATEMENT WHEN (NOT idgen_private.admit_to_router())
        EXECUTE FUNCTION suppress_redundant_updates_trigger();
    ALTER TABLE ONLY %1$s ENABLE ALWAYS TRIGGER idgen_admit)";
constexpr const char* admit_reads =
    "; CREATE STATISTICS %I.admit_%s ON (idgen_private.admit_to_router()) FROM %s";
constexpr const char* note_writes = R"(
    CREATE OR REPLACE TRIGGER idgen_note_write AFTER INSERT OR UPDATE OR DELETE ON %s
        FOR EACH STATEMENT EXECUTE FUNCTION idgen_private.note_router_write())";

// Whether shard $1 has a constraint that can be deferred, or its table $2 leads to a shared one.
constexpr const char* deferred_query = R"(
    SELECT true FROM pg_constraint
    WHERE condeferrable AND (connamespace = to_regnamespace($1) OR conrelid IN (
        SELECT objid FROM idgen_private.routed_table($1, $2) tbl,
            idgen_private.reached_from(tbl, idgen_private.schemas_around(tbl))))
    LIMIT 1)";

// ALTER TYPE wants a cast although a router stores no values, and a foreign table takes no USING
// clause. So the column goes by way of text and of a type that is given casts for the occasion.
constexpr const char* change_type = R"(
    CREATE TYPE %1$I.between_types AS ENUM ();
    CREATE CAST (text AS %1$I.between_types) WITH INOUT AS ASSIGNMENT;
    CREATE CAST (%1$I.between_types AS %4$s) WITH INOUT AS ASSIGNMENT;
    ALTER TABLE %2$s ALTER %3$I DROP DEFAULT;
    ALTER TABLE %2$s ALTER %3$I TYPE text;
    ALTER TABLE %2$s ALTER %3$I TYPE %1$I.between_types;
    ALTER TABLE %2$s ALTER %3$I TYPE %5$s%6$s;
    DROP CAST (text AS %1$I.between_types);
    DROP CAST (%1$I.between_types AS %4$s);
    DROP TYPE %1$I.between_types)";

std::string definition(const Column& column) {
    return compose("%I %s%s%s", column.name, column.type.name, column.type.collation,
                   column.is_left_to_shard ? " GENERATED ALWAYS AS (NULL) STORED" : "");
}

std::string partitioning(Db& db, const Parent& parent, const Columns& columns) {
    const Route& route = parent.route;
    const std::string& type = std::ranges::find(columns, route.column, &Column::name)->type.name;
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

// Two servers can print one default differently, so the router's prints both.
bool has_default(Db& db, const Row& declared, const Column& column) {
    const auto printed = [&](const std::string& value) {
        return db.column(Sql("EXPLAIN (VERBOSE, COSTS OFF) SELECT (%s)::%s",
                             value.empty() ? "NULL" : value, column.type.name));
    };
    try {
        return column.is_left_to_shard || declared.text("default") == column.default_value ||
               printed(declared.text("default")) == printed(column.default_value);
    } catch (const Error&) {
        if (!db.is_connected()) {
            throw;
        }
        return false;
    }
}

// No column can become generated, and one that is can change its type only by a direct cast.
bool can_alter(Db& db, const Row& declared, const Column& column) {
    return !column.is_left_to_shard ||
           (declared.flag("is_generated") &&
            (declared.text("type") == column.type.name ||
             db.test(R"(SELECT from_type = to_type OR to_type = 'text'::regtype OR EXISTS (
                            SELECT FROM pg_cast WHERE (castsource, casttarget) = (from_type, to_type)
                                AND castcontext <> 'e')
                        FROM to_regtype($1) from_type, to_regtype($2) to_type)",
                     declared.text("type"), column.type.name)));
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
    const RouterType& type = column.type;
    const size_t before = found.size();
    if (name != column.name) {
        found.push_back({name, compose("has column %I, which the shards lack", name),
                         compose("ALTER TABLE %s RENAME %I TO %I", table, name, column.name),
                         true});
    }
    if (old.flag("is_generated") && !column.is_left_to_shard) {
        found.push_back({name, compose("takes no value for column %I", name),
                         compose("ALTER TABLE %s ALTER %I DROP EXPRESSION", table, column.name),
                         true});
    }
    if (old_type != type.name + type.collation) {
        // A cast to a domain would be ignored, and "incomparable" is the only domain here.
        const std::string base = type.name.ends_with(".incomparable") ? "refcursor" : type.name;
        found.push_back(
            {name,
             compose("has column %I as %s, not %s%s", name, old_type, type.name, type.collation),
             compose(column.is_left_to_shard ? "ALTER TABLE %2$s ALTER %3$I TYPE %5$s%6$s"
                                             : change_type,
                     router_schema, table, column.name, base, type.name, type.collation),
             true});
    }
    if (std::ranges::any_of(type.substitutes,
                            [&](const Substitute& one) { return !is_current(db, one); })) {
        found.push_back({name, compose("has an outdated type for column %I", name), "", false});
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
        // A column that has gone can be renamed to the new one in its place, as a router stores
        // nothing. But a view or a grant on it may not be meant for the new one.
        if (next != columns.end() &&
            (name == next->name || (is_gone && is_new(*next) && !old.flag("is_used"))) &&
            can_alter(db, old, *next)) {
            compare_column(db, table, old, *next++, found);
        } else {
            found.push_back(
                {name,
                 compose(is_gone ? "has column %I, which the shards lack"
                                 : "has column %I in another form or place than the shards",
                         name),
                 compose("ALTER TABLE %s DROP COLUMN %I", table, name), true});
        }
    }
    for (; next != columns.end(); ++next) {
        found.push_back({next->name, compose("lacks column %I", next->name),
                         compose("ALTER TABLE %s ADD %s; %s", table, definition(*next),
                                 set_default(table, *next)),
                         true});
    }
    return found;
}

}  // namespace

void create_parent(Db& db, const Parent& parent, const Columns& columns) {
    Strings definitions;
    for (const Column& column : columns) {
        definitions.push_back(definition(column));
    }
    db.query(Sql("CREATE TABLE %s (%s) PARTITION BY %s", parent.relation(), join(definitions, ", "),
                 partitioning(db, parent, columns)));
}

std::vector<Difference> differences(const Fleet& fleet, const Node& node, const Parent& parent) {
    Db& db = node.db();
    const Columns columns = parent_columns(fleet, node, parent);
    const std::string table = parent.relation();
    const Row stored = db.row(parent_query, parent.schema, parent.name);
    std::vector<Difference> found =
        compare_columns(db, table, db.query(columns_query, stored.text("oid")), columns);
    if (!stored.flag("admits_writes") || !stored.flag("admits_reads")) {
        const std::string unique = db.value("SELECT replace(gen_random_uuid()::text, '-', '')");
        found.push_back(
            {"", "would reach the original shards from a copy of its node",
             compose(admit_writes, table) +
                 (stored.flag("admits_reads") ? ""
                                              : compose(admit_reads, router_schema, unique, table)),
             false});
    }
    if (!stored.flag("notes_writes") &&
        holder_of(fleet, 0)->db().test(deferred_query, shard_schema(0), parent.shard_table)) {
        found.push_back({"",
                         "could commit on one node although a deferred constraint fails on another",
                         compose(note_writes, table), false});
    }
    return found;
}

std::string owner_of(Db& db, const Parent& parent) {
    return db.row(parent_query, parent.schema, parent.name).text("owner");
}

}  // namespace idgen::ctl
