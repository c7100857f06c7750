// What would keep a shard from moving, or make it behave differently on another node.
#include "ctl/catalog/node_differences.h"
#include "ctl/check/inspection.h"

namespace idgen::ctl {

void check_extensions_in_shards(Inspection& inspection, const Node& node) {
    for (const Row& row : node.db().query(R"(
             SELECT extname, nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
             WHERE nspname ~ $1 ORDER BY extname)",
                                          shard_schema_pattern)) {
        inspection.report(
            {"extension-in-shard", node.name,
             compose(R"(extension "%s" is in %s on node "%s", so that shard cannot move)",
                     row.text("extname"), row.text("nspname"), node.name),
             compose("Run ALTER EXTENSION %I SET SCHEMA public.", row.text("extname")), true});
    }
}

// Nodes keep no history of moves, and cannot see their subscribers. So these are warnings.
void check_replication(Inspection& inspection, const Node& node) {
    if (inspection.fleet.nodes().size() < 2 || inspection.settled.empty()) {
        return;
    }
    for (const std::string& publication : publications_of_all(node.db())) {
        inspection.report(
            {"publishes-all", node.name,
             compose("publication %I on node \"%s\" is FOR ALL TABLES", publication, node.name),
             "Its subscribers hear no more of a shard that has moved away, and got the old rows "
             "of one that moved in as new. If either has happened, copy those tables again.",
             true});
    }
    for (const Row& row : node.db().query(R"(
             SELECT subname, s.oid IN (SELECT srsubid FROM pg_subscription_rel) AS has_tables
             FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid
             WHERE datname = current_database() AND (
                 s.oid NOT IN (SELECT srsubid FROM pg_subscription_rel) OR subenabled AND
                 s.oid NOT IN (SELECT subid FROM pg_stat_subscription WHERE pid IS NOT NULL))
             ORDER BY 1)")) {
        inspection.report(
            {"idle-subscription", node.name,
             compose("subscription %I on node \"%s\" %s", row.text("subname"), node.name,
                     row.flag("has_tables") ? "is not running" : "has no tables"),
             "If it wrote into a shard that has moved, that shard gets no more changes. Subscribe "
             "on the shard's new node.",
             true});
    }
}

// All shards have the same definitions, so one shard on each node stands for the rest. Each node is
// compared with the next, and the last with the first.
void compare_nodes(Inspection& inspection) {
    std::map<std::string, int> samples;
    for (const auto& [shard, owner] : inspection.settled) {
        samples.insert({owner, shard});
    }
    const Nodes nodes = inspection.fleet.reachable();
    for (size_t i = 0; nodes.size() > 1 && i < nodes.size(); i++) {
        const Node& node = *nodes[i];
        const Node& next = *nodes[(i + 1) % nodes.size()];
        const std::string collation = i + 1 < nodes.size() ? collation_difference(node, next) : "";
        if (!collation.empty()) {
            inspection.report({"collation-differs", next.name, collation,
                               "A shard that moved between them would sort its text differently. "
                               "Give all nodes the same locale.",
                               true});
        }
        if (!samples.contains(node.name)) {
            continue;
        }
        for (const std::string& mismatch :
             find_mismatches(node, shard_schema(samples[node.name]), next)) {
            inspection.report({"definition-differs", node.name, mismatch,
                               "Shards use it, and so cannot move between these nodes. "
                               "Define it alike on all.",
                               true});
        }
    }
}

}  // namespace idgen::ctl
