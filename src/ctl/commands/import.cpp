// import: copies a live database's tables into the shards, each row by its key.
#include "ctl/import/import.h"
#include "ctl/commands/command.h"
#include "ctl/fleet/fleet.h"
#include "ctl/import/protocol.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"

namespace idgen::ctl {
namespace {

struct ImportArguments {
    std::string from;
    Strings tables;
    Strings unique_per_shard;
    bool finish = false;
    bool abort = false;
    bool dry_run = false;
};

Exit run(const Settings& settings, const ImportArguments& options) {
    if (options.abort ? options.finish : options.tables.empty()) {
        throw Error(
            Exit::usage,
            options.abort ? "--finish and --abort exclude each other" : "--table is required",
            "Try \"idgenctl import --help\".");
    }
    Db source("the source", options.from, settings.lock_timeout_ms());
    const Fleet fleet(settings, options.dry_run ? Access::read : Access::change);
    Import import{fleet, fleet.numbered_map("an import"), source, options.unique_per_shard};
    if (options.abort) {
        abort_import(fleet, source, options.dry_run);
        return Exit::ok;
    }
    for (const std::string& table : options.tables) {
        import.add_table(table);
    }
    run_import(import, options.finish, options.dry_run);
    return Exit::ok;
}

}  // namespace

Command import_command() {
    static ImportArguments options;
    return {
        .name = "import",
        .summary = "Copy a live database's tables into the shards",
        .examples =
            "  idgenctl import --from 'host=old dbname=app' --table users:id orders:user_id\n"
            "  idgenctl import --from 'host=old dbname=app' --table users:id orders:user_id "
            "--finish\n"
            "  idgenctl import --from 'host=old dbname=app' --abort",
        .options =
            {
                {.names = "--from",
                 .value = &options.from,
                 .help = "The source database, as for psql",
                 .value_name = "CONNINFO",
                 .required = true},
                {"--table", &options.tables,
                 "Its tables, each with the column that chooses a row's shard", "TABLE:KEY"},
                {"--unique-per-shard", &options.unique_per_shard,
                 "Unique keys that need hold only within each shard", "INDEX"},
                {"--finish", &options.finish, "Make those tables read-only, and copy the rest"},
                {"--abort", &options.abort, "Undo an unfinished import"},
                dry_run_option(options.dry_run),
            },
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
