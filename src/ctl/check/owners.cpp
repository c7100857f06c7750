// Whether the nodes are up and are one fleet, with one owner for each shard, which all maps name.
#include "ctl/check/inspection.h"
#include "ctl/fleet/identity.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

// The node's connection string, with the host, port and database of the router's foreign server for
// that node. It is "" if those are the same as idgenctl's own connection has.
std::string routers_address(Db& router, const Node& node) {
    Keywords keywords = parse_conninfo(node.conninfo);
    keywords.merge(node.db().address());
    const Keywords reached = keywords;
    for (const auto& [keyword, value] : server_options(router, node)) {
        if (std::set<std::string>{"host", "hostaddr", "port", "dbname"}.contains(keyword)) {
            keywords[keyword] = value;
        }
    }
    return keywords == reached ? "" : to_conninfo(keywords);
}

void check_foreign_servers(Inspection& inspection, const Node& router) {
    if (!is_router(router.db())) {
        return;
    }
    for (const Node* node : inspection.fleet.reachable()) {
        const NodeEntry address{node->name, routers_address(router.db(), *node), ""};
        if (!address.conninfo.empty() &&
            probe_address(address, node->db(), inspection.fleet.settings()) == Answer::namesake) {
            inspection.report(
                {"copy", router.name,
                 compose(
                     R"(the router on node "%s" writes to another database named "%s", at "%s")",
                     router.name, node->name, address.conninfo),
                 compose(R"(Run "idgenctl add-node %Q %Q".)", node->name, node->conninfo)});
        }
    }
}

void check_node_list(Inspection& inspection, const Node& node) {
    std::map<std::string, NodeEntry> listed;
    for (const NodeEntry& entry : listed_nodes(node.db())) {
        listed[entry.name] = entry;
    }
    const auto report = [&](const NodeEntry& right, const Node& from) {
        inspection.report(
            {"maps-differ", node.name,
             compose("the maps of %s differ about node \"%s\"",
                     quoted_names({&inspection.fleet.entry_node(), &node}), right.name),
             compose(R"(Run "idgenctl -d %Q add-node %Q %Q --weight %s".)", from.conninfo,
                     right.name, right.conninfo, right.weight)});
    };
    for (const NodeEntry& known : inspection.fleet.nodes()) {
        if (listed[known.name] != known) {
            report(known, inspection.fleet.entry_node());
        }
        listed.erase(known.name);
    }
    for (const auto& [name, unknown] : listed) {
        report(unknown, node);
    }
}

void check_owners(Inspection& inspection) {
    const bool all_up = inspection.fleet.are_all_up();
    std::map<std::string, std::vector<int>> disputed;
    std::vector<int> unowned;
    for (const auto& [shard, owners] : inspection.fleet.owners()) {
        if (owners.size() > 1) {
            disputed[quoted_names(owners)].push_back(shard);
        } else if (inspection.moving.contains(shard)) {
            continue;
        } else if (owners.size() == 1) {
            inspection.settled[shard] = owners.front()->name;
        } else if (all_up) {
            unowned.push_back(shard);
        }
    }
    for (const auto& [names, shards] : disputed) {
        inspection.report({"two-owners", "",
                           compose("nodes %s each own %s", names, shard_list(shards)),
                           R"(Ids can repeat. Run "idgenctl add-node" at once for the node that )"
                           "has failed over or was restored."});
    }
    if (!unowned.empty()) {
        inspection.report({"no-owner", "", compose("no node owns %s", shard_list(unowned)),
                           "Run idgen_assign_shard(SHARD, 'NODE') on the node that has the "
                           "schema, naming that node. If init was cut short, run it again."});
    }
}

void check_shard_map(Inspection& inspection, const Node& node) {
    ShardMap map = node.shard_map();
    std::set<int> wrong;
    for (const auto& [shard, owner] : inspection.settled) {
        if (map[shard] != owner) {
            wrong.insert(shard);
        }
    }
    inspection.report_wrong_owners(node, "maps-differ", "the map", wrong);
}

}  // namespace

void check_maps(Inspection& inspection) {
    for (const Doubt& doubt : signs_of_copies(inspection.fleet)) {
        inspection.report({"copy", doubt.node, doubt.message, doubt.advice});
    }
    for (const Node& node : inspection.fleet.nodes()) {
        if (!node.is_up()) {
            inspection.report(
                {"unreachable", node.name, node.trouble,
                 "Start the node, or give its new address with \"idgenctl add-node\". "
                 "Its shards were not checked."});
        }
    }
    check_owners(inspection);
    for (const Node* node : inspection.fleet.reachable()) {
        check_node_list(inspection, *node);
        check_shard_map(inspection, *node);
        check_foreign_servers(inspection, *node);
    }
}

}  // namespace idgen::ctl
