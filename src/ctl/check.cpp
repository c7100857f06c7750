// check: whether the nodes agree with each other.
#include "check.h"

#include <algorithm>

#include "commands.h"
#include "console.h"
#include "report.h"
#include "routes.h"

namespace idgen::ctl {
namespace {

// Returns the owner of each shard that has exactly one and is not moving.
ShardMap check_owners(const Cluster& cluster, const std::set<int>& moving, Findings& findings) {
    const bool all_up = cluster.reachable().size() == cluster.nodes().size();
    ShardMap settled;
    std::map<std::string, std::vector<int>> disputed;
    std::vector<int> unowned;
    for (const auto& [shard, owners] : cluster.owners()) {
        if (owners.size() > 1) {
            disputed[quoted_names(owners)].push_back(shard);
        } else if (moving.contains(shard)) {
            continue;
        } else if (owners.size() == 1) {
            settled[shard] = owners.front()->name;
        } else if (all_up) {
            unowned.push_back(shard);
        }
    }
    for (const auto& [names, shards] : disputed) {
        findings.push_back({"two-owners", "",
                            format("nodes %s each own %s", names, shard_list(shards)),
                            "Ids can repeat. Decide which node has the right rows, and run "
                            "idgen_assign_shard(SHARD, 'THAT NODE') on the other at once."});
    }
    if (!unowned.empty()) {
        findings.push_back({"no-owner", "", format("no node owns %s", shard_list(unowned)),
                            "Run idgen_assign_shard(SHARD, 'NODE') on the node that has the "
                            "schema, naming that node. If init was cut short, run it again."});
    }
    return settled;
}

void check_map(const Cluster& cluster, const Node& node, const ShardMap& settled,
               Findings& findings) {
    const auto report = [&](const char* kind, const char* what, const std::set<int>& wrong) {
        if (!wrong.empty()) {
            const int first = *wrong.begin();
            findings.push_back(
                {kind, node.name,
                 format("%s on node \"%s\" has the wrong owner for %s", what, node.name,
                        shard_list({wrong.begin(), wrong.end()})),
                 format(R"(Move each to the node that it is on, as in "idgenctl move %s %Q". That )"
                        "copies nothing, and tells all nodes.",
                        first, settled.at(first))});
        }
    };
    ShardMap map = node.shard_map();
    std::set<int> wrong;
    for (const auto& [shard, owner] : settled) {
        if (map[shard] != owner) {
            wrong.insert(shard);
        }
    }
    report("maps-differ", "the map", wrong);

    wrong.clear();
    std::map<std::string, size_t> reached;
    for (const Route& route : routes(node.db())) {
        reached[route.parent]++;
        const Node* owner =
            settled.contains(route.shard) ? cluster.find(settled.at(route.shard)) : nullptr;
        if (owner != nullptr && route.server != server_name(*owner)) {
            wrong.insert(route.shard);
        }
    }
    report("stale-router", "a router", wrong);
    for (const auto& [table, count] : reached) {
        if (count < map.size()) {
            findings.push_back({"stale-router", node.name,
                                format("the router %s on node \"%s\" reaches %s of %s shards",
                                       table, node.name, count, map.size()),
                                "Run \"idgenctl router\" for it again, with -d naming that node."});
        }
    }
}

void check_node_list(const Cluster& cluster, const Node& node, Findings& findings) {
    std::map<std::string, Row> listed;
    for (const Row& row :
         node.db().query("SELECT name, conninfo, weight FROM @idgen@.idgen_nodes")) {
        listed[row[0]] = row;
    }
    const auto report = [&](const Row& right, const Node& from) {
        findings.push_back({"maps-differ", node.name,
                            format("the maps of %s differ about node \"%s\"",
                                   quoted_names({&cluster.entry_node(), &node}), right[0]),
                            format(R"(Run "idgenctl -d %Q add-node %Q %Q --weight %s".)",
                                   from.conninfo, right[0], right[1], right[2])});
    };
    for (const Node& known : cluster.nodes()) {
        const Row expected = {known.name, known.conninfo, known.weight};
        if (listed[known.name] != expected) {
            report(expected, cluster.entry_node());
        }
        listed.erase(known.name);
    }
    for (const auto& [name, unknown] : listed) {
        report(unknown, node);
    }
}

void check_server(const Node& node, Findings& findings) {
    for (const Row& row : node.db().query(R"(
             SELECT tgrelid::regclass, tgname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid
             WHERE tgfoid = 'idgen_private.invalidate'::regproc AND tgenabled <> 'A'
             ORDER BY relname)")) {
        findings.push_back(
            {"map-trigger", node.name,
             format("sessions on node \"%s\" can miss a change to %s", node.name, row[0]),
             format("As a superuser there, run ALTER TABLE %s ENABLE ALWAYS TRIGGER %s.", row[0],
                    row[1])});
    }
    for (const Row& row : node.db().query(R"(
             SELECT tables, sessions * per_session, tables * 5 / 4 / sessions + 1
             FROM (SELECT count(*), current_setting('max_locks_per_transaction')::int,
                       current_setting('max_connections')::int
                           + current_setting('max_prepared_transactions')::int
                   FROM pg_class WHERE relkind IN ('r', 'p') AND oid >= 16384
                  ) s (tables, per_session, sessions)
             WHERE tables > sessions * per_session)")) {
        findings.push_back(
            {"dump-locks", node.name,
             format("pg_dump of node \"%s\" must lock %s tables, and is sure of only %s locks",
                    node.name, row[0], row[1]),
             format("Set max_locks_per_transaction to %s or more, and restart.", row[2]), true});
    }
}

// Reports only the skew that the round trips cannot explain.
void check_clocks(const Cluster& cluster, const Options& options, Findings& findings) {
    struct Offset {
        double least;
        double most;
        const Node* node;
    };
    const Stopwatch watch;
    std::vector<Offset> offsets;
    for (const Node* node : cluster.reachable()) {
        const double before = watch.elapsed();
        const double time =
            std::stod(node->db().value("SELECT extract(epoch FROM clock_timestamp())"));
        offsets.push_back({time - watch.elapsed(), time - before, node});
    }
    if (offsets.empty()) {
        return;
    }
    const Offset fast = std::ranges::max(offsets, {}, &Offset::least);
    const Offset slow = std::ranges::min(offsets, {}, &Offset::most);
    if (fast.least - slow.most > options.max_skew) {
        findings.push_back({"clock-skew", fast.node->name,
                            format(R"(the clock of node "%s" is %s ahead of "%s")", fast.node->name,
                                   seconds(fast.least - slow.most), slow.node->name),
                            "Synchronize the clocks with NTP. Ids stay unique, but those of "
                            "different nodes sort by time only this closely."});
    }
}

Findings inspect(const Cluster& cluster, const Options& options) {
    Findings findings;
    for (const Node& node : cluster.nodes()) {
        if (!node.is_up()) {
            findings.push_back({"unreachable", node.name, node.trouble,
                                "Start the node, or give its new address with \"idgenctl "
                                "add-node\". Its shards were not checked."});
        }
    }
    std::set<int> moving;
    for (const MoveRecord& move : cluster.unfinished_moves()) {
        moving.insert(move.shard);
        findings.push_back({"unfinished-move", move.source, move.description(), move.advice()});
    }
    const ShardMap settled = check_owners(cluster, moving, findings);
    check_clocks(cluster, options, findings);
    check_migrations(cluster, findings);
    for (const Node* node : cluster.reachable()) {
        check_node_list(cluster, *node, findings);
        check_map(cluster, *node, settled, findings);
        check_server(*node, findings);
        check_shards(*node, moving, options, findings);
    }
    return findings;
}

}  // namespace

Exit run_check(const Options& options) {
    const Cluster cluster(options, Access::read);
    Table table{"findings", {{"severity"}, {"kind"}, {"node"}, {"message"}, {"advice"}}};
    size_t problems = 0;
    for (const Finding& finding : inspect(cluster, options)) {
        problems += finding.is_warning ? 0 : 1;
        table.rows.push_back({finding.is_warning ? "warning" : "problem", finding.kind,
                              finding.node, finding.message, finding.advice});
    }

    if (options.json) {
        print_json({table});
    } else {
        for (const Row& row : table.rows) {
            say(format("%s: %s\n  %s", row[0], row[3], row[4]));
        }
        say(format("checked %s: %s, %s", counted(cluster.reachable().size(), "node"),
                   counted(problems, "problem"), counted(table.rows.size() - problems, "warning")));
    }
    return problems == 0 ? Exit::ok : Exit::problems;
}

}  // namespace idgen::ctl
