#include "ctl/router/guards.h"

#include "ctl/locking/locks.h"

namespace idgen::ctl {
namespace {

// The pieces are a pattern for the shards' schemas, the table's name, and the arguments that
// guard_keys() should have. The catalogs' statistics are far off after init, when a join to
// pg_namespace can take quadratic time, so each table is looked up on its own.
//
// A foreign key's action updates the table that declares the key, and fires none of its parent's
// statement triggers. So a child with such a key is "open" until it has a guard of its own.
constexpr const char* tables_query = R"(
    SELECT substr(relnamespace::regnamespace::text, 7)::int AS shard, c.oid::regclass AS name,
        relkind = 'p' OR children > 0 AS has_children, foreign_children > 0 AS has_foreign_children,
        other_guards = 2 AND CASE foreign_children
            WHEN 0 THEN key_guards = 2 AND right_key_guards = 2 AND open_children IS NULL
            ELSE key_guards = 0 END AS is_guarded,
        open_children,
        has_schema_privilege(relnamespace, 'USAGE') AND (
            SELECT bool_and(has_table_privilege(member, 'TRIGGER'))
            FROM unnest(open_children || c.oid::regclass) member) AS may_guard
    FROM pg_class c,
        (SELECT string_agg(convert_to(word, getdatabaseencoding()) || decode('00', 'hex'), '')
         FROM unnest(ARRAY[%3$s]::text[]) word) wanted (arguments),
        LATERAL (
            WITH RECURSIVE child (id) AS (
                SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid
                UNION SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = id))
                FROM child)
            SELECT count(*) AS children,
                count((SELECT 1 FROM pg_foreign_table WHERE ftrelid = id)) AS foreign_children,
                array_agg(id::regclass) FILTER (WHERE (
                    SELECT bool_or(confupdtype IN ('c', 'd') OR confdeltype = 'd')
                    FROM pg_constraint WHERE conrelid = id AND conparentid = 0
                ) AND arguments IS DISTINCT FROM (
                    SELECT tgargs FROM pg_trigger
                    WHERE tgrelid = id AND tgname = 'idgen_guard_keys' AND tgenabled IN ('O', 'A')
                )) AS open_children
            FROM child) family,
        LATERAL (
            SELECT count(*) FILTER (WHERE tgname IN ('idgen_guard_ctid', 'idgen_guard_truncate'))
                    AS other_guards,
                count(*) FILTER (WHERE for_keys) AS key_guards,
                count(*) FILTER (WHERE for_keys AND tgargs = arguments) AS right_key_guards
            FROM pg_trigger,
                LATERAL (SELECT tgname IN ('idgen_guard_keys', 'idgen_guard_inserts')) k (for_keys)
            WHERE tgrelid = c.oid AND tgenabled IN ('O', 'A')) guards
    WHERE relname = %2$L AND relkind IN ('r', 'p') AND relnamespace::regnamespace::text ~ %1$L
    ORDER BY shard)";

// The server parses a WHEN clause for every statement, so these are only a cheap first test.
constexpr const char* statement_guards = R"(
    CREATE OR REPLACE TRIGGER idgen_guard_ctid BEFORE UPDATE OR DELETE ON %1$s FOR EACH STATEMENT
        WHEN (current_query() LIKE '%%ctid = $1%%')
        EXECUTE FUNCTION idgen_private.guard_ctid();
    CREATE OR REPLACE TRIGGER idgen_guard_truncate BEFORE TRUNCATE ON %1$s FOR EACH STATEMENT
        WHEN (current_setting('search_path') = 'pg_catalog')
        EXECUTE FUNCTION idgen_private.guard_truncate())";

// Only postgres_fdw's sessions have this search_path. An application that connects to the shards
// directly places rows by its own rule.
constexpr const char* keys_guard = R"(
    CREATE OR REPLACE TRIGGER idgen_guard_keys AFTER UPDATE ON %s
        REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT
        WHEN (current_setting('search_path') = 'pg_catalog')
        EXECUTE FUNCTION idgen_private.guard_keys(%s))";

// A trigger with transition tables can have only one event.
constexpr const char* inserts_guard = R"(
    CREATE OR REPLACE TRIGGER idgen_guard_inserts AFTER INSERT ON %s
        REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT
        WHEN (current_setting('search_path') = 'pg_catalog')
        EXECUTE FUNCTION idgen_private.guard_keys(%s))";

std::string guard_arguments(const std::set<Route>& routes) {
    Strings literals;
    for (const Route& route : routes) {
        literals.push_back(compose("%L, %L, %L", route.column, route.rule, route.shards));
    }
    return join(literals, ", ");
}

void guard(Db& db, const RoutedTable& table, const std::string& arguments) {
    db.query(Sql(statement_guards, table.name));
    if (table.has_foreign_children) {
        // With a transition table, every write to a foreign child would fail. Only an earlier
        // release can have made a router for such a table, and check reports it.
        db.query(Sql("DROP TRIGGER IF EXISTS idgen_guard_keys ON %s", table.name));
        db.query(Sql("DROP TRIGGER IF EXISTS idgen_guard_inserts ON %s", table.name));
        return;
    }
    db.query(Sql(keys_guard, table.name, arguments));
    db.query(Sql(inserts_guard, table.name, arguments));
    for (const std::string& child :
         db.column("SELECT unnest(nullif($1, '')::text[])", table.open_children)) {
        db.query(Sql(keys_guard, child, arguments));
    }
}

}  // namespace

std::vector<RoutedTable> routed_tables(Db& db, const std::string& table,
                                       const std::set<Route>& routes) {
    std::vector<RoutedTable> found;
    for (const Row& row :
         db.query(Sql(tables_query, shard_schema_pattern, table, guard_arguments(routes)))) {
        found.push_back({row.integer("shard"), row.text("name"), row.flag("has_children"),
                         row.flag("has_foreign_children"), row.flag("is_guarded"),
                         row.flag("may_guard"), row.text("open_children")});
    }
    return found;
}

std::string unguardable_table(const std::string& table, const std::set<Route>& routes) {
    return compose("(SELECT min(name::text) FROM (%s) t WHERE NOT is_guarded AND NOT may_guard)",
                   compose(tables_query, shard_schema_pattern, table, guard_arguments(routes)));
}

size_t guard_tables(const Fleet& fleet, const Routes& routed, bool dry_run) {
    size_t changed = 0;
    for (const auto& [name, routes] : routed) {
        for (const Node& node : fleet.nodes()) {
            for (const RoutedTable& table : routed_tables(node.db(), name, routes)) {
                if (table.is_guarded) {
                    continue;
                }
                if (!table.may_guard) {
                    throw Refusal(compose(R"(this user may not guard %s on node "%s")", table.name,
                                          node.name),
                                  "Run this command as the table's owner.");
                }
                changed++;
                if (!dry_run) {
                    show_progress("guarding " + table.name);
                    with_locks(node.db(), LockSet(Strings{table.name}, Excludes::writers),
                               {.total = fleet.settings().lock_timeout}, [&, &routes = routes] {
                                   guard(node.db(), table, guard_arguments(routes));
                               });
                    has_made_changes = true;
                }
            }
        }
    }
    return changed;
}

std::string misplaced_rows(Db& db, const RoutedTable& table, const Route& route) {
    const Row found =
        db.row(Sql(R"(SELECT count(*) AS rows, left(min(%I::text COLLATE "C"), 200) AS example
               FROM %s WHERE %s <> $1)",
                   route.column, table.name, home_shard(db, route)),
               table.shard);
    const auto rows = static_cast<size_t>(found.bigint("rows"));
    return rows == 0 ? ""
                     : compose("%s whose %I belongs in another shard, such as %L",
                               counted(rows, "row"), route.column, found.text("example"));
}

}  // namespace idgen::ctl
