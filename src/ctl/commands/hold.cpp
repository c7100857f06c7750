// hold: runs a backup tool while no shard can move or be migrated.
#include "ctl/commands/command.h"
#include "ctl/fleet/fleet.h"
#include "ctl/util/process.h"

namespace idgen::ctl {
namespace {

Strings command;

Exit run(const Settings& settings) {
    const Fleet fleet(settings, Access::move_any);
    fleet.settled_map();  // refuses if a shard is between two nodes

    const std::string failure = run_attached(command);
    if (!failure.empty()) {
        throw Failure(compose("\"%s\" %s", command.front(), failure));
    }
    // The locks last as long as the sessions, which never reconnect. So a session that still
    // answers has held its locks all along.
    for (const Node& node : fleet.nodes()) {
        try {
            node.db().query("SELECT");
        } catch (const Error& error) {
            throw Failure(compose("the hold was lost: %s", error.what()),
                          "A shard may have moved meanwhile, so do not rely on this backup.");
        }
    }
    return Exit::ok;
}

}  // namespace

Command hold_command(Settings& /*settings*/) {
    return {
        .name = "hold",
        .summary = "Run a backup tool while moves and migrations wait",
        .examples = "  idgenctl hold -- ./back-up-every-node.sh",
        .options = {required({"COMMAND", &command, "The program and its arguments, after --"})},
        .run = run,
        .verbatim = &command,
    };
}

}  // namespace idgen::ctl
