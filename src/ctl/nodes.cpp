// add-node and remove-node. Both change one node after another, and can be run again.
#include "cluster.h"
#include "commands.h"
#include "console.h"
#include "routes.h"

namespace idgen::ctl {
namespace {

constexpr const char* lists_node_query = "SELECT true FROM @idgen@.idgen_nodes WHERE name = %L";

void store_node(Db& db, const Node& node) {
    if (db.test(lists_node_query, node.name)) {
        db.query("UPDATE @idgen@.idgen_nodes SET conninfo = %L, weight = %L WHERE name = %L",
                 node.conninfo, node.weight, node.name);
    } else {
        db.query("SELECT @idgen@.idgen_add_node(%L::text, %L::text, %L::numeric)", node.name,
                 node.conninfo, node.weight);
    }
}

bool has_shards(const Cluster& cluster, const std::string& name) {
    for (const Node* node : cluster.reachable()) {
        if (node->db().test("SELECT true FROM @idgen@.idgen_shards WHERE node = %L LIMIT 1",
                            name)) {
            return true;
        }
    }
    return false;
}

// Refuses a database that is some other node already, and one that would become a second owner.
void check_newcomer(Cluster& cluster, const Node& node) {
    Db& db = node.db();
    const std::string name = local_name(db);
    const Node* known = cluster.find(node.name);
    const char* clone_hint = "If it is a physical clone, see \"Clones\" in docs/sharding.md.";

    if (!name.empty() && name != node.name) {
        throw Error(Exit::refused, format("that database is already node \"%s\"", name),
                    clone_hint);
    }
    if (known != nullptr && known->is_up() && !known->db().is_same_database(db)) {
        throw Error(Exit::refused,
                    format("node \"%s\" is another database, which is still running", node.name),
                    "Choose another name. After a failover, stop the old primary first.");
    }
    if (cluster.nodes().empty()) {
        if (!cluster.entry().is_same_database(db)) {
            throw Error(Exit::refused, "the database that -d names is not a node",
                        "Name a node with -d. The first node to be added is that database itself.");
        }
    } else if (!name.empty()) {
        if (known == nullptr && !db.test(lists_node_query, cluster.entry_node().name)) {
            throw Error(Exit::refused, format("that database is node \"%s\" of another map", name),
                        "Remove it from that map first.");
        }
    } else if (has_shards(cluster, node.name)) {
        throw Error(Exit::refused,
                    format("node \"%s\" has shards, and that database has no name", node.name),
                    format("If it is a restored copy and the original is gone for good, run "
                           "\"SELECT idgen_set_local_node(%L)\" in it first.",
                           node.name));
    } else if (!node.shard_schemas().empty()) {
        throw Error(Exit::refused, "that database already has schemas named like shards",
                    clone_hint);
    }
}

// Gives a nameless database the extension, the map and its name, all or nothing.
void enrol(Cluster& cluster, const Node& node) {
    Db& db = node.db();
    Transaction transaction(db);
    if (db.extension_schema().empty()) {
        // In the same schema as on the other nodes, since a shard's DEFAULTs spell it out.
        const std::string& schema =
            cluster.nodes().empty() ? db.default_schema() : cluster.entry().extension_schema();
        if (!db.has_schema(schema)) {
            db.query("CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC", schema);
        }
        db.query("CREATE EXTENSION idgen SCHEMA %I", schema);
        db.find_extension();
    }
    if (!cluster.nodes().empty()) {
        for (const char* table :
             {"idgen_moves", "idgen_migrations", "idgen_shards", "idgen_nodes"}) {
            db.query("DELETE FROM @idgen@.%I", table);
        }
        copy_rows(cluster.entry(), db, "idgen_nodes");
        copy_rows(cluster.entry(), db, "idgen_shards");
    }
    store_node(db, node);
    db.query("SELECT @idgen@.idgen_set_local_node(%L::text)", node.name);
    transaction.commit();
}

}  // namespace

Exit run_add_node(const Options& options) {
    Node node{options.node, storable_conninfo(options.conninfo), options.weight, nullptr, ""};
    Cluster cluster(options, Access::change);
    const Node* known = cluster.find(node.name);
    if (node.weight.empty()) {
        node.weight = known != nullptr ? known->weight : "1";
    }
    node.connection = connect_node(node.name, node.conninfo, options);
    check_newcomer(cluster, node);

    // A node's new address must be recordable while a second node is down too.
    Nodes others;
    for (const Node& other : cluster.nodes()) {
        if (&other != known && (known == nullptr || other.is_up())) {
            other.db();  // fails if it is down
            others.push_back(&other);
        } else if (&other != known) {
            warn(format("%s\nRun this command again when that node is back.", other.trouble));
        }
    }
    const std::string what = format("node \"%s\" with weight %s", node.name, node.weight);
    if (options.dry_run) {
        say(format("would %s %s", known != nullptr ? "update" : "add", what));
        return Exit::ok;
    }

    if (local_name(node.db()).empty()) {
        enrol(cluster, node);
    }
    others.push_back(&node);
    for (const Node* other : others) {
        store_node(other->db(), node);
        if (is_router(other->db())) {
            define_server(other->db(), node);
        }
    }
    say(format("%s %s", known != nullptr ? "updated" : "added", what));
    return Exit::ok;
}

Exit run_remove_node(const Options& options) {
    const Cluster cluster(options, Access::change);
    const Node& node = cluster.node(options.node);
    if (has_shards(cluster, node.name)) {
        throw Error(Exit::refused, format("node \"%s\" still has shards", node.name),
                    format(R"(Drain it: "idgenctl add-node %Q %Q --weight 0", then )"
                           R"("idgenctl rebalance".)",
                           node.name, node.conninfo));
    }
    // A node that is gone for good can be given up, once its shard is safe with the other party.
    for (const MoveRecord& move : cluster.unfinished_moves()) {
        if ((move.source == node.name || move.target == node.name) &&
            (node.is_up() || cluster.owners(move.shard).empty())) {
            throw Error(Exit::refused, move.description(), move.advice());
        }
    }
    if (node.is_up() && !routes(node.db()).empty()) {
        throw Error(
            Exit::refused,
            format("node \"%s\" has routers, which would no longer follow moves", node.name),
            "Drop their tables first.");
    }

    // The entry node forgets it last, so that a second run still finds it.
    std::vector<Db*> others;
    for (const Node& other : cluster.nodes()) {
        if (&other != &node) {
            others.insert(&other == &cluster.entry_node() ? others.end() : others.begin(),
                          &other.db());
        }
    }
    if (options.dry_run) {
        say(format("would remove node \"%s\"", node.name));
        return Exit::ok;
    }

    for (Db* db : others) {
        drop_server(*db, node);
        db->query(R"(DELETE FROM @idgen@.idgen_moves WHERE %1$L IN (source, target);
                     DELETE FROM @idgen@.idgen_nodes WHERE name = %1$L)",
                  node.name);
    }
    if (node.is_up()) {
        // It keeps the rest of the map: with a map and no name, it issues no ids.
        node.db().query(R"(SELECT @idgen@.idgen_set_local_node(NULL::text);
                           DELETE FROM @idgen@.idgen_nodes WHERE name = %L)",
                        node.name);
    } else {
        warn(format("%s\nThat database was left as it is.", node.trouble));
    }
    say(format("removed node \"%s\"", node.name));
    return Exit::ok;
}

}  // namespace idgen::ctl
