#include "ctl/fleet/identity.h"

namespace idgen::ctl {
namespace {

std::string failover_advice(const std::string& name) {
    return compose(R"(%s If instead the node has failed over to this database, run )"
                   R"("idgenctl add-node %Q CONNINFO".)",
                   detach_advice, name);
}

// Judges an address for a node that differs between member's map and the map of the database that
// -d names.
void judge_address(const Fleet& fleet, const Node& member, const NodeEntry& address,
                   std::vector<Doubt>& doubts) {
    const Node& node = fleet.node(address.name);
    const Answer answer = probe_address(address, node.db(), fleet.settings());
    if (answer == Answer::namesake) {
        doubts.push_back({Doubt::Kind::copy, node.name,
                          compose(R"(two databases answer as node "%s", so one is a copy: the )"
                                  R"(map here leads to "%s", and that of node "%s" to "%s")",
                                  node.name, node.conninfo, member.name, address.conninfo),
                          compose(R"(%s To go on without the copy, stop it or take its name away, )"
                                  R"(and give the original's address with "idgenctl add-node".)",
                                  detach_advice)});
    } else if (answer == Answer::none && &node == &fleet.entry_node()) {
        // The address may lead to an original that cannot be reached from this machine.
        doubts.push_back({Doubt::Kind::copy, node.name,
                          compose(R"(the database that -d names may be a copy: node "%s" has "%s" )"
                                  R"(as the address of node "%s", which does not lead to it)",
                                  member.name, address.conninfo, node.name),
                          failover_advice(node.name)});
    }
}

}  // namespace

Answer probe_address(const NodeEntry& address, Db& expected, const Settings& settings) {
    try {
        const std::unique_ptr<Db> db = connect_node(address, settings);
        if (db->is_same_database(expected)) {
            return Answer::same;
        }
        return local_name(*db) == address.name ? Answer::namesake : Answer::none;
    } catch (const Error&) {
        if (!expected.is_connected()) {
            throw;
        }
        return Answer::none;
    }
}

std::vector<Doubt> entry_doubts(const Fleet& fleet) {
    const Node& node = fleet.entry_node();
    if (is_standby(fleet.entry())) {
        return {{Doubt::Kind::standby, node.name,
                 compose("the database that -d names is a standby of node \"%s\"", node.name),
                 "To change the fleet, name a node itself with -d."}};
    }
    if (!node.is_up()) {
        return {{Doubt::Kind::copy, node.name,
                 compose(R"(the database that -d names may be a copy of node "%s", whose address )"
                         "does not lead to it\n%s",
                         node.name, node.trouble),
                 failover_advice(node.name)}};
    }
    if (!node.db().is_same_database(fleet.entry())) {
        return {{Doubt::Kind::copy, node.name,
                 compose(R"(the database that -d names is a copy of node "%s", and its map leads )"
                         R"(to the original at "%s")",
                         node.name, node.conninfo),
                 compose("%s If it is a subscriber, run SELECT idgen_set_local_node(NULL) in it.",
                         detach_advice)}};
    }
    return {};
}

std::vector<Doubt> map_doubts(const Fleet& fleet) {
    const Node& entry = fleet.entry_node();
    std::vector<Doubt> doubts;
    std::set<std::pair<std::string, std::string>> judged;
    for (const Node* member : fleet.reachable()) {
        bool lists_entry = false;
        for (const NodeEntry& address : listed_nodes(member->db())) {
            lists_entry = lists_entry || address.name == entry.name;
            const Node* node = fleet.find(address.name);
            if (node != nullptr && node->is_up() && node->conninfo != address.conninfo &&
                judged.emplace(address.name, address.conninfo).second) {
                judge_address(fleet, *member, address, doubts);
            }
        }
        if (!lists_entry) {
            doubts.push_back({Doubt::Kind::unlisted, entry.name,
                              compose(R"(node "%s" does not know node "%s", which -d names)",
                                      member->name, entry.name),
                              compose("If add-node or remove-node was cut short, run it again. %s",
                                      detach_advice)});
        }
    }
    return doubts;
}

std::vector<Doubt> signs_of_copies(const Fleet& fleet) {
    std::vector<Doubt> doubts = entry_doubts(fleet);
    if (doubts.empty()) {
        doubts = map_doubts(fleet);
    }
    std::erase_if(doubts, [](const Doubt& doubt) { return doubt.kind != Doubt::Kind::copy; });
    return doubts;
}

void refuse_doubts(const std::vector<Doubt>& doubts) {
    if (!doubts.empty()) {
        throw Refusal(doubts.front().message, doubts.front().advice);
    }
}

}  // namespace idgen::ctl
