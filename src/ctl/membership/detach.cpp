#include "ctl/membership/detach.h"

#include "ctl/fleet/identity.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

const Node* find_copy(const std::vector<Node>& copies, const std::string& name) {
    const auto found = std::ranges::find(copies, name, &Node::name);
    return found != copies.end() ? &*found : nullptr;
}

// A restored dump has no name, but it has the schemas of its node's shards.
void require_node_of_name(const Node& copy) {
    const auto refuse = [&](const std::string& reason) {
        throw Refusal(
            compose(R"("%s" is not a copy of node "%s": %s)", copy.conninfo, copy.name, reason));
    };
    Db& db = copy.db();
    if (db.extension_schema().empty() || !lists_node(db, copy.name)) {
        refuse("it has no map with that node");
    }
    const std::string name = local_name(db);
    if (!name.empty() && name != copy.name) {
        refuse(compose("it is node \"%s\"", name));
    }
    const std::string foreign = db.value(R"(
        SELECT node FROM @idgen@.idgen_shards
        WHERE node <> $1 AND shard NOT IN (SELECT shard FROM @idgen@.idgen_moves)
            AND shard IN (SELECT shard FROM @idgen@.idgen_migrations)
        LIMIT 1)",
                                         copy.name);
    if (name.empty() && !foreign.empty()) {
        refuse(compose("it has shards of node \"%s\"", foreign));
    }
}

void require_all_given(const Node& copy, const std::vector<Node>& copies) {
    for (const NodeEntry& listed : listed_nodes(copy.db())) {
        if (find_copy(copies, listed.name) == nullptr) {
            throw Refusal(compose(R"(no copy of node "%s" is given, and the copy of "%s" would )"
                                  "still lead to it",
                                  listed.name, copy.name),
                          "Give a copy of every node.");
        }
    }
}

void require_rights(const Node& copy, const std::vector<Node>& copies) {
    Strings servers;
    for (const Node& node : copies) {
        servers.push_back(server_name(node));
    }
    if (!copy.db().test(R"(
            SELECT has_table_privilege('idgen_private.identity', 'INSERT') AND NOT EXISTS (
                SELECT FROM pg_foreign_server
                WHERE srvname = ANY ($1) AND NOT pg_has_role(srvowner, 'USAGE')))",
                        servers)) {
        throw Refusal(compose("this user may not change the map or the foreign servers at \"%s\"",
                              copy.conninfo),
                      "Connect as their owner, or as a superuser.");
    }
}

// Whether the database has its name, and its map has the copies' addresses and no others.
bool is_detached(const Node& copy, const std::vector<Node>& copies) {
    return !local_name(copy.db()).empty() &&
           std::ranges::all_of(listed_nodes(copy.db()), [&](const NodeEntry& listed) {
               return listed.conninfo == find_copy(copies, listed.name)->conninfo;
           });
}

// Refuses if one of the databases given is an original. The copies' maps still have the originals'
// addresses, so a database that one of those addresses leads to is an original. Maps that an
// earlier run of detach has changed are left out.
void require_no_original(const std::vector<Node>& copies, const Settings& settings) {
    std::set<std::string> done;
    std::map<std::string, std::set<std::string>> addresses;
    for (const Node& copy : copies) {
        if (is_detached(copy, copies)) {
            done.insert(copy.name);
            continue;
        }
        for (const NodeEntry& listed : listed_nodes(copy.db())) {
            addresses[listed.name].insert(listed.conninfo);
        }
    }
    for (const Node& copy : copies) {
        if (done.contains(copy.name) || local_name(copy.db()).empty()) {
            continue;
        }
        for (const std::string& conninfo : addresses[copy.name]) {
            if (probe_address({copy.name, conninfo, ""}, copy.db(), settings) == Answer::same) {
                throw Refusal(
                    compose(R"("%s" is node "%s" itself, not a copy: the map leads to it)",
                            copy.conninfo, copy.name),
                    "Give the address of its copy. For a copy whose map has been changed, "
                    "see docs/failover.md.");
            }
        }
    }
}

}  // namespace

void require_copies(const std::vector<Node>& copies, const Settings& settings) {
    for (const Node& copy : copies) {
        for (const Node* earlier = copies.data(); earlier != &copy; earlier++) {
            if (earlier->db().is_same_database(copy.db())) {
                throw Refusal(compose("the database at \"%s\" is given twice", copy.conninfo));
            }
        }
    }
    for (const Node& copy : copies) {
        require_node_of_name(copy);
        require_all_given(copy, copies);
    }
    require_no_original(copies, settings);
    Nodes nodes;
    for (const Node& copy : copies) {
        require_rights(copy, copies);
        nodes.push_back(&copy);
    }
    for (const Node& copy : copies) {
        if (is_router(copy.db())) {
            require_telling_address(copy, nodes);
            require_limited_waits(nodes);
        }
    }
}

// The routers come first, since nothing else stops them from writing to the originals.
void detach(const Node& copy, const std::vector<Node>& copies) {
    Db& db = copy.db();
    if (is_router(db)) {
        for (const Node& node : copies) {
            define_server(db, node);
        }
    }
    Transaction transaction(db);
    for (NodeEntry listed : listed_nodes(db)) {
        listed.conninfo = find_copy(copies, listed.name)->conninfo;
        store_node(db, listed);
    }
    set_local_name(db, copy.name);
    transaction.commit();
}

}  // namespace idgen::ctl
