// exec: runs statements in each shard, outside any transaction and unrecorded.
#include "ctl/script/exec.h"

#include "ctl/commands/command.h"
#include "ctl/fleet/fleet.h"
#include "ctl/util/background.h"
#include "ctl/util/report.h"

namespace idgen::ctl {
namespace {

struct ExecArguments {
    std::string command;
    std::string file;
    std::string shards;
    std::string node;
    int jobs = 1;
} options;

struct Task {
    int shard;
    std::string node;
    std::vector<Result> results = {};
    std::optional<Error> failure = {};
};

// This uses the map of the database that -d names. If that is out of date for a shard, perform()
// finds out, and looks the owner up again.
std::vector<Task> choose_shards(const Fleet& fleet) {
    const ShardMap map = fleet.entry_node().shard_map();
    const std::set<int> chosen =
        options.shards.empty() ? std::set<int>() : parse_shards(options.shards);
    for (const int shard : chosen) {
        if (!map.contains(shard)) {
            throw Refusal(compose("shard %s is not in the map", shard));
        }
    }
    const std::string only = options.node.empty() ? "" : fleet.node(options.node).name;
    std::vector<Task> tasks;
    for (const auto& [shard, node] : map) {
        if ((chosen.empty() || chosen.contains(shard)) && (only.empty() || node == only)) {
            tasks.push_back({shard, node});
        }
    }
    if (tasks.empty()) {
        throw Refusal("there is no shard to run in");
    }
    return tasks;
}

void perform(const Fleet& fleet, const Script& script, Task& task) {
    try {
        exec_in_shard(fleet.node(task.node), task.shard, script, fleet.settings(), task.results);
    } catch (const Error& error) {
        if (error.sqlstate != shard_has_left) {
            throw;
        }
        const Fleet now(fleet.settings(), Access::read);
        const Nodes owners = now.owners(task.shard);
        if (owners.size() != 1) {
            throw;
        }
        task.node = owners.front()->name;
        exec_in_shard(*owners.front(), task.shard, script, fleet.settings(), task.results);
    }
}

// The shards' results that have the same columns make one table.
void print_results(const std::vector<Task>& tasks) {
    std::vector<std::pair<Strings, Table>> tables;
    for (const Task& task : tasks) {
        for (const Result& result : task.results) {
            auto found =
                std::ranges::find(tables, result.columns, &decltype(tables)::value_type::first);
            if (found == tables.end()) {
                found = tables.insert(found, {result.columns, {"rows", {{"shard", Kind::number}}}});
                for (const std::string& column : result.columns) {
                    found->second.fields.push_back({column.c_str()});
                }
            }
            for (const auto& row : result.rows) {
                std::vector<Text>& cells = found->second.rows.emplace_back(1, task.shard);
                for (const std::optional<std::string>& value : row) {
                    cells.emplace_back(value.value_or(""));
                }
            }
        }
    }
    for (const auto& entry : tables) {
        if (&entry != &tables.front()) {
            say("");
        }
        print_table(entry.second);
    }
}

void print_as_json(const std::vector<Task>& tasks) {
    Table rows{"rows", {{"shard", Kind::number}, {"node"}, {"values", Kind::json}}};
    Table failed{"failed", {{"shard", Kind::number}, {"node"}, {"error"}}};
    for (const Task& task : tasks) {
        for (const Result& result : task.results) {
            for (const auto& row : result.rows) {
                rows.rows.push_back({task.shard, task.node, json_object(result.columns, row)});
            }
        }
        if (const std::optional<Error>& failure = task.failure) {
            failed.rows.push_back({task.shard, task.node, failure->what()});
        }
    }
    print_json({rows, failed});
}

void require_success(const std::vector<Task>& tasks) {
    std::map<std::string, std::vector<int>> by_message;
    std::vector<int> failed;
    Exit code = Exit::busy;
    for (const Task& task : tasks) {
        if (task.failure) {
            by_message[task.failure->what()].push_back(task.shard);
            failed.push_back(task.shard);
            code = task.failure->code == Exit::busy ? code : Exit::failed;
        }
    }
    for (const auto& [message, shards] : by_message) {
        print_error(Error(code, compose("%s: %s", shard_list(shards), message)));
    }
    if (!failed.empty()) {
        throw Error(code,
                    compose("failed in %s of %s", failed.size(), counted(tasks.size(), "shard")),
                    compose("To run it again in those, add --shards %s.", shard_ranges(failed)));
    }
}

Exit run(const Settings& settings) {
    require_usage("exec", options.command.empty() != options.file.empty(),
                  "give either -c or --file");
    const auto script = options.file.empty() ? std::make_unique<Script>("-c", options.command)
                                             : std::make_unique<Script>(options.file);
    if (!script->scan().format_command.empty()) {
        throw Refusal(compose(R"(exec cannot take "%s")", script->scan().format_command),
                      own_format_hint);
    }
    require_bounded(script->scan());
    const Fleet fleet(settings, Access::use);
    std::vector<Task> tasks = choose_shards(fleet);
    if (settings.dry_run) {
        say("would run in " + counted(tasks.size(), "shard"));
        return Exit::ok;
    }
    run_jobs(tasks.size(), options.jobs, [&](size_t n) {
        show_progress("running", n, tasks.size());
        try {
            check_interrupt();
            perform(fleet, *script, tasks[n]);
        } catch (const Error& error) {
            tasks[n].failure = error;
        }
    });
    settings.json ? print_as_json(tasks) : print_results(tasks);
    require_success(tasks);
    return Exit::ok;
}

}  // namespace

Command exec_command(Settings& settings) {
    return {
        .name = "exec",
        .summary = "Run statements in each shard, outside any transaction",
        .examples =
            "  idgenctl exec -c 'SELECT count(*) FROM photos'\n"
            "  idgenctl exec --jobs 4 -c 'CREATE INDEX CONCURRENTLY ON photos (user_id)'",
        .options = {{"-c,--command", &options.command,
                     "The statements; :shard is the shard's number", "SQL"},
                    {"-f,--file", &options.file, "A psql script in their place", "FILE"},
                    {"--shards", &options.shards, "Only in these, as in 0-3,7", "LIST"},
                    {"--node", &options.node, "Only in this node's shards", "NAME"},
                    jobs_option(options.jobs),
                    json_option(settings),
                    dry_run_option(settings)},
        .run = run,
    };
}

}  // namespace idgen::ctl
