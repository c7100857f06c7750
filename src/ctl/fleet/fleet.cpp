#include "ctl/fleet/fleet.h"

#include "ctl/fleet/identity.h"

namespace idgen::ctl {

std::string MoveRecord::description() const {
    return compose(R"(the move of shard %s from "%s" to "%s" is unfinished)", shard, source,
                   target);
}

std::string MoveRecord::advice() const {
    return compose(R"(Finish it with "idgenctl move %1$s %Q", or undo it with )"
                   R"("idgenctl move --abort %1$s".)",
                   shard, target);
}

Fleet::Fleet(const Settings& settings, Access access, int shard) : Fleet(settings) {
    if (access == Access::inspect || nodes_.empty()) {
        return;
    }
    // If -d names a copy, its map leads to the original nodes, so that is ruled out before any lock
    // is taken on them. The maps are compared only under the locks, because another run may be in
    // the middle of changing them.
    refuse_doubts(entry_doubts(*this));
    lock(access, shard);
    refuse_doubts(map_doubts(*this));
}

Fleet::Fleet(const Settings& settings, Access access, Unverified /*tag*/) : Fleet(settings) {
    lock(access, 0);
}

Fleet::Fleet(const Settings& settings)
    : settings_(settings),
      entry_("database", settings.database, settings.lock_timeout_ms()),
      entry_name_(local_name(entry_)) {
    if (entry_name_.empty()) {
        require_own_version(entry_, settings);
        return;
    }
    for (const NodeEntry& entry : listed_nodes(entry_)) {
        try_to_connect(nodes_.emplace_back(entry), settings);
        if (nodes_.back().is_up()) {
            require_own_version(nodes_.back().db(), settings);
        }
    }
}

void Fleet::lock(Access access, int shard) {
    if (access == Access::read || settings_.dry_run || entry_name_.empty()) {
        return;
    }
    // All runs lock the nodes in the order of their names, so that two cannot deadlock.
    for (const Node* node : reachable()) {
        lock_node(*node, access, shard);
        node->db().find_extension();  // the run that held the lock may have been an upgrade
    }
    entry_.find_extension();
    if (listed_nodes(entry_) != std::vector<NodeEntry>(nodes_.begin(), nodes_.end())) {
        throw Busy("another idgenctl has just changed the list of nodes", "Run the command again.");
    }
}

const Node& Fleet::entry_node() const {
    const Node* node = find(entry_name_);
    if (node != nullptr) {
        return *node;
    }
    const std::string message =
        compose("database \"%s\" is not a node", entry_.address().at("dbname"));
    if (entry_name_.empty() && !entry_.extension_schema().empty() &&
        !listed_nodes(entry_).empty()) {
        throw Refusal(message + ": it has a map but no name, as a restored copy has",
                      compose("Name a node with -d. %s", detach_advice));
    }
    throw Refusal(message, "Name a node with -d, or add this database with \"idgenctl add-node\".");
}

const Node* Fleet::find(const std::string& name) const {
    const auto found = std::ranges::find(nodes_, name, &Node::name);
    return found != nodes_.end() ? &*found : nullptr;
}

const Node& Fleet::node(const std::string& name) const {
    entry_node();  // fails outside a map
    const Node* node = find(name);
    if (node == nullptr) {
        throw Refusal(compose("node \"%s\" is not in the map", name),
                      "\"idgenctl status\" lists the nodes, and \"idgenctl add-node\" adds one.");
    }
    return *node;
}

Nodes Fleet::reachable() const {
    entry_node();  // fails outside a map
    Nodes up;
    for (const Node& node : nodes_) {
        if (node.is_up()) {
            up.push_back(&node);
        }
    }
    return up;
}

std::map<int, Nodes> Fleet::owners() const {
    std::map<int, Nodes> owners;
    for (const Node* node : reachable()) {
        for (const auto& [shard, owner] : node->shard_map()) {
            Nodes& claimants = owners[shard];
            if (owner == node->name) {
                claimants.push_back(node);
            }
        }
    }
    return owners;
}

Nodes Fleet::owners(int shard) const {
    Nodes owners = reachable();
    std::erase_if(owners, [&](const Node* node) { return !node->owns(shard); });
    return owners;
}

bool Fleet::has_shards(const std::string& name) const {
    return std::ranges::any_of(reachable(), [&](const Node* node) {
        return node->db().test("SELECT true FROM @idgen@.idgen_shards WHERE node = $1 LIMIT 1",
                               name);
    });
}

std::vector<MoveRecord> Fleet::unfinished_moves() const {
    std::vector<MoveRecord> moves;
    std::set<int> seen;
    for (const Node* node : reachable()) {
        for (const Row& row : node->db().query(R"(
                 SELECT shard, source, target, date_trunc('second', started_at) AS started_at
                 FROM @idgen@.idgen_moves ORDER BY shard)")) {
            if (seen.insert(row.integer("shard")).second) {
                moves.push_back({row.integer("shard"), row.text("source"), row.text("target"),
                                 row.text("started_at")});
            }
        }
    }
    return moves;
}

void Fleet::require_all_nodes() const {
    entry_node();  // fails outside a map
    for (const Node& node : nodes_) {
        if (!node.connection) {
            throw Refusal(node.trouble,
                          "This command needs every node. If the node has a new address, or is a "
                          "database that was made anew, run \"idgenctl add-node\" for it again.");
        }
    }
}

ShardMap Fleet::settled_map() const {
    require_all_nodes();
    const std::vector<MoveRecord> moves = unfinished_moves();
    if (!moves.empty()) {
        throw Refusal(moves.front().description(), moves.front().advice());
    }
    ShardMap map = entry_node().shard_map();
    for (const Node& node : nodes_) {
        if (node.shard_map() != map) {
            throw Refusal(compose("the maps of %s differ", quoted_names({&entry_node(), &node})),
                          "\"idgenctl check\" says how to mend them.");
        }
    }
    return map;
}

ShardMap Fleet::numbered_map(const char* purpose) const {
    ShardMap map = settled_map();
    if (!is_numbered(map)) {
        throw Refusal(compose("%s needs shards numbered from 0 without gaps", purpose),
                      "\"idgenctl init\" makes them.");
    }
    return map;
}

}  // namespace idgen::ctl
