// move: moves one shard to a node, or finishes or undoes its move.
#include "ctl/commands/command.h"
#include "ctl/commands/move_options.h"
#include "ctl/fleet/fleet.h"
#include "ctl/move/protocol.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"

namespace idgen::ctl {
namespace {

struct MoveArguments : MoveFlags {
    int shard = 0;
    std::string node;
    bool abort = false;
};

Exit run(const Settings& settings, const MoveArguments& options) {
    if (options.node.empty() && !options.abort) {
        throw Error(Exit::usage, "NODE is required", "Try \"idgenctl move --help\".");
    }
    const Access access = options.abort ? Access::undo : Access::move_one;
    const Fleet fleet(settings, options.dry_run ? Access::read : access, options.shard);
    if (options.abort) {
        abort_move(fleet, options.shard, options.node, options);
    } else {
        move_shard(fleet, options.shard, fleet.node(options.node), options);
    }
    return Exit::ok;
}

}  // namespace

Command move_command() {
    static MoveArguments options;
    return {
        .name = "move",
        .summary = "Move a shard to a node, or finish or undo a move",
        .examples = "  idgenctl move 5 three\n  idgenctl move --abort 5",
        .options =
            with_move_options(options,
                              {
                                  {.names = "SHARD",
                                   .value = &options.shard,
                                   .help = "The shard's number",
                                   .required = true,
                                   .range = Range{0, 65535}},
                                  {"NODE", &options.node, "Where it should go"},
                                  {"--abort", &options.abort, "Undo the shard's unfinished move"},
                              }),
        .run =
            [](const Settings& settings) {
                return run(with_max_pause(settings, options), options);
            },
    };
}

}  // namespace idgen::ctl
