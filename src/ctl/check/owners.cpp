#include "ctl/check/owners.h"

#include <map>
#include <vector>

#include "ctl/fleet/shard_names.h"
#include "ctl/util/text.h"

namespace idgen::ctl {

void check_owners(Inspection& inspection) {
    const bool all_up = inspection.fleet.reachable().size() == inspection.fleet.nodes().size();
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
    report_wrong_owners(inspection, node, "maps-differ", "the map", wrong);
}

void report_wrong_owners(Inspection& inspection, const Node& node, const char* kind,
                         const char* what, const std::set<int>& wrong) {
    if (!wrong.empty()) {
        const int first = *wrong.begin();
        inspection.report(
            {kind, node.name,
             compose("%s on node \"%s\" has the wrong owner for %s", what, node.name,
                     shard_list({wrong.begin(), wrong.end()})),
             compose(R"(Move each to the node that it is on, as in "idgenctl move %s %Q". That )"
                     "copies nothing, and tells all nodes.",
                     first, inspection.settled.at(first))});
    }
}

}  // namespace idgen::ctl
