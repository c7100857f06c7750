// convert: moves columns onto the generator while the application goes on using their tables.
#include "ctl/commands/command.h"
#include "ctl/convert/analysis.h"
#include "ctl/convert/request.h"
#include "ctl/convert/steps.h"
#include "ctl/db/db.h"
#include "ctl/fleet/locks.h"
#include "ctl/fleet/version.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/settings.h"

namespace idgen::ctl {
namespace {

struct ConvertArguments {
    Strings columns;
    Strings also;
    int shard = -1;
    bool node = false;
    std::string layout = "default";
    bool abort = false;
    bool dry_run = false;
};

// Up to here nothing has changed, so whatever the server objects to is a refusal.
ConvertRequest checked_request(Db& db, const ConvertArguments& options) {
    try {
        ConvertRequest request;
        request.keys = options.columns.size();
        request.shard = options.shard;
        request.layout = options.layout;
        for (const Strings& names : {options.columns, options.also}) {
            for (const std::string& name : names) {
                add_column(db, request, name);
            }
        }
        analyze_conversion(db, request);
        return request;
    } catch (Error& error) {
        if (error.code == Exit::failed && !error.sqlstate.empty() && db.is_connected()) {
            error.code = Exit::refused;
        }
        throw;
    }
}

Exit run(const Settings& settings, const ConvertArguments& options) {
    if (!options.abort && (options.columns.empty() || options.node == (options.shard >= 0))) {
        throw Error(Exit::usage, "TABLE.COLUMN is required, and one of --shard and --node",
                    "Try \"idgenctl convert --help\".");
    }
    Db db("database", settings.database, settings.lock_timeout_ms());
    require_own_version(db, settings);
    if (db.extension_schema().empty()) {
        throw Error(Exit::refused, "the database lacks the extension idgen",
                    "Run CREATE EXTENSION idgen there first.");
    }
    if (db.is_read_only()) {
        throw Error(Exit::refused, "the database is read-only", "Connect to the primary.");
    }
    if (!options.dry_run) {
        lock_conversion(db);
    }
    // The waits that would hold the application up have limits of their own. If this program stalls
    // with tables locked, the server ends its session.
    db.query(R"(SET lock_timeout = 0; SET idle_in_transaction_session_timeout = '5s';
                SET default_tablespace = '')");
    // A materialized view must get the rows that the user's own REFRESH would give it.
    db.query("SET row_security = on; RESET TimeZone; RESET lc_monetary");

    if (options.abort) {
        abort_conversion(db, options.dry_run);
        return Exit::ok;
    }
    const ConvertRequest request = checked_request(db, options);
    if (options.dry_run) {
        describe_conversion(db, request);
        return Exit::ok;
    }
    try {
        convert_online(db, request);
    } catch (Error& error) {
        error.code = Exit::failed;
        error.hint =
            trim(error.hint + " Run the same command to go on, or add --abort to undo it.");
        throw;
    }
    say("converted " + join(options.columns, ", "));
    return Exit::ok;
}

}  // namespace

Command convert_command() {
    static ConvertArguments options;
    return {
        .name = "convert",
        .summary = "Move columns onto the generator, without blocking their tables",
        .examples =
            "  idgenctl convert --shard 5 --dry-run users.id posts.id\n"
            "  idgenctl convert --node users.id --also likes.likeable_id\n"
            "  idgenctl convert --abort",
        .options =
            {
                {"TABLE.COLUMN", &options.columns, "The columns that get the new default"},
                {.names = "--shard",
                 .value = &options.shard,
                 .help = "The default becomes next_shard_id(N)",
                 .value_name = "N",
                 .range = Range{0, 65535}},
                {"--node", &options.node, "The default becomes next_node_id()"},
                {"--layout", &options.layout, "The ids' layout (default: default)", "LAYOUT"},
                {"--also", &options.also,
                 "Widen a column that holds such ids without a foreign key", "TABLE.COLUMN"},
                {"--abort", &options.abort, "Undo the database's unfinished conversion"},
                dry_run_option(options.dry_run),
            },
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
