#include "ctl/membership/first_map.h"

#include "ctl/fleet/map_changes.h"
#include "ctl/fleet/shard_uses.h"

namespace idgen::ctl {
namespace {

// Whether this is a complete map, by which keys may already have been assigned to shards. The other
// kind lists only the few shards that nodes kept when they joined.
bool is_whole(const Fleet& fleet, const ShardMap& map) {
    if (!is_numbered(map)) {
        return has_made_shards(fleet);
    }
    std::set<int> used;
    for (const Node& node : fleet.nodes()) {
        used.merge(used_shards(node.db()));
    }
    return has_made_shards(fleet) ||
           !std::ranges::all_of(map, [&](const auto& row) { return used.contains(row.first); });
}

ShardMap kept_shards(const Fleet& fleet, int count) {
    ShardMap map;
    for (const auto& [shard, owners] : fleet.owners()) {
        if (owners.size() > 1) {
            throw Refusal(compose("%s each own shard %s", quoted_names(owners), shard),
                          "\"idgenctl check\" says how to mend that.");
        }
        if (!owners.empty() && shard >= count) {
            throw Refusal(compose(R"(node "%s" keeps shard %s, and the last of %s would be %s)",
                                  owners.front()->name, shard, counted(count, "shard"), count - 1),
                          "Choose more shards, or see \"Tables that have ids already\" in "
                          "docs/sharding.md.");
        }
        if (!owners.empty()) {
            map[shard] = owners.front()->name;
        }
    }
    return map;
}

}  // namespace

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
    const bool is_closed = has_made_shards(fleet) || !fleet.are_all_up();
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

ShardMap first_map(const Fleet& fleet, int count) {
    ShardMap map;
    for (const Node& node : fleet.nodes()) {
        const ShardMap own = node.shard_map();
        map = own.size() > map.size() ? own : map;
    }
    if (is_whole(fleet, map)) {
        if (map.size() != static_cast<size_t>(count)) {
            throw Refusal(compose("the map has %s, not %s", counted(map.size(), "shard"), count),
                          has_made_shards(fleet)
                              ? "The number of shards cannot change, since keys are assigned by it."
                              : "If nothing uses that map yet, empty idgen_shards on each node.");
        }
        return map;
    }

    // As idgen_create_shards() would, with the kept shards counted towards their nodes' shares.
    map = kept_shards(fleet, count);
    std::map<std::string, int> kept;
    for (const auto& [shard, owner] : map) {
        kept[owner]++;
    }
    int shard = 0;
    for (const Row& row : fleet.entry().query(
             R"(SELECT * FROM idgen_private.node_quotas($1) ORDER BY node COLLATE "C")", count)) {
        const std::string name = row.text("node");
        for (int room = row.integer("quota") - kept[name]; room > 0 && shard < count; shard++) {
            room -= map.emplace(shard, name).second ? 1 : 0;
        }
    }
    return map;
}

void store_first_map(const Fleet& fleet, const ShardMap& map) {
    for (const Node& node : fleet.nodes()) {
        const ShardMap own = node.shard_map();
        if (own.empty() || (own != map && !is_whole(fleet, own))) {
            replace_shards(node.db(), map);
        }
    }
}

}  // namespace idgen::ctl
