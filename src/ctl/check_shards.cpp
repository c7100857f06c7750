// check: whether each shard holds what it should.
#include "check.h"
#include "console.h"
#include "defaults.h"

namespace idgen::ctl {
namespace {

void check_schemas(const Node& node, const std::set<int>& owned, const std::set<int>& moving,
                   Findings& findings) {
    const std::set<int> schemas = node.shard_schemas();
    std::vector<int> missing;
    std::vector<int> stray;
    for (const int shard : owned) {
        if (!schemas.contains(shard)) {
            missing.push_back(shard);
        }
    }
    for (const int shard : schemas) {
        if (!owned.contains(shard) && !moving.contains(shard)) {
            stray.push_back(shard);
        }
    }
    if (!missing.empty()) {
        findings.push_back(
            {"missing-schema", node.name,
             format("node \"%s\" owns %s, but has no schema", node.name, shard_list(missing)),
             "If init was cut short, run it again. Otherwise restore the schema from a backup, "
             "or give the shard back to the node that has it."});
    }
    if (!stray.empty()) {
        findings.push_back(
            {"stray-schema", node.name,
             format("node \"%s\" has a schema for %s, but is not the owner", node.name,
                    shard_list(stray)),
             "Make sure that the owner has all its rows, then drop the schema here."});
    }
}

// One statement a table, so that locks do not pile up.
void check_rows(const Node& node, const IdColumn& id, Findings& findings) {
    const Row found = node.db()
                          .query(R"(
        SELECT count(*) FILTER (WHERE foreign_id), min(id) FILTER (WHERE foreign_id),
            @idgen@.id_time(max(id) FILTER (WHERE NOT foreign_id), %3$L::@idgen@.id_layout)
        FROM (SELECT %2$I, CASE WHEN %2$I < 0 THEN true
                           ELSE @idgen@.id_shard(%2$I, %3$L::@idgen@.id_layout) <> %4$s END
              FROM %1$s) t (id, foreign_id))",
                                 id.table, id.column, id.layout, id.shard)
                          .at(0);
    const std::string where = format("%s.%I on node \"%s\"", id.table, id.column, node.name);
    if (found[0] != "0") {
        findings.push_back({"foreign-rows", node.name,
                            format("%s has %s not of shard %s, such as %s", where,
                                   counted(std::stoull(found[0]), "id"), id.shard, found[1]),
                            "A lookup by id will not find them. Move each row to the shard of its "
                            "id, or give it a new id."});
    }
    // The horizon is read after the rows, which it must cover.
    if (!found[2].empty() && node.db().test("SELECT %L > @idgen@.idgen_horizon()", found[2])) {
        findings.push_back(
            {"above-horizon", node.name,
             format("%s has an id of %s, above the node's horizon", where, found[2]),
             format("It could be issued again. Run idgen_advance_to(%L) on that node.", found[2])});
    }
}

}  // namespace

void check_shards(const Node& node, const std::set<int>& moving, const Options& options,
                  Findings& findings) {
    std::set<int> owned;
    for (const auto& [shard, owner] : node.shard_map()) {
        if (owner == node.name && !moving.contains(shard)) {
            owned.insert(shard);
        }
    }
    check_schemas(node, owned, moving, findings);

    const std::vector<IdColumn> columns = id_columns(node.db());
    size_t done = 0;
    for (const IdColumn& id : columns) {
        show_progress(format("checking tables on \"%s\"", node.name), done++, columns.size());
        if (!owned.contains(id.shard)) {
            continue;
        }
        if (id.named_shard != id.shard) {
            findings.push_back(
                {"wrong-default", node.name,
                 format("the DEFAULT of %s.%I on node \"%s\" names shard %s", id.table, id.column,
                        node.name, id.named_shard),
                 format("Make it name shard %s, with ALTER TABLE %s ALTER COLUMN %I SET DEFAULT.",
                        id.shard, id.table, id.column)});
        }
        try {
            if (id.holds_ids && !id.is_partition && !options.skip_rows) {
                check_rows(node, id, findings);
            }
        } catch (const Error& error) {
            if (!node.is_up()) {
                throw;
            }
            findings.push_back({"unreadable", node.name, format("%s: %s", id.table, error.what()),
                                "Check again as a user who can read all its rows, when no DDL is "
                                "running."});
        }
    }
}

void check_migrations(const Cluster& cluster, Findings& findings) {
    std::set<int> shards;
    std::map<std::string, std::set<int>> applied;
    for (const Node* node : cluster.reachable()) {
        for (const Row& row : node->db().query(R"(
                 SELECT shard, name
                 FROM @idgen@.idgen_shards LEFT JOIN @idgen@.idgen_migrations USING (shard)
                 WHERE node = %L)",
                                               node->name)) {
            shards.insert(std::stoi(row[0]));
            applied[row[1]].insert(std::stoi(row[0]));
        }
    }
    applied.erase("");
    for (const auto& [file, done] : applied) {
        std::vector<int> behind(shards.begin(), shards.end());
        std::erase_if(behind, [&done = done](int shard) { return done.contains(shard); });
        if (!behind.empty()) {
            findings.push_back({"unfinished-migration", "",
                                format("\"%s\" was not applied to %s", file, shard_list(behind)),
                                "Run init or migrate with that file again."});
        }
    }
}

}  // namespace idgen::ctl
