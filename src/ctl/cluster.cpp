#include "cluster.h"

namespace idgen::ctl {
namespace {

// Advisory locks have two keys: this one ("idgn"), and a shard or one of the other two.
constexpr int lock_space = 0x6964676e;
constexpr int whole_map_lock = -1;
constexpr int scripts_lock = -2;  // idgen_private.begin_migration() takes it

constexpr const char* nodes_query =
    R"(SELECT name, conninfo, weight FROM @idgen@.idgen_nodes ORDER BY name COLLATE "C")";

// Waits rather than tries, because a killed run's session takes a moment to end.
void lock(const Node& node, Access access, int shard) {
    try {
        const auto take = [&](const char* mode, int key) {
            node.db().query("SELECT pg_advisory_lock%s(%s, %s)", mode, lock_space, key);
        };
        take(access == Access::move_one ? "_shared" : "", whole_map_lock);
        if (access != Access::change) {
            take("_shared", scripts_lock);
        }
        if (access == Access::move_one) {
            take("", shard);
        }
    } catch (const Error& error) {
        if (error.code != Exit::busy) {
            throw;
        }
        throw Error(Exit::busy, format("another idgenctl is at work on node \"%s\"", node.name),
                    "Wait for it to end. Its sessions show in pg_stat_activity as \"idgenctl\".");
    }
}

void connect(Node& node, const Options& options) {
    try {
        std::unique_ptr<Db> db = connect_node(node.name, node.conninfo, options);
        const std::string name = local_name(*db);
        if (name == node.name) {
            node.connection = std::move(db);
        } else if (db->extension_schema().empty()) {
            node.trouble = format("node \"%s\" lacks the extension idgen", node.name);
        } else {
            node.trouble = format(
                "node \"%s\": its connection string leads to %s", node.name,
                name.empty() ? "a database with no name in the map" : format("node \"%s\"", name));
        }
    } catch (const Error& error) {
        node.trouble = error.what();
    }
}

}  // namespace

std::unique_ptr<Db> connect_node(const std::string& name, const std::string& conninfo,
                                 const Options& options) {
    auto db =
        std::make_unique<Db>(format("node \"%s\"", name), conninfo, options.lock_timeout_ms());
    if (db->test("SELECT pg_is_in_recovery()")) {
        throw Error(Exit::refused, format("node \"%s\" is a standby", name),
                    "Give the primary's connection string.");
    }
    return db;
}

std::string local_name(Db& db) {
    return db.extension_schema().empty() ? "" : db.value("SELECT @idgen@.idgen_local_node()");
}

void copy_rows(Db& from, Db& to, const std::string& table, const std::string& condition) {
    to.query(R"(INSERT INTO @idgen@.%1$I
                SELECT * FROM json_populate_recordset(NULL::@idgen@.%1$I, %L))",
             table,
             from.value("SELECT coalesce(json_agg(t), '[]') FROM @idgen@.%I t WHERE %s", table,
                        condition));
}

std::string quoted_names(const Nodes& nodes) {
    Strings names;
    for (const Node* node : nodes) {
        names.push_back(format("\"%s\"", node->name));
    }
    return join(names, " and ");
}

Db& Node::db() const {
    if (!connection) {
        throw Error(Exit::failed, trouble, "Run the command again when the node is back.");
    }
    return *connection;
}

ShardMap Node::shard_map() const {
    ShardMap map;
    for (const Row& row : db().query("SELECT shard, node FROM @idgen@.idgen_shards")) {
        map[std::stoi(row[0])] = row[1];
    }
    return map;
}

std::set<int> Node::shard_schemas() const {
    std::set<int> shards;
    for (const std::string& number :
         db().column("SELECT substr(nspname, 7) FROM pg_namespace WHERE nspname ~ %L",
                     shard_schema_pattern)) {
        shards.insert(std::stoi(number));
    }
    return shards;
}

bool Node::owns(int shard) const {
    return db().test("SELECT node = %L FROM @idgen@.idgen_shards WHERE shard = %s", name, shard);
}

std::string MoveRecord::description() const {
    return format(R"(the move of shard %s from "%s" to "%s" is unfinished)", shard, source, target);
}

std::string MoveRecord::advice() const {
    return format(R"(Finish it with "idgenctl move %1$s %Q", or undo it with )"
                  R"("idgenctl move --abort %1$s".)",
                  shard, target);
}

Cluster::Cluster(const Options& options, Access access)
    : entry_("database", options.database, options.lock_timeout_ms()),
      entry_name_(local_name(entry_)) {
    if (entry_name_.empty()) {
        return;
    }
    const Rows listed = entry_.query(nodes_query);
    for (const Row& row : listed) {
        connect(nodes_.emplace_back(Node{row[0], row[1], row[2], nullptr, ""}), options);
    }
    if (access == Access::read || options.dry_run) {
        return;
    }
    // In the order of their names, so that two runs cannot each hold some.
    for (const Node* node : reachable()) {
        lock(*node, access, options.shard);
    }
    if (entry_.query(nodes_query) != listed) {
        throw Error(Exit::busy, "another idgenctl has just changed the list of nodes",
                    "Run the command again.");
    }
}

const Node& Cluster::entry_node() const {
    const Node* node = find(entry_name_);
    if (node == nullptr) {
        throw Error(Exit::refused,
                    format("database \"%s\" is not a node", entry_.address().at("dbname")),
                    "Name a node with -d, or add this database with \"idgenctl add-node\".");
    }
    return *node;
}

const Node* Cluster::find(const std::string& name) const {
    for (const Node& node : nodes_) {
        if (node.name == name) {
            return &node;
        }
    }
    return nullptr;
}

const Node& Cluster::node(const std::string& name) const {
    entry_node();  // fails outside a map
    const Node* node = find(name);
    if (node == nullptr) {
        throw Error(Exit::refused, format("node \"%s\" is not in the map", name),
                    "\"idgenctl status\" lists the nodes, and \"idgenctl add-node\" adds one.");
    }
    return *node;
}

Nodes Cluster::reachable() const {
    entry_node();  // fails outside a map
    Nodes up;
    for (const Node& node : nodes_) {
        if (node.is_up()) {
            up.push_back(&node);
        }
    }
    return up;
}

std::map<int, Nodes> Cluster::owners() const {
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

Nodes Cluster::owners(int shard) const {
    Nodes owners = reachable();
    std::erase_if(owners, [&](const Node* node) { return !node->owns(shard); });
    return owners;
}

std::vector<MoveRecord> Cluster::unfinished_moves() const {
    std::vector<MoveRecord> moves;
    std::set<std::string> seen;
    for (const Node* node : reachable()) {
        for (const Row& row : node->db().query(R"(
                 SELECT shard, source, target, date_trunc('second', started_at)
                 FROM @idgen@.idgen_moves ORDER BY shard)")) {
            if (seen.insert(row[0]).second) {
                moves.push_back({std::stoi(row[0]), row[1], row[2], row[3]});
            }
        }
    }
    return moves;
}

void Cluster::require_all_nodes() const {
    entry_node();  // fails outside a map
    for (const Node& node : nodes_) {
        if (!node.connection) {
            throw Error(Exit::refused, node.trouble,
                        "This command needs every node. If the node has a new address, or is a "
                        "database that was made anew, run \"idgenctl add-node\" for it again.");
        }
    }
}

ShardMap Cluster::settled_map() const {
    require_all_nodes();
    const std::vector<MoveRecord> moves = unfinished_moves();
    if (!moves.empty()) {
        throw Error(Exit::refused, moves.front().description(), moves.front().advice());
    }
    ShardMap map = entry_node().shard_map();
    for (const Node& node : nodes_) {
        if (node.shard_map() != map) {
            throw Error(Exit::refused,
                        format("the maps of %s differ", quoted_names({&entry_node(), &node})),
                        "\"idgenctl check\" says how to mend them.");
        }
    }
    return map;
}

}  // namespace idgen::ctl
