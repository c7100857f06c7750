// detach: makes copies of a fleet's nodes a fleet of their own. It changes only the databases that
// the command line names, one after another, and can be run again.
#include "ctl/membership/detach.h"
#include "ctl/commands/command.h"
#include "ctl/fleet/locks.h"

namespace idgen::ctl {
namespace {

Strings words;  // names and connection strings by turns

std::vector<Node> read_copies() {
    require_usage("detach", words.size() % 2 == 0, "each NAME needs a CONNINFO");
    std::vector<Node> copies;
    std::set<std::string> names;
    for (size_t i = 0; i < words.size(); i += 2) {
        copies.emplace_back(NodeEntry{words[i], storable_conninfo(words[i + 1]), ""});
        require_usage("detach", names.insert(words[i]).second,
                      compose("node \"%s\" is given twice", words[i]));
    }
    std::ranges::sort(copies, {}, &Node::name);  // the order in which all runs take their locks
    return copies;
}

Exit run(const Settings& settings) {
    std::vector<Node> copies = read_copies();
    for (Node& copy : copies) {
        copy.connection = connect_node(copy, settings);
        require_own_version(copy.db(), settings);
    }
    require_copies(copies, settings);
    if (!settings.dry_run) {
        for (const Node& copy : copies) {
            lock_node(copy, Access::change, 0);
        }
    }
    for (const Node& copy : copies) {
        if (!settings.dry_run) {
            detach(copy, copies);
        }
        say(R"(%s the copy of node "%s" at "%s")", settings.dry_run ? "would detach" : "detached",
            copy.name, copy.conninfo);
    }
    return Exit::ok;
}

}  // namespace

Command detach_command(Settings& settings) {
    return {
        .name = "detach",
        .summary = "Make copies of the nodes a fleet of their own",
        .examples = "  idgenctl detach one 'host=stage1 dbname=app' two 'host=stage2 dbname=app'",
        .options = {dry_run_option(settings),
                    required({"COPIES", &words, "Each node's name, and how to reach its copy",
                              "NAME CONNINFO"})},
        .run = run,
    };
}

}  // namespace idgen::ctl
