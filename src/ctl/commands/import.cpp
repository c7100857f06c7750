// import: copies a live database's tables into the shards, each row by its key.
#include "ctl/commands/command.h"
#include "ctl/import/protocol.h"

namespace idgen::ctl {
namespace {

struct ImportArguments {
    std::string from;
    Strings tables;
    Strings unique_per_shard;
    bool finish = false;
    bool abort = false;
} options;

Exit run(const Settings& settings) {
    require_usage("import", !options.abort || !options.finish,
                  "--finish and --abort exclude each other");
    require_usage("import", options.abort || !options.tables.empty(), "--table is required");
    Db source("the source", options.from, settings.lock_timeout_ms());
    const Fleet fleet(settings, Access::change);
    Import import{fleet, fleet.numbered_map("an import"), source, options.unique_per_shard};
    if (options.abort) {
        abort_import(fleet, source);
        return Exit::ok;
    }
    for (const std::string& table : options.tables) {
        import.add_table(table);
    }
    run_import(import, options.finish);
    return Exit::ok;
}

}  // namespace

Command import_command(Settings& settings) {
    return {
        .name = "import",
        .summary = "Copy a live database's tables into the shards",
        .examples =
            "  idgenctl import --from 'host=old dbname=app' --table users:id orders:user_id\n"
            "  idgenctl import --from 'host=old dbname=app' --table users:id orders:user_id "
            "--finish\n"
            "  idgenctl import --from 'host=old dbname=app' --abort",
        .options = {required(
                        {"--from", &options.from, "The source database, as for psql", "CONNINFO"}),
                    {"--table", &options.tables,
                     "Its tables, each with the column that chooses a row's shard", "TABLE:KEY"},
                    {"--unique-per-shard", &options.unique_per_shard,
                     "Unique keys that need hold only within each shard", "INDEX"},
                    {"--finish", &options.finish, "Make those tables read-only, and copy the rest"},
                    {"--abort", &options.abort, "Undo an unfinished import"},
                    dry_run_option(settings)},
        .run = run,
    };
}

}  // namespace idgen::ctl
