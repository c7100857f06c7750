#include "ctl/commands/command.h"

namespace idgen::ctl {

std::vector<Option> common_options(Settings& settings) {
    return {
        {"-d,--dbname", &settings.database,
         "A database, as for psql (default: libpq's environment)", "CONNINFO"},
        {.names = "--lock-timeout",
         .value = &settings.lock_timeout,
         .help = "Longest wait for a lock (default 5)",
         .value_name = "SECONDS",
         .range = Range{0.001, 1e6, "a number of seconds from 0.001 to 1000000"}},
        {.names = "--stall-timeout",
         .value = &settings.stall_timeout,
         .help = "Longest wait for a server that shows no sign of work (default 15)",
         .value_name = "SECONDS",
         .range = Range{1, 1e6, "a number of seconds from 1 to 1000000"}},
        {"--bindir", &settings.bindir,
         "Where psql and pg_dump are (default: PATH, then the server's)", "DIR"},
    };
}

Option dry_run_option(bool& value) {
    return {"-n,--dry-run", &value, "Check and report, but change nothing"};
}

Option jobs_option(int& value) {
    return {.names = "-j,--jobs",
            .value = &value,
            .help = "Work on this many shards at once (default 1)",
            .value_name = "N",
            .range = Range{1, 64}};
}

Option json_option(bool& value) { return {"--json", &value, "Print JSON"}; }

Option file_option(std::string& value) {
    return {.names = "-f,--file",
            .value = &value,
            .help = "The script; :shard is the shard's number",
            .value_name = "FILE",
            .required = true};
}

Option edited_option(bool& value) {
    return {"--edited", &value, "Go on although the file has changed since some shards had it"};
}

}  // namespace idgen::ctl
