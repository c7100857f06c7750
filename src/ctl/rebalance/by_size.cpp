#include "ctl/rebalance/by_size.h"

#include <tuple>

namespace idgen::ctl {
namespace {

using Excess = std::map<std::string, double>;  // node -> bytes beyond its share

double size(const SizedShard& shard) { return static_cast<double>(shard.bytes); }

// Chooses the next shard to send to the emptiest node, whose excess is given as least. It comes
// from the fullest node that has a shard small enough to narrow the gap between the two. The ideal
// size is that node's excess, but no less than a quarter and no more than half of the gap.
SizedShard* best_move(std::vector<SizedShard>& shards, const Excess& excess, double least,
                      double tolerance) {
    SizedShard* best = nullptr;
    std::tuple<double, double> best_rank;
    for (SizedShard& shard : shards) {
        if (shard.is_pinned || shard.bytes == 0) {
            continue;
        }
        const double own = excess.at(shard.node);
        const double gap = own - least;
        const double ideal = std::clamp(own, gap / 4, gap / 2);
        const std::tuple rank{-own, std::abs(size(shard) - ideal)};
        if (gap > size(shard) + tolerance && (best == nullptr || rank < best_rank)) {
            best = &shard;
            best_rank = rank;
        }
    }
    return best;
}

}  // namespace

std::vector<PlannedMove> balance_by_size(std::vector<SizedShard> shards,
                                         const std::map<std::string, double>& weights) {
    double bytes = 0;
    double weight = 0;
    Excess excess;
    for (const SizedShard& shard : shards) {
        bytes += size(shard);
    }
    for (const auto& [node, own] : weights) {
        weight += own;
    }
    for (const auto& [node, own] : weights) {
        if (own > 0) {
            excess[node] = -bytes * own / weight;
        }
    }
    for (const SizedShard& shard : shards) {
        if (excess.contains(shard.node)) {
            excess[shard.node] += size(shard);
        }
    }
    if (excess.empty()) {
        return {};
    }

    // The simulation below may move a shard several times. The plan has only its last place.
    std::ranges::sort(shards, {}, [](const SizedShard& s) { return std::pair(-s.bytes, s.shard); });
    const std::vector<SizedShard> before = shards;
    const auto emptiest = [&] {
        return std::ranges::min_element(excess, {}, &Excess::value_type::second);
    };
    const auto send = [&](SizedShard& shard) {
        const auto target = emptiest();
        target->second += size(shard);
        shard.node = target->first;
    };
    for (SizedShard& shard : shards) {
        if (!excess.contains(shard.node)) {
            send(shard);
        }
    }
    const double tolerance = bytes / static_cast<double>(excess.size()) / 10;
    while (SizedShard* shard = best_move(shards, excess, emptiest()->second, tolerance)) {
        excess[shard->node] -= size(*shard);
        send(*shard);
    }

    std::vector<PlannedMove> moves;
    for (const bool pinned : {false, true}) {
        for (size_t i = 0; i < shards.size(); i++) {
            if (shards[i].is_pinned == pinned && shards[i].node != before[i].node) {
                moves.push_back({shards[i].shard, before[i].node, shards[i].node});
            }
        }
    }
    return moves;
}

}  // namespace idgen::ctl
