// status: nodes, shards, sizes and unfinished moves.
#include <algorithm>

#include "cluster.h"
#include "commands.h"
#include "console.h"
#include "report.h"

namespace idgen::ctl {
namespace {

using Sizes = std::map<int, std::string>;

// Empty if DDL keeps a table locked: the rest of the report is then wanted all the more.
Sizes shard_sizes(const Node& node) {
    Sizes sizes;
    try {
        for (const Row& row : node.db().query(R"(
                 SELECT substr(nspname, 7), coalesce(sum(pg_total_relation_size(c.oid)), 0)
                 FROM pg_namespace n
                     LEFT JOIN pg_class c ON relnamespace = n.oid AND relkind IN ('r', 'm')
                 WHERE nspname ~ %L GROUP BY nspname)",
                                              shard_schema_pattern)) {
            sizes[std::stoi(row[0])] = row[1];
        }
    } catch (const Error& error) {
        warn(format("%s; its sizes are unknown", error.what()));
    }
    return sizes;
}

std::string writes_go_to(const Cluster& cluster, const MoveRecord& move) {
    const Nodes owners = cluster.owners(move.shard);
    return owners.empty() ? "" : owners.front()->name;
}

}  // namespace

Exit run_status(const Options& options) {
    Cluster cluster(options, Access::read);
    Table nodes{"nodes",
                {{"node"},
                 {"up", Kind::boolean},
                 {"weight", Kind::number},
                 {"shards", Kind::number},
                 {"bytes", Kind::bytes},
                 {"conninfo"}}};
    Table shards{"shards", {{"shard", Kind::number}, {"node"}, {"bytes", Kind::bytes}}};
    Table moves{"moves", {{"shard", Kind::number}, {"from"}, {"to"}, {"started"}, {"writer"}}};

    const std::vector<MoveRecord> unfinished = cluster.unfinished_moves();
    for (const Node& node : cluster.nodes()) {
        // For a node that is down, the entry's map is the best there is.
        Db& db = node.is_up() ? node.db() : cluster.entry();
        const Strings owned =
            db.column("SELECT shard FROM @idgen@.idgen_shards WHERE node = %L", node.name);
        Sizes sizes = node.is_up() ? shard_sizes(node) : Sizes();
        const bool sized = node.is_up() && (owned.empty() || !sizes.empty());
        size_t total = 0;
        for (const std::string& shard : owned) {
            const std::string& size = sizes[std::stoi(shard)];
            total += size.empty() ? 0 : std::stoull(size);
            shards.rows.push_back({shard, node.name, size});
        }
        nodes.rows.push_back({node.name, node.is_up() ? "t" : "f", node.weight,
                              std::to_string(owned.size()), sized ? std::to_string(total) : "",
                              node.conninfo});
        if (!node.trouble.empty()) {
            warn(node.trouble);
        }
    }
    std::ranges::sort(shards.rows, {}, [](const Row& row) { return std::stoi(row[0]); });
    for (const MoveRecord& move : unfinished) {
        moves.rows.push_back({std::to_string(move.shard), move.source, move.target, move.started_at,
                              writes_go_to(cluster, move)});
    }

    if (options.json) {
        print_json({nodes, shards, moves});
    } else {
        print_table(nodes);
        if (options.list_shards) {
            say("");
            print_table(shards);
        }
        if (!unfinished.empty()) {
            say("\nUnfinished moves (with no writer, writes are paused):");
            print_table(moves);
        }
    }
    const bool well = unfinished.empty() && cluster.reachable().size() == cluster.nodes().size();
    return well ? Exit::ok : Exit::problems;
}

}  // namespace idgen::ctl
