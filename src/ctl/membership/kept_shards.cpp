#include "ctl/membership/kept_shards.h"

#include <algorithm>

#include "ctl/fleet/shard_uses.h"
#include "ctl/util/obstacles.h"

namespace idgen::ctl {

bool has_made_shards(const Fleet& fleet) {
    return std::ranges::any_of(fleet.nodes(), [](const Node& node) {
        return node.is_up() &&
               node.db().test("SELECT true FROM @idgen@.idgen_migrations WHERE shard >= 0 LIMIT 1");
    });
}

std::set<int> shards_to_keep(const Fleet& fleet, const Node& node) {
    const std::vector<ShardUse> uses = shard_uses(node.db());
    if (uses.empty()) {
        return {};
    }
    const bool is_named = !local_name(node.db()).empty();
    const bool issues_any = !is_named && node.shard_map().empty();
    // A node that is down may own a shard that no other map shows yet.
    const bool is_closed =
        has_made_shards(fleet) || !std::ranges::all_of(fleet.nodes(), &Node::is_up);
    ShardMap map = is_named || fleet.nodes().empty() ? node.shard_map() : ShardMap();
    for (const Node& member : fleet.nodes()) {
        if (member.is_up()) {
            map.merge(member.shard_map());
        }
    }

    std::set<int> kept;
    Obstacles obstacles;
    for (const ShardUse& use : uses) {
        if (!use.shard) {
            obstacles.add_if(!use.is_node_id, "%s computes its shard", use.user);
            continue;
        }
        const auto owner = map.find(*use.shard);
        if (!is_closed && (owner == map.end() || owner->second == node.name)) {
            kept.insert(*use.shard);
        } else {
            obstacles.add("%s uses shard %s, which %s", use.user, *use.shard,
                          owner != map.end() ? compose("belongs to node \"%s\"", owner->second)
                                             : "cannot be added to the map");
        }
    }
    if (issues_any) {
        obstacles.refuse(
            compose(R"(inserts would stop if that database became node "%s")", node.name),
            "A node issues ids only for its own shards. See \"Tables that have ids "
            "already\" in docs/sharding.md.");
    }
    return kept;
}

}  // namespace idgen::ctl
