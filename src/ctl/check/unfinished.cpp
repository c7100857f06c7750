// Whether a move or an import is unfinished, or has left something behind.
#include "ctl/check/unfinished.h"

#include "ctl/check/inspection.h"
#include "ctl/copy/change_log.h"
#include "ctl/fleet/node.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/import/marks.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

int64_t log_bytes(const Fleet& fleet, const MoveRecord& move) {
    const Node* source = fleet.find(move.source);
    return source != nullptr && source->is_up()
               ? ChangeLog(source->db(), shard_work_schema(move.shard)).bytes()
               : 0;
}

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

}  // namespace idgen::ctl
