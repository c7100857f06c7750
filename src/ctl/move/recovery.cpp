#include "ctl/move/recovery.h"

#include "ctl/fleet/map_changes.h"
#include "ctl/move/announce.h"
#include "ctl/move/freeze.h"
#include "ctl/move/protocol.h"
#include "ctl/move/undo.h"

namespace idgen::ctl {
namespace {

Dispute judge(const Fleet& fleet, int shard, const Node& one, const Node& other) {
    const std::string both =
        compose("nodes %s each own shard %s", quoted_names({&one, &other}), shard);
    const int64_t lead = last_handover(one, shard) - last_handover(other, shard);
    if (lead == 0) {
        throw Refusal(
            both + ", and no move tells which is right",
            compose("Decide which node has the right rows, and run idgen_assign_shard(%s, "
                    "'THAT NODE') on the other.",
                    shard));
    }
    const Dispute dispute{shard, lead < 0 ? &one : &other, lead < 0 ? &other : &one};
    const Move move{fleet, shard, *dispute.loser, *dispute.winner};
    if (move.source.db().has_schema(move.retired_schema())) {
        throw Refusal(compose(R"(%s, and "%s" has an old copy as well)", both, move.source.name),
                      compose("Drop or rename its schema %s.", move.retired_schema()));
    }
    return dispute;
}

// Makes a move's record agree with who has the shard. A move that has merely been cut short before
// its handover is left alone.
void settle(const Move& move) {
    const MoveState state = recorded_state(move);
    const Nodes owners = move.fleet.owners(move.shard);
    if (owners.empty()) {
        if (state == MoveState::verified) {  // the target has lost the handover
            warn(compose(R"(node "%s" lacks shard %s, which goes back to "%s")", move.target.name,
                         move.shard, move.source.name),
                 "If a primary that is lost now had taken the shard, the writes that it took are "
                 "gone.");
            abort_move(move.fleet, move.shard);
        }
        return;
    }
    const Node& owner = *owners.front();
    if (state == MoveState::unrecorded) {
        if (&owner != &move.target) {  // the target has the copy of a move that is long over
            abort_move(move.fleet, move.shard);
        }
    } else if ((&owner != &move.target || state == MoveState::copying) &&
               last_handover(owner, move.shard) > last_handover(move.source, move.shard)) {
        concede(move.fleet, {move.shard, &move.source, &owner});
    }
}

}  // namespace

std::vector<Dispute> find_disputes(const Fleet& fleet, const Node& node) {
    std::vector<Dispute> disputes;
    const ShardMap own = node.shard_map();
    for (const Node* member : fleet.reachable()) {
        for (const auto& [shard, name] :
             member->name == node.name ? ShardMap() : member->shard_map()) {
            if (name == node.name || !own.contains(shard) || own.at(shard) != node.name) {
                continue;
            }
            const Node* rival = fleet.find(name);
            if (rival == member) {
                disputes.push_back(judge(fleet, shard, node, *member));
            } else if (rival == nullptr || !rival->is_up()) {
                throw Refusal(
                    compose(R"(that database claims shard %s, which node "%s" says is on "%s")",
                            shard, member->name, name),
                    compose(R"(Run the command again when node "%s" is up, and name it with -d.)",
                            name));
            }
        }
    }
    return disputes;
}

void concede(const Fleet& fleet, const Dispute& dispute) {
    const Move move{fleet, dispute.shard, *dispute.loser, *dispute.winner};
    Db& loser = move.source.db();
    Transaction transaction(loser);
    loser.query(R"(
        INSERT INTO @idgen@.idgen_moves (shard, source, target, verified) VALUES ($1, $2, $3, true)
        ON CONFLICT (shard) DO UPDATE SET source = $2, target = $3, verified = true)",
                move.shard, move.source.name, move.target.name);
    record_keeping(move);
    assign_shard(loser, move.shard, move.target);
    hide_old_copy(move);
    transaction.commit();
    advance_past(move.target, move.source);
    warn(compose(R"(node "%s" had missed the move of shard %s to "%s")", move.source.name,
                 move.shard, move.target.name),
         compose("What clients have written to it there since the failover is in its schema %s.",
                 move.retired_schema()));
}

void recover_moves(const Fleet& fleet) {
    for (const MoveRecord& record : fleet.unfinished_moves()) {
        const Node* source = fleet.find(record.source);
        const Node* target = fleet.find(record.target);
        if (source != nullptr && target != nullptr) {
            settle({fleet, record.shard, *source, *target});
        }
    }

    std::map<const Node*, ShardMap> maps;
    for (const Node& node : fleet.nodes()) {
        maps[&node] = node.shard_map();
    }
    std::vector<int> lost;
    const std::vector<MoveRecord> moves = fleet.unfinished_moves();
    for (const auto& [shard, owners] : fleet.owners()) {
        bool is_in_all = true;
        for (const auto& [node, map] : maps) {
            is_in_all = is_in_all && map.contains(shard);
            if (owners.size() == 1 && map.contains(shard) &&
                map.at(shard) != owners.front()->name) {
                tell_owner(*node, shard, *owners.front());
                say(R"(told node "%s" that shard %s is on "%s")", node->name, shard,
                    owners.front()->name);
            }
        }
        const auto move = std::ranges::find(moves, shard, &MoveRecord::shard);
        if (owners.empty() && is_in_all &&
            (move == moves.end() || !fleet.node(move->source).shard_schemas().contains(shard))) {
            lost.push_back(shard);
        }
    }
    for (const MoveRecord& move : moves) {
        if (fleet.node(move.target).owns(move.shard)) {
            move_shard(fleet, move.shard, fleet.node(move.target), {});
        }
    }
    if (!lost.empty()) {
        throw Error(Exit::problems, compose("no node owns %s", shard_list(lost)),
                    "See \"A failover during a move\" in docs/failover.md.");
    }
}

}  // namespace idgen::ctl
