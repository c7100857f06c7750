// remove-node: takes a node with no shards off the map. It changes one node after another, and can
// be run again.
#include "ctl/commands/command.h"
#include "ctl/fleet/identity.h"
#include "ctl/fleet/map_changes.h"
#include "ctl/move/protocol.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

std::string name;

Exit run(const Settings& settings) {
    const Fleet fleet(settings, Access::change, Fleet::Unverified{});
    refuse_doubts(entry_doubts(fleet));
    // After a run that was cut short, some maps lack the node already.
    std::vector<Doubt> doubts = map_doubts(fleet);
    std::erase_if(doubts, [&](const Doubt& doubt) {
        return doubt.kind == Doubt::Kind::unlisted && doubt.node == name;
    });
    refuse_doubts(doubts);

    const Node& node = fleet.node(name);
    if (fleet.has_shards(node.name)) {
        throw Refusal(compose("node \"%s\" still has shards", node.name),
                      compose(R"(Drain it: "idgenctl add-node %Q %Q --weight 0", then )"
                              R"("idgenctl rebalance".)",
                              node.name, node.conninfo));
    }
    // An unfinished move is an obstacle, unless this node is down and the move's other node owns
    // the shard. That exception lets a node that is gone for good be removed.
    for (const MoveRecord& move : fleet.unfinished_moves()) {
        if ((move.source == node.name || move.target == node.name) &&
            (node.is_up() || fleet.owners(move.shard).empty())) {
            throw Refusal(move.description(), move.advice());
        }
    }
    if (node.is_up() && !foreign_tables(node.db()).empty()) {
        throw Refusal(
            compose("node \"%s\" has routers, which would no longer follow moves", node.name),
            "Drop their tables first.");
    }

    // The entry node forgets it last, so that a second run still finds it.
    std::vector<Db*> others;
    for (const Node& other : fleet.nodes()) {
        if (&other != &node) {
            others.insert(&other == &fleet.entry_node() ? others.end() : others.begin(),
                          &other.db());
        }
    }
    if (settings.dry_run) {
        say("would remove node \"%s\"", node.name);
        return Exit::ok;
    }

    for (const MoveRecord& move : fleet.unfinished_moves()) {
        if (move.target == node.name) {
            abort_move(fleet, move.shard, node.name);
        } else if (move.source == node.name) {
            finish_without_source({fleet, move.shard, node, fleet.node(move.target)});
        }
    }
    for (Db* db : others) {
        drop_server(*db, node);
        Transaction transaction(*db);
        db->query("DELETE FROM @idgen@.idgen_moves WHERE $1 IN (source, target)", node.name);
        forget_node(*db, node.name);
        transaction.commit();
    }
    if (node.is_up()) {
        // It keeps the rest of the map: with a map and no name, it issues no ids.
        Transaction transaction(node.db());
        set_local_name(node.db(), std::nullopt);
        forget_node(node.db(), node.name);
        transaction.commit();
    } else {
        warn(compose("%s\nThat database was left as it is.", node.trouble));
    }
    say("removed node \"%s\"", node.name);
    return Exit::ok;
}

}  // namespace

Command remove_node_command(Settings& settings) {
    return {
        .name = "remove-node",
        .summary = "Remove a node that has no shards",
        .examples = "  idgenctl remove-node one",
        .options = {dry_run_option(settings), required({"NAME", &name, "The node's name"})},
        .run = run,
    };
}

}  // namespace idgen::ctl
