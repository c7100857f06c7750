// Whether a move, a migration or an import is unfinished, or has left something behind.
#include "ctl/check/inspection.h"
#include "ctl/copy/change_log.h"
#include "ctl/import/marks.h"
#include "ctl/script/migration.h"

namespace idgen::ctl {
namespace {

void check_moves(Inspection& inspection) {
    for (const MoveRecord& move : inspection.fleet.unfinished_moves()) {
        inspection.moving.insert(move.shard);
        const Nodes owners = inspection.fleet.owners(move.shard);
        const int64_t log = log_bytes(inspection.fleet, move);
        std::string state;
        std::string advice = move.advice();
        if (owners.empty()) {
            state = ", and no node that is up takes its writes";
        } else if (owners.front()->name == move.target) {
            state = ", though the target takes its writes";
            advice = compose(R"(Finish it with "idgenctl move %s %Q".)", move.shard, move.target);
        } else if (log > 0) {
            state = compose(", and its log of %s grows with each write", pretty_bytes(log));
        }
        inspection.report({"unfinished-move", move.source, move.description() + state, advice});
    }
}

void check_leftovers(Inspection& inspection, const Node& node) {
    for (const Row& row : node.db().query(R"(
             SELECT nspname, part[1] AS shard, part[2] AS kind
             FROM pg_namespace, regexp_match(nspname, '^shard_([0-9]{4,5})_(partial|retired)$') part
             WHERE part IS NOT NULL ORDER BY 1)")) {
        const int shard = row.integer("shard");
        const std::string schema = row.text("nspname");
        const std::string kind = row.text("kind");
        const std::string has = compose("node \"%s\" has the schema %s", node.name, schema);
        if (inspection.moving.contains(shard)) {
            continue;
        }
        if (kind == "partial") {
            inspection.report(
                {"partial-copy", node.name, has + ", from the rehearsal of a move",
                 compose(R"(If that was cut short, "idgenctl move --dry-run %s %Q" drops it.)",
                         shard, node.name),
                 true});
        } else {
            inspection.report(
                {"kept-copy", node.name, has + ", which a move kept",
                 compose("When you no longer want it, run DROP SCHEMA %s CASCADE there.", schema),
                 true});
        }
    }
}

void check_imports(Inspection& inspection) {
    if (const std::optional<Mark> mark = find_mark(inspection.fleet)) {
        inspection.report(
            {"unfinished-import", "",
             compose("the import of %s is unfinished, and its log in the source grows between runs",
                     mark->tables),
             R"(Run "idgenctl import" with --finish or --abort.)"});
    }
}

void check_migrations(Inspection& inspection) {
    std::set<int> shards;
    std::map<std::string, std::set<int>> applied;
    for (const Node* node : inspection.fleet.reachable()) {
        for (const Row& row : node->db().query(R"(
                 SELECT shard, name
                 FROM @idgen@.idgen_shards LEFT JOIN @idgen@.idgen_migrations USING (shard)
                 WHERE node = $1)",
                                               node->name)) {
            shards.insert(row.integer("shard"));
            if (!row.is_null("name")) {
                applied[row.text("name")].insert(row.integer("shard"));
            }
        }
    }
    for (const auto& [file, done] : applied) {
        std::vector<int> behind(shards.begin(), shards.end());
        std::erase_if(behind, [&done = done](int shard) { return done.contains(shard); });
        if (!behind.empty()) {
            inspection.report({"unfinished-migration", "",
                               compose("\"%s\" was not applied to %s", file, shard_list(behind)),
                               "Run init or migrate with that file again."});
        }
    }
}

void check_node_files(Inspection& inspection) {
    std::map<std::string, std::set<const Node*>> applied;
    for (const Node* node : inspection.fleet.reachable()) {
        for (const std::string& file : node->db().column(
                 "SELECT name FROM @idgen@.idgen_migrations WHERE shard = $1", whole_node)) {
            applied[file].insert(node);
        }
    }
    for (const auto& [file, done] : applied) {
        for (const Node* node : inspection.fleet.reachable()) {
            if (!done.contains(node)) {
                inspection.report(
                    {"unfinished-migration", node->name,
                     compose(R"("%s" was not applied to node "%s")", file, node->name),
                     "Run migrate --per-node with that file again."});
            }
        }
    }
}

}  // namespace

int64_t log_bytes(const Fleet& fleet, const MoveRecord& move) {
    const Node* source = fleet.find(move.source);
    return source != nullptr && source->is_up()
               ? ChangeLog(source->db(), shard_work_schema(move.shard)).bytes()
               : 0;
}

void check_unfinished(Inspection& inspection) {
    check_moves(inspection);
    check_migrations(inspection);
    check_node_files(inspection);
    check_imports(inspection);
    for (const Node* node : inspection.fleet.reachable()) {
        check_leftovers(inspection, *node);
    }
}

}  // namespace idgen::ctl
