// status: nodes, shards, sizes and unfinished moves.
#include "ctl/check/inspection.h"
#include "ctl/commands/command.h"
#include "ctl/fleet/identity.h"
#include "ctl/util/report.h"

namespace idgen::ctl {
namespace {

bool list_shards = false;

using Sizes = std::map<int, std::string>;

// Empty if DDL keeps a table locked: the rest of the report is then wanted all the more.
Sizes shard_sizes(const Node& node) {
    Sizes sizes;
    try {
        for (const auto& [shard, bytes] : node.shard_sizes()) {
            sizes[shard] = std::to_string(bytes);
        }
    } catch (const Error& error) {
        warn(compose("%s; its sizes are unknown", error.what()));
    }
    return sizes;
}

Exit run(const Settings& settings) {
    const Fleet fleet(settings, Access::inspect);
    const std::vector<Doubt> copies = signs_of_copies(fleet);
    for (const Doubt& doubt : copies) {
        warn(compose("%s\n%s", doubt.message, doubt.advice));
    }
    Table nodes{"nodes",
                {{"node"},
                 {"up", Kind::boolean},
                 {"weight", Kind::number},
                 {"shards", Kind::number},
                 {"bytes", Kind::bytes},
                 {"conninfo"}}};
    if (settings.json) {
        nodes.fields.push_back({"version"});
    }
    Table shards{"shards", {{"shard", Kind::number}, {"node"}, {"bytes", Kind::bytes}}};
    Table moves{"moves",
                {{"shard", Kind::number},
                 {"from"},
                 {"to"},
                 {"started"},
                 {"writer"},
                 {"log_bytes", Kind::bytes}}};

    const std::vector<MoveRecord> unfinished = fleet.unfinished_moves();
    for (const Node& node : fleet.nodes()) {
        // For a node that is down, the entry's map is the best there is.
        Db& db = node.is_up() ? node.db() : fleet.entry();
        const Strings owned =
            db.column("SELECT shard FROM @idgen@.idgen_shards WHERE node = $1", node.name);
        Sizes sizes = node.is_up() ? shard_sizes(node) : Sizes();
        const bool sized = node.is_up() && (owned.empty() || !sizes.empty());
        size_t total = 0;
        for (const std::string& shard : owned) {
            const std::string& size = sizes[std::stoi(shard)];
            total += size.empty() ? 0 : std::stoull(size);
            shards.rows.push_back({shard, node.name, size});
        }
        nodes.rows.push_back({node.name, node.is_up(), node.weight, owned.size(),
                              sized ? std::to_string(total) : "", node.conninfo,
                              node.is_up() ? db.extension_version() : ""});
        if (!node.trouble.empty()) {
            warn(node.trouble);
        } else if (needs_upgrade(db)) {
            warn(compose(R"(node "%s" has idgen %s: "idgenctl upgrade" brings it to %s)", node.name,
                         db.extension_version(), own_version()));
        }
    }
    std::ranges::sort(shards.rows, {},
                      [](const std::vector<Text>& row) { return std::stoi(row.front().value); });
    for (const MoveRecord& move : unfinished) {
        const Nodes owners = fleet.owners(move.shard);
        const int64_t log = log_bytes(fleet, move);
        moves.rows.push_back({move.shard, move.source, move.target, move.started_at,
                              owners.empty() ? "" : owners.front()->name,
                              log > 0 ? std::to_string(log) : ""});
    }

    if (settings.json) {
        print_json({nodes, shards, moves});
    } else {
        print_table(nodes);
        if (list_shards) {
            say("");
            print_table(shards);
        }
        if (!unfinished.empty()) {
            say("\nUnfinished moves (with no writer, writes are paused):");
            print_table(moves);
        }
    }
    const bool well = copies.empty() && unfinished.empty() && fleet.are_all_up();
    return well ? Exit::ok : Exit::problems;
}

}  // namespace

Command status_command(Settings& settings) {
    return {
        .name = "status",
        .summary = "Show nodes, shards, sizes and unfinished moves",
        .examples = "  idgenctl status\n  idgenctl status --json | jq '.shards | max_by(.bytes)'",
        .options = {json_option(settings), {"--shards", &list_shards, "List every shard"}},
        .run = run,
        .takes_any_version = true,
    };
}

}  // namespace idgen::ctl
