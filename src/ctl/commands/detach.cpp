// detach: makes copies of a fleet's nodes a fleet of their own. It changes only the databases that
// the command line names, one after another, and can be run again.
#include <algorithm>
#include <set>
#include <vector>

#include "ctl/commands/command.h"
#include "ctl/db/conninfo.h"
#include "ctl/fleet/locks.h"
#include "ctl/fleet/node.h"
#include "ctl/fleet/version.h"
#include "ctl/membership/detach.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

struct DetachArguments {
    Strings words;  // names and connection strings by turns
    bool dry_run = false;
};

std::vector<Node> read_copies(const Strings& words) {
    const char* hint = "Try \"idgenctl detach --help\".";
    if (words.size() % 2 != 0) {
        throw Error(Exit::usage, "each NAME needs a CONNINFO", hint);
    }
    std::vector<Node> copies;
    std::set<std::string> names;
    for (size_t i = 0; i < words.size(); i += 2) {
        copies.emplace_back(NodeEntry{words[i], storable_conninfo(words[i + 1]), ""});
        if (!names.insert(words[i]).second) {
            throw Error(Exit::usage, compose("node \"%s\" is given twice", words[i]), hint);
        }
    }
    std::ranges::sort(copies, {}, &Node::name);  // the order in which all runs take their locks
    return copies;
}

Exit run(const Settings& settings, const DetachArguments& options) {
    std::vector<Node> copies = read_copies(options.words);
    for (Node& copy : copies) {
        copy.connection = connect_node(copy, settings);
        require_own_version(copy.db(), settings);
    }
    require_copies(copies, settings);
    if (!options.dry_run) {
        for (const Node& copy : copies) {
            lock_node(copy, Access::change, 0);
        }
    }
    for (const Node& copy : copies) {
        if (!options.dry_run) {
            detach(copy, copies);
        }
        say(compose(R"(%s the copy of node "%s" at "%s")",
                    options.dry_run ? "would detach" : "detached", copy.name, copy.conninfo));
    }
    return Exit::ok;
}

}  // namespace

Command detach_command() {
    static DetachArguments options;
    return {
        .name = "detach",
        .summary = "Make copies of the nodes a fleet of their own",
        .examples = "  idgenctl detach one 'host=stage1 dbname=app' two 'host=stage2 dbname=app'",
        .options =
            {
                dry_run_option(options.dry_run),
                {.names = "COPIES",
                 .value = &options.words,
                 .help = "Each node's name, and how to reach its copy",
                 .value_name = "NAME CONNINFO",
                 .required = true},
            },
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
