#include "ctl/move/announce.h"

#include "ctl/fleet/map_changes.h"
#include "ctl/router/foreign_tables.h"

namespace idgen::ctl {

void tell_owner(const Node& node, int shard, const Node& owner) {
    assign_shard(node.db(), shard, owner);
    repoint_shard(node.db(), shard, owner);
}

Announcement::Announcement(const Fleet& fleet, int shard, const Node& owner) {
    for (const Node& node : fleet.nodes()) {
        answers_.try_emplace(&node, [told = &node, shard, &owner]() -> std::exception_ptr {
            try {
                tell_owner(*told, shard, owner);
                return nullptr;
            } catch (const Error&) {
                return std::current_exception();
            }
        });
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
