// add-node: adds a database to the map, or changes its address or weight. It changes one node after
// another, and can be run again. For a node that has failed over, it also mends what a move lost.
#include "ctl/commands/command.h"
#include "ctl/fleet/identity.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/membership/first_map.h"
#include "ctl/membership/succession.h"
#include "ctl/move/recovery.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

struct AddNodeArguments {
    std::string name;
    std::string conninfo;
    std::string weight;  // "" keeps the present one
} options;

// Refuses a database that is some other node already, and one that would become a second owner.
void check_newcomer(const Fleet& fleet, const Node& node) {
    Db& db = node.db();
    const std::string name = local_name(db);
    const Node* known = fleet.find(node.name);
    const char* clone_hint = "If it is a physical clone, see docs/failover.md.";

    if (!name.empty() && name != node.name) {
        throw Refusal(compose("that database is already node \"%s\"", name), clone_hint);
    }
    if (fleet.nodes().empty() && !fleet.entry().is_same_database(db)) {
        throw Refusal("the database that -d names is not a node",
                      "Name a node with -d. The first node to be added is that database itself.");
    }
    require_rightful(fleet, node);
    if (fleet.nodes().empty()) {
        return;
    }
    if (!name.empty()) {
        const bool is_member = known != nullptr && known->is_up();
        if (!is_member && !lists_node(db, fleet.entry_node().name)) {
            throw Refusal(compose("that database is node \"%s\" of another map", name),
                          "Remove it from that map first.");
        }
    } else if (fleet.has_shards(node.name)) {
        throw Refusal(compose("node \"%s\" has shards, and that database has no name", node.name),
                      compose("If it is a restored copy and the original is gone for good, run "
                              "\"SELECT idgen_set_local_node(%L)\" in it first. %s",
                              node.name, detach_advice));
    } else if (!node.shard_schemas().empty()) {
        throw Refusal("that database already has schemas named like shards", clone_hint);
    }
}

void require_package(Db& db) {
    if (db.extension_schema().empty() && !db.test(R"(
            SELECT true FROM pg_available_extensions WHERE name = 'idgen' AND default_version = $1)",
                                                  own_version())) {
        throw Refusal(compose("that database's server lacks the files of idgen %s", own_version()),
                      "Install the package there.");
    }
}

// Gives a nameless database the extension, the map and its name, all or nothing.
void enrol(const Fleet& fleet, const Node& node, const std::set<int>& kept) {
    Db& db = node.db();
    Transaction transaction(db);
    if (db.extension_schema().empty()) {
        // In the same schema as on the other nodes, since a shard's DEFAULTs spell it out.
        const std::string& schema =
            fleet.nodes().empty() ? db.default_schema() : fleet.entry().extension_schema();
        if (!db.has_schema(schema)) {
            db.query(Sql("CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC", schema));
        }
        db.query(Sql("CREATE EXTENSION idgen SCHEMA %I", schema));
        db.find_extension();
    }
    if (!fleet.nodes().empty()) {
        copy_map(fleet.entry(), db);
    }
    store_node(db, node);
    assign_free_shards(db, kept, node);
    set_local_name(db, node.name);
    transaction.commit();
}

// Stores a node's address in the map and the routers of another node, the listener.
void tell(const Node& listener, const Node& node) {
    store_node(listener.db(), node);
    if (is_router(listener.db())) {
        define_server(listener.db(), node);
    }
}

// Giving a node a better address is allowed even if a router on another node still needs one.
void check_routers(const Node& node, bool is_new, Nodes nodes) {
    nodes.push_back(&node);
    for (const Node* router : nodes) {
        if (is_router(router->db())) {
            require_limited_waits({&node});
            require_telling_address(*router, is_new || has_local_address(node) ? nodes : Nodes{});
        }
    }
}

// Returns whether it has updated a database that was a node already.
bool add_node(const Settings& settings) {
    Node node({options.name, storable_conninfo(options.conninfo), options.weight});
    const Fleet fleet(settings, Access::change, Fleet::Unverified{});
    const Node* known = fleet.find(node.name);
    if (node.weight.empty()) {
        node.weight = known != nullptr ? known->weight : "1";
    }
    node.connection = connect_node(node, settings);
    require_own_version(node.db(), settings);
    require_package(node.db());
    check_newcomer(fleet, node);
    const Nodes missed = missed_addresses(fleet, node);
    const std::set<int> kept = shards_to_keep(fleet, node);
    const bool is_member = !fleet.nodes().empty() && !local_name(node.db()).empty();
    const std::vector<Dispute> disputes =
        is_member ? find_disputes(fleet, node) : std::vector<Dispute>();

    // A node's new address must be recordable while a second node is down too.
    Nodes others;
    for (const Node& other : fleet.nodes()) {
        if (&other != known && (known == nullptr || other.is_up())) {
            other.db();  // fails if it is down
            others.push_back(&other);
        } else if (&other != known) {
            warn(compose("%s\nRun this command again when that node is back.", other.trouble));
        }
    }
    check_routers(node, known == nullptr, others);
    std::string what = compose("node \"%s\" with weight %s", node.name, node.weight);
    if (!kept.empty()) {
        what += compose(", keeping %s for its tables", shard_list({kept.begin(), kept.end()}));
    }
    if (settings.dry_run) {
        for (const Dispute& dispute : disputes) {
            say(R"(would take shard %s from node "%s", which has missed its move to "%s")",
                dispute.shard, dispute.loser->name, dispute.winner->name);
        }
        for (const MoveRecord& move :
             is_member ? fleet.unfinished_moves() : std::vector<MoveRecord>()) {
            if (move.target == node.name && !node.owns(move.shard) &&
                fleet.owners(move.shard).empty()) {
                say(R"(would give shard %s back to node "%s", if its handover had begun)",
                    move.shard, move.source);
            }
        }
        say("would %s %s", known != nullptr ? "update" : "add", what);
        return false;
    }

    // This comes first, so that no router is ever led to a second owner.
    for (const Dispute& dispute : disputes) {
        concede(fleet, dispute);
    }
    if (local_name(node.db()).empty()) {
        enrol(fleet, node, kept);
    }
    for (const Node* other : missed) {
        tell(node, *other);
    }
    for (const Node* other : others) {
        if (!lists_node(node.db(), other->name)) {  // it was added while a standby lagged
            tell(node, *other);
        }
    }
    others.push_back(&node);
    for (const Node* other : others) {
        tell(*other, node);
        assign_free_shards(other->db(), kept, node);
    }
    say("%s %s", known != nullptr ? "updated" : "added", what);
    return is_member;
}

Exit run(const Settings& given) {
    if (add_node(given)) {
        Settings settings = given;
        has_made_changes = true;
        settings.database = options.conninfo;  // -d may name the old primary, now a standby
        const Fleet fleet(settings, Access::move_any, Fleet::Unverified{});
        if (fleet.are_all_up()) {
            recover_moves(fleet);
        } else if (fleet.reachable().size() == 1) {
            throw Error(
                Exit::problems,
                "no other node is up, so this one may still claim a shard that has moved away",
                "Run the command again when another node is up, or run it for that node.");
        }
    }
    return Exit::ok;
}

}  // namespace

Command add_node_command(Settings& settings) {
    return {
        .name = "add-node",
        .summary = "Add a database, or change its address or weight",
        .examples =
            "  idgenctl add-node three 'host=db3 dbname=app' --weight 2\n"
            "  idgenctl add-node one 'host=db1 dbname=app' --weight 0    # to drain it",
        .options = {dry_run_option(settings),
                    required({"NAME", &options.name, "The node's name"}),
                    required(
                        {"CONNINFO", &options.conninfo, "How to reach it, without a password"}),
                    {"--weight", &options.weight, "Its share of the shards (default 1)", "W",
                     Range{0, 1e6}}},
        .run = run,
    };
}

}  // namespace idgen::ctl
