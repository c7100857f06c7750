#include "ctl/move/announce.h"

#include "ctl/fleet/map_changes.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/util/error.h"
#include "ctl/util/stopwatch.h"

namespace idgen::ctl {
namespace {

std::exception_ptr tell(const Node& node, int shard, const Node& owner) {
    try {
        tell_owner(node, shard, owner);
        return nullptr;
    } catch (const Error&) {
        return std::current_exception();
    }
}

}  // namespace

void tell_owner(const Node& node, int shard, const Node& owner) {
    assign_shard(node.db(), shard, owner);
    repoint_shard(node.db(), shard, owner);
}

Announcement::Announcement(const Fleet& fleet, int shard, const Node& owner) {
    for (const Node& node : fleet.nodes()) {
        answers_.try_emplace(&node,
                             [told = &node, shard, &owner] { return tell(*told, shard, owner); });
    }
}

void Announcement::await(const Node& node, double seconds) {
    const Stopwatch waiting;
    answers_.at(&node).get();
    for (const auto& [other, answer] : answers_) {
        while (!answer.ends_within(std::chrono::milliseconds(2)) && waiting.elapsed() < seconds) {
            check_interrupt();
        }
    }
}

void Announcement::finish() {
    std::exception_ptr failure;
    for (auto& [node, answer] : answers_) {
        if (answer.get()) {
            failure = answer.get();
        }
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

}  // namespace idgen::ctl
