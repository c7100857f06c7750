#include "ctl/import/marks.h"

#include <algorithm>
#include <set>

#include "ctl/db/sqlstate.h"
#include "ctl/fleet/imported.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/fleet/version.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

constexpr const char* checked_tables = R"(
    SELECT conrelid::regclass FROM pg_constraint WHERE conname = $1 AND coninhcount = 0)";

// A node that has not been updated has the mark as three words in the comment of this schema.
constexpr const char* old_schema = "idgen_import";
constexpr const char* old_mark_query = R"(
    SELECT word[1] AS token, word[2] AS source, array_to_string(word[3:], ' ') AS tables
    FROM string_to_array(obj_description(to_regnamespace($1), 'pg_namespace'), ' ') word
    WHERE cardinality(word) > 2)";

}  // namespace

std::string identify(Db& source) {
    return source.value(R"(
        SELECT concat_ws('/', system_identifier, oid,
            CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END)
        FROM pg_control_system(), pg_database WHERE datname = current_database())");
}

std::optional<Mark> find_mark(const Fleet& fleet) {
    for (const Node* node : fleet.reachable()) {
        Db& db = node->db();
        const Rows rows = needs_upgrade(db) ? db.query(old_mark_query, old_schema)
                                            : db.query("TABLE @idgen@.idgen_imports");
        if (!rows.empty()) {
            return Mark{rows[0].text("token"), rows[0].text("source"), rows[0].text("tables")};
        }
    }
    return std::nullopt;
}

Mark new_mark(const Import& import) {
    Strings names;
    for (const SourceTable& table : import.tables) {
        names.push_back(compose("%s:%s", table.relation, table.key));
    }
    std::ranges::sort(names);
    return {import.source.value("SELECT left(gen_random_uuid()::text, 8)"), identify(import.source),
            join(names, " ")};
}

void mark_nodes(const Import& import, const Mark& mark) {
    const std::string check = import_check + mark.token;
    std::set<std::string> checked;
    for (const Node& node : import.fleet.nodes()) {
        node.db().query(
            "INSERT INTO @idgen@.idgen_imports VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            mark.token, mark.source, mark.tables);
        for (const Row& row : node.db().query(R"(
                 SELECT relnamespace::regnamespace || '.' || relname AS name
                 FROM pg_constraint JOIN pg_class c ON c.oid = conrelid WHERE conname = $1)",
                                              check)) {
            checked.insert(row.text("name"));
        }
        // Commits need not wait for the disk from here on. If a crash loses some, the next run's
        // comparison finds the rows missing.
        node.db().query("SET synchronous_commit = off");
    }
    for (const auto& [shard, node] : import.map) {
        show_progress("preparing the shards", static_cast<size_t>(shard), import.map.size());
        for (const SourceTable& table : import.tables) {
            if (!checked.contains(shard_schema(shard) + "." + table.name)) {
                import.owner(shard).query(Sql(R"(
                    ALTER TABLE %s ADD CONSTRAINT %I
                        CHECK (%3$I IS NOT NULL AND @idgen@.shard_for_text(%3$I::text, %4$s) = %5$s))",
                                              table.in_shard(shard), check, table.key,
                                              import.map.size(), shard));
            }
        }
    }
}

// The rows must be on disk on every node before any node's mark is removed. A commit flushes all
// earlier ones, but only if it has written something, which is the purpose of the UPDATE.
void unmark_nodes(const Fleet& fleet) {
    for (const Node& node : fleet.nodes()) {
        if (!needs_upgrade(node.db())) {
            node.db().query(
                "SET synchronous_commit = on; UPDATE @idgen@.idgen_imports SET token = token");
        }
    }
    for (const Node& node : fleet.nodes()) {
        if (!needs_upgrade(node.db())) {
            node.db().query("DELETE FROM @idgen@.idgen_imports");
        } else if (node.db().has_schema(old_schema)) {
            node.db().query(Sql("DROP SCHEMA %I", old_schema));
        }
    }
}

void discard_rows(const Fleet& fleet, const Mark& mark) {
    const std::string check = import_check + mark.token;
    for (const Node& node : fleet.nodes()) {
        silence_triggers(node.db());
        for (const std::string& table : node.db().column(checked_tables, check)) {
            node.db().query(
                Sql("DELETE FROM %1$s; ALTER TABLE %1$s DROP CONSTRAINT %2$I", table, check));
        }
    }
}

bool silence_triggers(Db& node) {
    try {
        node.query("SET session_replication_role = replica");
        return true;
    } catch (const Error& error) {
        if (error.sqlstate != sqlstate::insufficient_privilege) {
            throw;
        }
        return false;
    }
}

}  // namespace idgen::ctl
