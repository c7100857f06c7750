// convert: moves columns onto the generator while the application goes on using their tables.
#include "ctl/catalog/keys.h"
#include "ctl/commands/command.h"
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
    Strings schemas;
    bool all = false;
    bool force = false;
    int shard = -1;
    bool node = false;
    std::string layout = "default";
    bool keep_sequence = false;
    bool no_lastval = false;
    bool allow_publications = false;
    double max_pause = 0.5;
    bool abort = false;
    bool dry_run = false;
    bool json = false;

    bool chooses_keys() const { return all || !schemas.empty(); }
};

// The keys that were named, and those that --all or --schema chooses.
Strings keys_of(Db& db, const ConvertArguments& options) {
    if (!options.chooses_keys()) {
        return options.columns;
    }
    Strings found;
    for (const Row& key : generated_keys(db)) {
        found.push_back(key.text("key"));
    }
    Strings keys = db.column(R"(
        SELECT DISTINCT key COLLATE "C" FROM unnest($1::text[]) key, parse_ident(key) name
        JOIN pg_class c ON c.oid = format('%I.%I', name[1], name[2])::regclass
        WHERE ($2 OR relnamespace = ANY ($3::regnamespace[])) AND name[1] !~ '^idgen_'
            AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e'))
        ORDER BY 1)",
                             found, options.all, options.schemas);
    keys.insert(keys.end(), options.columns.begin(), options.columns.end());
    return keys;
}

ConvertRequest request_of(Db& db, const ConvertArguments& options, const Strings& keys) {
    ConvertRequest request{.tables = {},
                           .columns = {},
                           .keys = keys.size(),
                           .shard = options.shard,
                           .layout = options.layout,
                           .keep_sequence = options.keep_sequence,
                           .keep_lastval = !options.no_lastval,
                           .allow_publications = options.allow_publications,
                           .force = options.force};
    for (const Strings& names : {keys, options.also}) {
        for (const std::string& name : names) {
            add_column(db, request, name);
        }
    }
    return request;
}

// Whether the swap that an earlier run made was this request's.
bool is_fulfilled(Db& db, const ConvertRequest& request) {
    const std::string linked = linked_columns(db, request);
    return !db.test("SELECT bool_or(narrow) FROM unnest($1::pg_temp.linked_column[])", linked) &&
           (request.keep_sequence ? !db.test("SELECT true FROM pg_temp.widen_sequences($1)", linked)
                                  : db.test(R"(
        -- The SQL edition prints a layout as ('js53'::text)::id_layout.
        SELECT bool_and(regexp_replace(pg_get_expr(adbin, rel), '[(](''[^'']*'')::text[)]', '\1')
            IS NOT DISTINCT FROM idgen_private.convert_default($2, $3))
        FROM unnest($1::pg_temp.linked_column[]) LEFT JOIN pg_attrdef ON (adrelid, adnum) = (rel, num)
        WHERE is_key)",
                                            linked, request.shard, request.layout));
}

// Nothing has changed yet, so whatever the server objects to is a refusal.
template <typename Check>
auto refusing(Db& db, const Check& check) {
    try {
        return check();
    } catch (Error& error) {
        if (error.code == Exit::failed && !error.sqlstate.empty() && db.is_connected()) {
            error.code = Exit::refused;
        }
        throw;
    }
}

void check_usage(const ConvertArguments& options) {
    const int targets = int{options.shard >= 0} + int{options.node} + int{options.keep_sequence};
    if (!options.abort && ((options.columns.empty() && !options.chooses_keys()) || targets != 1)) {
        throw Error(
            Exit::usage,
            "TABLE.COLUMN or --all is required, and one of --shard, --node and --keep-sequence",
            "Try \"idgenctl convert --help\".");
    }
    if (options.abort && options.json) {
        throw Error(Exit::usage, "--json does not go with --abort");
    }
    if (options.keep_sequence && (options.layout != "default" || options.no_lastval)) {
        throw Error(Exit::usage, "--layout and --no-lastval do not go with --keep-sequence");
    }
}

void require_own_edition(Db& db) {
    const std::string version =
        refusing(db, [&] { return db.value("SELECT idgen_private.edition_version()"); });
    if (version != own_version()) {
        throw Error(Exit::refused,
                    "the database has idgen " + version + ", and this is idgenctl " + own_version(),
                    "Run the idgen.sql and the idgenctl of one release.");
    }
}

void prepare_session(Db& db, Settings settings, const ConvertArguments& options) {
    // An older release's conversion is undone by ALTER EXTENSION UPDATE, and not by --abort.
    settings.takes_any_version = false;
    require_own_version(db, settings);
    if (!options.abort && !options.keep_sequence && !db.has_schema("idgen_private")) {
        throw Error(Exit::refused, "the database lacks idgen",
                    "Run CREATE EXTENSION idgen or idgen.sql there first, or only widen, with "
                    "--keep-sequence.");
    }
    if (!options.keep_sequence && db.has_schema("idgen_private") && db.extension_schema().empty()) {
        require_own_edition(db);
    }
    if (db.is_read_only()) {
        throw Error(Exit::refused, "the database is read-only", "Connect to the primary.");
    }
    if (!options.dry_run) {
        lock_conversion(db);
    }
    // The waits that would hold the application up have limits of their own. A materialized view
    // must get the rows that the user's own REFRESH would give it.
    db.query(
        Sql(R"(SET lock_timeout = 0; SET default_tablespace = ''; SET check_function_bodies = off;
                    SET row_security = on; RESET TimeZone; SET idgenctl.keep_sequence = %s)",
            options.keep_sequence));
    refusing(db, [&] { load_widening(db); });
}

// The parts in which to convert the keys, once nothing speaks against it.
std::vector<ConvertRequest> plan(Db& db, const ConvertArguments& options, const Strings& keys,
                                 bool was_unfinished, Findings& findings) {
    if (keys.empty()) {
        findings.note("there is no key to convert");
        return {};
    }
    const ConvertRequest request = request_of(db, options, keys);
    if (was_unfinished && is_fulfilled(db, request)) {
        return {};
    }
    std::vector<ConvertRequest> parts = split_request(db, request, options.max_pause);
    analyze_conversion(db, request, parts, findings);
    return parts;
}

// The statements that validate the foreign keys which are NOT VALID, but for those listed before.
Strings unvalidated_keys(Db& db, const Strings& before) {
    return db.column(R"(
        SELECT format('ALTER TABLE %s VALIDATE CONSTRAINT %I;', conrelid::regclass, conname)
        FROM pg_constraint WHERE contype = 'f' AND NOT convalidated AND conparentid = 0
        EXCEPT SELECT unnest($1::text[]) ORDER BY 1)",
                     before);
}

Exit run(const Settings& common, ConvertArguments options) {
    check_usage(options);
    options.dry_run = options.dry_run || options.json;
    Settings settings = common;
    settings.max_pause = options.max_pause;
    Db db("database", settings.database, settings.lock_timeout_ms());
    prepare_session(db, settings, options);
    if (options.abort) {
        abort_conversion(db, settings, options.dry_run);
        return Exit::ok;
    }

    Findings findings(db, options.json);
    const bool was_unfinished = is_past_swap(db);
    const Strings unvalidated = was_unfinished ? Strings{} : unvalidated_keys(db, {});
    if (was_unfinished) {
        findings.note(options.dry_run ? "would finish an earlier run" : "finishing an earlier run");
        if (!options.dry_run) {
            finish_conversion(db, settings);
        }
    }
    const Strings keys = refusing(db, [&] { return keys_of(db, options); });
    std::vector<ConvertRequest> parts;
    try {
        parts = refusing(db, [&] { return plan(db, options, keys, was_unfinished, findings); });
    } catch (const Error& error) {
        if (error.code == Exit::refused) {
            findings.finish(&error);
        }
        throw;
    }
    findings.finish();
    if (options.json || keys.empty()) {
        return Exit::ok;
    }
    for (const ConvertRequest& part : parts) {
        options.dry_run ? describe_conversion(db, part) : convert_online(db, part, settings);
    }
    if (!options.dry_run) {
        say("converted " +
            (options.chooses_keys() ? counted(keys.size(), "key") : join(keys, ", ")));
        if (const Strings left = unvalidated_keys(db, unvalidated); !left.empty()) {
            warn(counted(left.size(), "foreign key") + " could not be validated",
                 "Mend the rows that refer to nothing, and run:\n  " + join(left, "\n  "));
        }
    }
    return Exit::ok;
}

}  // namespace

Command convert_command() {
    static ConvertArguments options;
    return {
        .name = "convert",
        .summary = "Widen keys, or give them idgen's ids, without blocking their tables",
        .examples =
            "  idgenctl convert --shard 5 --dry-run users.id posts.id\n"
            "  idgenctl convert --node users.id --also likes.likeable_id\n"
            "  idgenctl convert --keep-sequence --all\n"
            "  idgenctl convert --keep-sequence --all --json\n"
            "  idgenctl convert --abort",
        .options =
            {
                {"TABLE.COLUMN", &options.columns, "The keys to convert"},
                {"--all", &options.all, "Convert every serial and identity key"},
                {"--schema", &options.schemas, "Convert those of this schema", "NAME"},
                {.names = "--shard",
                 .value = &options.shard,
                 .help = "The default becomes next_shard_id(N)",
                 .value_name = "N",
                 .range = Range{0, 65535}},
                {"--node", &options.node, "The default becomes next_node_id()"},
                {"--keep-sequence", &options.keep_sequence,
                 "Only widen, and leave the serial or identity as it is"},
                {"--layout", &options.layout, "The ids' layout (default: default)", "LAYOUT"},
                {"--also", &options.also,
                 "Widen a column that holds such ids without a foreign key", "TABLE.COLUMN"},
                {"--no-lastval", &options.no_lastval,
                 "Leave out the trigger that keeps lastval() and currval() right"},
                {"--allow-publications", &options.allow_publications,
                 "The subscribers of publications for all tables are prepared"},
                {.names = "--max-pause",
                 .value = &options.max_pause,
                 .help = "The longest that a request for locks holds clients up (default: 0.5)",
                 .value_name = "SECONDS",
                 .range = Range{0.01, 1e6, "a number of seconds from 0.01 to 1000000"}},
                {"--force", &options.force, "Convert although something will break"},
                {"--json", &options.json, "Only check, and print the findings as JSON"},
                {"--abort", &options.abort, "Undo the database's unfinished conversion"},
                dry_run_option(options.dry_run),
            },
        .run = [](const Settings& settings) { return run(settings, options); },
    };
}

}  // namespace idgen::ctl
