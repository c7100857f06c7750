#include "ctl/membership/succession.h"

#include "ctl/fleet/identity.h"

namespace idgen::ctl {
namespace {

[[noreturn]] void refuse_namesake(const std::string& name, const std::string& where) {
    throw Refusal(
        compose("node \"%s\" is another database, which is still running %s", name, where),
        compose("After a failover, stop the old primary first. A new node needs a name of "
                "its own. %s",
                detach_advice));
}

// Whether the address leads to the node's database. Refuses if it leads to another database that
// has the node's name.
bool leads_to(const Node& node, const std::string& conninfo, const Settings& settings) {
    const Answer answer = probe_address({node.name, conninfo, ""}, node.db(), settings);
    if (answer == Answer::namesake) {
        refuse_namesake(node.name, compose("at \"%s\"", conninfo));
    }
    return answer == Answer::same;
}

// Every address that some map has for the node, other than its new one.
std::set<std::string> old_addresses(const Fleet& fleet, const Node& node) {
    std::vector<Db*> maps = {&fleet.entry()};
    for (const Node* member : fleet.reachable()) {
        maps.push_back(&member->db());
    }
    std::set<std::string> addresses;
    for (Db* db : maps) {
        for (const std::string& conninfo : db->column(
                 "SELECT conninfo FROM @idgen@.idgen_nodes WHERE name = $1 AND conninfo <> $2",
                 node.name, node.conninfo)) {
            addresses.insert(conninfo);
        }
    }
    return addresses;
}

// Whether a server is running at the old address, and refuses this user's connection. It does not
// count if that is the node's own server, where the connection fails only because the database was
// renamed.
bool turns_us_away(const Node& node, const std::string& conninfo, const Settings& settings) {
    Keywords renamed = parse_conninfo(conninfo);
    renamed["dbname"] = node.db().address().at("dbname");
    if (!server_is_running(conninfo)) {
        return false;
    }
    try {
        const Db admitted("", conninfo, settings.lock_timeout_ms());
        return false;
    } catch (const Error&) {
        return probe_address({node.name, to_conninfo(renamed), ""}, node.db(), settings) !=
               Answer::same;
    }
}

// A server that refuses the connection may or may not be the old primary. It counts as an obstacle
// only if -d names the new database itself, which could be a mere copy. A user who names another
// node with -d has made clear which fleet is meant.
void require_dead(const Fleet& fleet, const Node& node, const std::string& conninfo) {
    Nodes others = fleet.reachable();
    std::erase_if(others, [&](const Node* other) { return other->name == node.name; });
    if (fleet.entry_node().name == node.name && !others.empty() &&
        turns_us_away(node, conninfo, fleet.settings())) {
        throw Refusal(compose(R"(node "%s" may still be running: a server at "%s" refuses to let )"
                              "idgenctl in",
                              node.name, conninfo),
                      compose(R"(%s If instead the node has failed over, run this command with )"
                              R"(-d %Q, which names node "%s".)",
                              detach_advice, others.front()->conninfo, others.front()->name));
    }
}

// For the first node of a fleet. If it has a map but no name, it was restored from a dump or set up
// in SQL. Naming it is safe unless its map leads to running nodes that know some other database by
// that name.
void require_own_map(const Fleet& fleet, const Node& node) {
    if (node.db().extension_schema().empty()) {
        return;
    }
    const std::vector<NodeEntry> listed = listed_nodes(node.db());
    for (const NodeEntry& address : listed) {
        if (address.name == node.name) {
            leads_to(node, address.conninfo, fleet.settings());
        }
    }
    for (const NodeEntry& address : listed) {
        Node other(address);
        try_to_connect(other, fleet.settings());
        if (!other.is_up()) {
            continue;
        }
        const std::string known =
            other.db().value("SELECT conninfo FROM @idgen@.idgen_nodes WHERE name = $1", node.name);
        if (known.empty() || !leads_to(node, known, fleet.settings())) {
            throw Refusal(compose(R"(the map in that database leads to node "%s" at "%s", which )"
                                  "does not know it",
                                  other.name, other.conninfo),
                          compose("%s To make this database part of that node's fleet instead, "
                                  "name that node with -d.",
                                  detach_advice));
        }
    }
}

// A copy of a node that has since been drained and removed still claims the shards that it had.
void require_no_rival(const Fleet& fleet, const Node& node) {
    const Strings claimed =
        node.db().column("SELECT shard FROM @idgen@.idgen_shards WHERE node = $1", node.name);
    for (const Node* member : fleet.reachable()) {
        if (!lists_node(member->db(), node.name) &&
            member->db().test(
                "SELECT true FROM @idgen@.idgen_shards WHERE node = $1 AND shard = ANY ($2)",
                member->name, claimed)) {
            throw Refusal(
                compose("that database claims shards of node \"%s\", which does not know it",
                        member->name),
                detach_advice);
        }
    }
}

}  // namespace

void require_rightful(const Fleet& fleet, const Node& node) {
    if (fleet.nodes().empty()) {
        require_own_map(fleet, node);
        return;
    }
    // After a switchover, the usual -d may well name the old primary, which is a standby by now.
    if (fleet.entry_node().name != node.name) {
        refuse_doubts(entry_doubts(fleet));
    } else if (!is_standby(fleet.entry()) && !fleet.entry().is_same_database(node.db())) {
        refuse_namesake(node.name, "as the one that -d names");
    }

    for (const std::string& conninfo : old_addresses(fleet, node)) {
        // Connecting to a dead host takes a whole timeout, so an address that has failed already,
        // when the Fleet connected, is not tried again.
        const Node* known = fleet.find(node.name);
        const bool tried = known != nullptr && known->conninfo == conninfo && !known->is_up();
        if (tried || !leads_to(node, conninfo, fleet.settings())) {
            require_dead(fleet, node, conninfo);
        }
    }
    std::vector<Doubt> doubts = map_doubts(fleet);
    std::erase_if(doubts, [&](const Doubt& doubt) { return doubt.node == node.name; });
    refuse_doubts(doubts);
    if (!local_name(node.db()).empty()) {
        require_no_rival(fleet, node);
    }
}

Nodes missed_addresses(const Fleet& fleet, const Node& node) {
    const Node* known = fleet.find(node.name);
    if (local_name(node.db()).empty() || (known != nullptr && known->is_up())) {
        return {};
    }
    Nodes missed;
    for (const NodeEntry& address : listed_nodes(node.db())) {
        const Node* other = fleet.find(address.name);
        if (other != nullptr && other->is_up() && other->conninfo != address.conninfo &&
            !leads_to(*other, address.conninfo, fleet.settings())) {
            missed.push_back(other);
        }
    }
    return missed;
}

}  // namespace idgen::ctl
