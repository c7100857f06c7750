// convert: moves columns onto the generator while the application goes on using their tables.
#include "ctl/catalog/keys.h"
#include "ctl/commands/command.h"
#include "ctl/convert/progress.h"
#include "ctl/convert/steps.h"
#include "ctl/fleet/locks.h"

namespace idgen::ctl {
namespace {

struct ConvertArguments : ConvertRequest {
    Strings named;
    Strings also;
    Strings schemas;
    bool all = false;
    bool node = false;
    bool no_lastval = false;
    double max_pause = 0.5;
    bool abort = false;

    bool chooses_keys() const { return all || !schemas.empty(); }
} options;

// The keys that were named, and those that --all or --schema chooses.
Strings keys_of(Db& db) {
    if (!options.chooses_keys()) {
        return options.named;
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
    append(keys, options.named);
    return keys;
}

ConvertRequest request_of(Db& db, const Strings& keys) {
    ConvertRequest request = options;
    request.keys = keys.size();
    request.keep_lastval = !options.no_lastval;
    for (const Strings& names : {keys, options.also}) {
        for (const std::string& name : names) {
            add_column(db, request, name);
        }
    }
    return request;
}

// Whether the columns are as the request would leave them.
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
        if (db.is_objection(error)) {
            error.code = Exit::refused;
        }
        throw;
    }
}

void check_usage(const Settings& settings) {
    const int targets = int{options.shard >= 0} + int{options.node} + int{options.keep_sequence};
    require_usage(
        "convert",
        options.abort || ((!options.named.empty() || options.chooses_keys()) && targets == 1),
        "TABLE.COLUMN or --all is required, and one of --shard, --node and --keep-sequence");
    require_usage("convert", !options.abort || !settings.json, "--json does not go with --abort");
    require_usage("convert",
                  !options.keep_sequence || (options.layout == "default" && !options.no_lastval),
                  "--layout and --no-lastval do not go with --keep-sequence");
}

void require_own_edition(Db& db) {
    const std::string version =
        refusing(db, [&] { return db.value("SELECT idgen_private.edition_version()"); });
    if (version != own_version()) {
        throw Refusal(
            "the database has idgen " + version + ", and this is idgenctl " + own_version(),
            "Run the idgen.sql and the idgenctl of one release.");
    }
}

void prepare_session(Db& db, Settings settings) {
    // An older release's conversion is undone by ALTER EXTENSION UPDATE, and not by --abort.
    settings.takes_any_version = false;
    require_own_version(db, settings);
    if (!options.abort && !options.keep_sequence && !db.has_schema("idgen_private")) {
        throw Refusal("the database lacks idgen",
                      "Run CREATE EXTENSION idgen or idgen.sql there first, or only widen, with "
                      "--keep-sequence.");
    }
    if (!options.keep_sequence && db.has_schema("idgen_private") && db.extension_schema().empty()) {
        require_own_edition(db);
    }
    if (db.is_read_only()) {
        throw Refusal("the database is read-only", "Connect to the primary.");
    }
    if (!settings.dry_run) {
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
std::vector<ConvertRequest> plan(Db& db, const Strings& keys, bool was_unfinished,
                                 Findings& findings) {
    if (keys.empty()) {
        findings.note("there is no key to convert");
        return {};
    }
    const ConvertRequest request = request_of(db, keys);
    if (was_unfinished && is_fulfilled(db, request)) {
        return {};
    }
    const Scope whole(db, request);
    std::vector<ConvertRequest> parts = split_request(db, request, whole, options.max_pause);
    analyze_conversion(db, request, whole, parts, findings);
    if (request.keep_sequence && is_fulfilled(db, request) && !db.has_schema(work_schema) &&
        swapped_tables(db).empty()) {
        findings.note("there is nothing to do: the columns and sequences are bigint already");
        return {};
    }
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

Exit run(const Settings& common) {
    check_usage(common);
    Settings settings = common;
    settings.dry_run = settings.dry_run || settings.json;
    settings.max_pause = options.max_pause;
    Db db("database", settings.database, settings.lock_timeout_ms());
    prepare_session(db, settings);
    if (options.abort) {
        abort_conversion(db, settings);
        return Exit::ok;
    }

    Findings findings(db, settings.json);
    const bool was_unfinished = is_past_swap(db);
    const Strings unvalidated = was_unfinished ? Strings{} : unvalidated_keys(db, {});
    if (was_unfinished) {
        findings.note(settings.dry_run ? "would finish an earlier run"
                                       : "finishing an earlier run");
        if (!settings.dry_run) {
            finish_conversion(db, settings);
        }
    }
    const Strings keys = refusing(db, [&] { return keys_of(db); });
    std::vector<ConvertRequest> parts;
    try {
        parts = refusing(db, [&] { return plan(db, keys, was_unfinished, findings); });
    } catch (const Error& error) {
        if (error.code == Exit::refused) {
            findings.finish(&error);
        }
        throw;
    }
    findings.finish();
    if (settings.json || keys.empty() || (parts.empty() && !was_unfinished)) {
        return Exit::ok;
    }
    for (const ConvertRequest& part : parts) {
        settings.dry_run ? describe_conversion(db, part) : convert_online(db, part, settings);
    }
    if (!settings.dry_run) {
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

Command convert_command(Settings& settings) {
    return {
        .name = "convert",
        .summary = "Widen keys, or give them idgen's ids, without blocking their tables",
        .examples =
            "  idgenctl convert --shard 5 --dry-run users.id posts.id\n"
            "  idgenctl convert --node users.id --also likes.likeable_id\n"
            "  idgenctl convert --keep-sequence --all\n"
            "  idgenctl convert --keep-sequence --all --json\n"
            "  idgenctl convert --abort",
        .options = {{"TABLE.COLUMN", &options.named, "The keys to convert"},
                    {"--all", &options.all, "Convert every serial and identity key"},
                    {"--schema", &options.schemas, "Convert those of this schema", "NAME"},
                    {"--shard", &options.shard, "The default becomes next_shard_id(N)", "N",
                     Range{0, 65535}},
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
                    {"--max-pause", &options.max_pause,
                     "The longest that a request for locks holds clients up (default: 0.5)",
                     "SECONDS", Range{0.01, 1e6}},
                    {"--force", &options.force, "Convert although something will break"},
                    {"--json", &settings.json, "Only check, and print the findings as JSON"},
                    {"--abort", &options.abort, "Undo the database's unfinished conversion"},
                    dry_run_option(settings)},
        .run = run,
    };
}

}  // namespace idgen::ctl
