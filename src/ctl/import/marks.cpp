#include "ctl/import/marks.h"

#include "ctl/db/sqlstate.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/import/barrier.h"
#include "ctl/locking/waits.h"

namespace idgen::ctl {
namespace {

// A node that has not been updated has the mark as three words in the comment of this schema.
constexpr const char* old_schema = "idgen_import";
constexpr const char* old_mark_query = R"(
    SELECT word[1] AS token, word[2] AS source, array_to_string(word[3:], ' ') AS tables
    FROM string_to_array(obj_description(to_regnamespace($1), 'pg_namespace'), ' ') word
    WHERE cardinality(word) > 2)";

// The parts of those of the shards' tables $1 that lack this import's CHECK $2, and may have rows.
// $3 is the start of the name of any import's CHECK.
constexpr const char* unmarked_query = R"(
    SELECT oid::regclass AS name, conname <> $2 AS is_imported
    FROM (%s) c LEFT JOIN LATERAL (
        SELECT conname FROM pg_constraint WHERE conrelid = root AND conname ^@ $3 OFFSET 0) k ON true
    WHERE conname <> $2 OR conname IS NULL AND pg_relation_size(oid) > 0)";

// Those of the tables $1 that lack the embargo's CHECK, or whose newest partitions have it as
// valid.
constexpr const char* unchecked_query = R"(
    SELECT DISTINCT root FROM (%s) c WHERE NOT EXISTS (
        SELECT FROM pg_constraint WHERE (conrelid, conname, convalidated) = (c.oid, $2, false)))";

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

void check_unused(const Import& import, const Mark& mark) {
    for (const Node& node : import.fleet.nodes()) {
        for (const Row& part :
             node.db().query(Sql(unmarked_query, family_query), import.copies(node),
                             import_check + mark.token, import_check)) {
            const std::string name = part.text("name");
            if (part.flag("is_imported")) {
                throw Refusal(compose("%s has been imported already", name));
            }
            if (node.db().test(Sql("SELECT true FROM ONLY %s LIMIT 1", name))) {
                throw Refusal(
                    compose("%s is not empty", name),
                    "The import would delete its rows. Move them to the source, and empty it.");
            }
        }
    }
}

void pass_embargo(const Fleet& fleet, const Mark& mark) {
    for (const Node& node : fleet.nodes()) {
        node.db().query(Sql("SET idgenctl.import = %L", mark.token));
    }
}

void mark_nodes(const Import& import, const Mark& mark) {
    show_progress("preparing the shards");
    for (const Node& node : import.fleet.nodes()) {
        node.db().query(
            "INSERT INTO @idgen@.idgen_imports VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            mark.token, mark.source, mark.tables);
        // If a crash loses some of the commits from here on, the next run finds their work missing.
        node.db().query("SET synchronous_commit = off");
        const Barrier embargo = Barrier::embargo(node.db(), mark.token);
        embargo.define(true);
        // A row that referred to a copy would be orphaned if a batch or --abort deleted that.
        const Strings tables = node.db().column(Sql(R"(
            WITH copies AS (SELECT oid FROM (%s) c)
            SELECT unnest($1) UNION SELECT conrelid FROM pg_constraint
            WHERE confrelid IN (TABLE copies) AND conrelid NOT IN (TABLE copies) AND conparentid = 0)",
                                                    family_query),
                                                import.copies(node));
        embargo.cover(tables, import.settings());
        for (const std::string& table : node.db().column(Sql(unchecked_query, family_query),
                                                         import.copies(node), embargo.trigger)) {
            embargo.add_check(table);
        }
    }
    check_unused(import, mark);  // again, now that no client can write
    const std::string check = import_check + mark.token;
    for (const auto& [shard, node] : import.map) {
        const auto checked = imported_keys(import.owner(shard), shard);
        for (const SourceTable& table : import.tables) {
            if (!checked.contains(table.name)) {
                import.owner(shard).query(Sql(R"(
                    ALTER TABLE %s ADD CONSTRAINT %I
                        CHECK (%3$I IS NOT NULL AND @idgen@.shard_for_text(%3$I::text, %4$s) = %5$s))",
                                              table.in_shard(shard), check, table.key,
                                              import.map.size(), shard));
            }
        }
    }
    for (const Node& node : import.fleet.nodes()) {
        silence_triggers(node.db());
    }
}

// A commit flushes all earlier ones, but only if it has written something, which the UPDATE does.
void secure_copies(const Fleet& fleet) {
    for (const Node& node : fleet.nodes()) {
        node.db().query(
            "SET LOCAL synchronous_commit = on; UPDATE @idgen@.idgen_imports SET token = token");
        await_standbys(node.db(), fleet.settings().lock_timeout);
    }
}

void release_nodes(const Fleet& fleet, const Mark& mark) {
    for (const Node& node : fleet.nodes()) {
        Transaction transaction(node.db());
        node.db().query("SET LOCAL synchronous_commit = on; DELETE FROM @idgen@.idgen_imports");
        Barrier::embargo(node.db(), mark.token).define(false);
        transaction.commit();
    }
}

bool has_begun_release(const Fleet& fleet, const Mark& mark) {
    return std::ranges::any_of(fleet.nodes(), [&](const Node& node) {
        const Barrier embargo = Barrier::embargo(node.db(), mark.token);
        return embargo.exists() && !embargo.is_closed();
    });
}

// A table loses its CHECK before its embargo, so no later run can delete a client's row.
void discard_copies(const Fleet& fleet, const Mark& mark) {
    const std::string check = import_check + mark.token;
    pass_embargo(fleet, mark);
    for (const Node& node : fleet.nodes()) {
        silence_triggers(node.db());
        for (const std::string& table :
             node.db().column("SELECT conrelid::regclass FROM pg_constraint WHERE conname = $1 AND "
                              "coninhcount = 0",
                              check)) {
            node.db().query(
                Sql("DELETE FROM %1$s; ALTER TABLE %1$s DROP CONSTRAINT %2$I", table, check));
        }
        Barrier::embargo(node.db(), mark.token).remove(fleet.settings());
    }
    for (const Node& node : fleet.nodes()) {
        node.db().query(needs_upgrade(node.db()) ? Sql("DROP SCHEMA IF EXISTS %I", old_schema)
                                                 : Sql("DELETE FROM @idgen@.idgen_imports"));
    }
}

bool silence_triggers(Db& node) {
    return !node.objection("SET session_replication_role = replica");
}

}  // namespace idgen::ctl
