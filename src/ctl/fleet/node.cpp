#include "ctl/fleet/node.h"

namespace idgen::ctl {
namespace {

std::set<int> as_numbers(const Strings& texts) {
    std::set<int> numbers;
    for (const std::string& text : texts) {
        numbers.insert(std::stoi(text));
    }
    return numbers;
}

}  // namespace

bool is_numbered(const ShardMap& map) {
    return !map.empty() && static_cast<size_t>(map.rbegin()->first) == map.size() - 1;
}

Db& Node::db() const {
    if (!connection) {
        throw Failure(trouble, "Run the command again when the node is back.");
    }
    return *connection;
}

ShardMap shard_map(Db& db) {
    ShardMap map;
    for (const Row& row : db.query("SELECT shard, node FROM @idgen@.idgen_shards")) {
        map[row.integer("shard")] = row.text("node");
    }
    return map;
}

std::set<int> Node::shards() const {
    return as_numbers(db().column("SELECT shard FROM @idgen@.idgen_shards WHERE node = $1", name));
}

std::set<int> Node::shard_schemas() const {
    return as_numbers(db().column("SELECT substr(nspname, 7) FROM pg_namespace WHERE nspname ~ $1",
                                  shard_schema_pattern));
}

std::map<int, int64_t> Node::shard_sizes() const {
    std::map<int, int64_t> sizes;
    for (const Row& row : db().query(R"(
             SELECT substr(nspname, 7) AS shard,
                 coalesce(sum(pg_total_relation_size(c.oid)), 0) AS bytes
             FROM pg_namespace n
                 LEFT JOIN pg_class c ON relnamespace = n.oid AND relkind IN ('r', 'm')
             WHERE nspname ~ $1 GROUP BY nspname)",
                                     shard_schema_pattern)) {
        sizes[row.integer("shard")] = row.bigint("bytes");
    }
    return sizes;
}

bool Node::owns(int shard) const {
    return db().test("SELECT node = $1 FROM @idgen@.idgen_shards WHERE shard = $2", name, shard);
}

std::unique_ptr<Db> connect_node(const NodeEntry& node, const Settings& settings) {
    if (may_hold_password(node.name)) {  // a name and a connection string may have been swapped
        refuse_password();
    }
    auto db = std::make_unique<Db>(compose("node \"%s\"", node.name), node.conninfo,
                                   settings.lock_timeout_ms());
    if (is_standby(*db)) {
        throw Refusal(compose("node \"%s\" is a standby", node.name),
                      "Give the primary's connection string.");
    }
    return db;
}

void try_to_connect(Node& node, const Settings& settings) {
    try {
        std::unique_ptr<Db> db = connect_node(node, settings);
        const std::string name = local_name(*db);
        if (name == node.name) {
            node.connection = std::move(db);
        } else if (db->extension_schema().empty()) {
            node.trouble = compose("node \"%s\" lacks the extension idgen", node.name);
        } else {
            node.trouble = compose(
                "node \"%s\": its connection string leads to %s", node.name,
                name.empty() ? "a database with no name in the map" : compose("node \"%s\"", name));
        }
    } catch (const Error& error) {
        node.trouble = error.what();
    }
}

bool is_standby(Db& db) { return db.test("SELECT pg_is_in_recovery()"); }

std::string local_name(Db& db) {
    return db.extension_schema().empty() ? "" : db.value("SELECT @idgen@.idgen_local_node()");
}

std::vector<NodeEntry> listed_nodes(Db& db) {
    std::vector<NodeEntry> nodes;
    for (const Row& row : db.query(R"(SELECT name, conninfo, weight FROM @idgen@.idgen_nodes
                                      ORDER BY name COLLATE "C")")) {
        nodes.push_back({row.text("name"), row.text("conninfo"), row.text("weight")});
    }
    return nodes;
}

bool lists_node(Db& db, const std::string& name) {
    return db.test("SELECT true FROM @idgen@.idgen_nodes WHERE name = $1", name);
}

std::string quoted_names(const Nodes& nodes) {
    Strings names;
    for (const Node* node : nodes) {
        names.push_back(compose("\"%s\"", node->name));
    }
    return join(names, " and ");
}

void require_own_version(const Db& db, const Settings& settings) {
    if (db.extension_version().empty() || db.extension_version() == own_version()) {
        return;
    }
    const std::string message = compose("%s has idgen %s, and this is idgenctl %s", db.label(),
                                        db.extension_version(), own_version());
    if (!settings.takes_any_version) {
        throw Refusal(
            message, needs_upgrade(db)
                         ? R"(Run "idgenctl upgrade" first, or ALTER EXTENSION idgen UPDATE there.)"
                         : "Use the idgenctl of that release.");
    }
    if (!needs_upgrade(db)) {
        warn(message);
    }
}

bool needs_upgrade(const Db& db) {
    return parse_version(db.extension_version()) < parse_version(own_version());
}

}  // namespace idgen::ctl
