#include "ctl/script/migration.h"

#include "ctl/db/sqlstate.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/script/psql.h"
#include "ctl/script/psql_messages.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/interrupt.h"
#include "ctl/util/programs.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

constexpr const char* done_marker = "idgenctl: shard done";

// What psql is fed for each shard. All that comes from users is in variables.
//
// The user's script must not end the transaction, or a later failure would leave it half applied. A
// COMMIT runs the query of the WITH HOLD cursor, which raises an error. After a ROLLBACK,
// transactions are read-only, so nothing more can be written.
constexpr const char* shard_script = R"(
\set shard %1$s
\set schema %2$s
DISCARD ALL;
SET client_encoding = 'UTF8';
SET client_min_messages = warning;
SET default_transaction_read_only = on;
SET lock_timeout = :idgen_lock_timeout;
BEGIN READ WRITE;
\if %3$s
    SELECT :"idgen_schema".idgen_assign_shard(:shard, :"idgen_schema".idgen_local_node());
\endif
SELECT idgen_private.begin_migration(:shard, :'idgen_name'::pg_catalog.text,
           :'idgen_checksum'::pg_catalog.text) AS idgen_pending \gset
\if :idgen_pending
    DECLARE idgen_guard CURSOR WITH HOLD FOR SELECT idgen_private.refuse_commit();
    CREATE SCHEMA IF NOT EXISTS :"schema";
    SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', :'schema',
               pg_catalog.quote_ident(:'idgen_schema'),
               nullif(pg_catalog.current_setting('search_path'), '')), true);
    SELECT pg_catalog.jsonb_object_agg(pg_catalog.pg_get_triggerdef(t.oid), relname) AS idgen_guards
    FROM pg_catalog.pg_depend JOIN pg_catalog.pg_class c ON (c.tableoid, c.oid) = (classid, objid)
        JOIN pg_catalog.pg_trigger t ON tgrelid = c.oid
    WHERE refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass
        AND refobjid = pg_catalog.to_regnamespace(:'schema')
        AND tgname IN ('idgen_guard_ctid', 'idgen_guard_keys', 'idgen_guard_inserts') \gset
    %5$s
    CALL idgen_private.begin_confinement(:'schema');
    SET client_encoding = :'idgen_encoding';
    %7$s
    \include :idgen_file
    \set ON_ERROR_STOP on
    CLOSE idgen_guard;
    SET CONSTRAINTS ALL IMMEDIATE;
    SET client_encoding = 'UTF8';
    CALL idgen_private.require_fit_shard(%1$s, '%2$s');
    CALL idgen_private.end_confinement('%2$s');
    \if :{?idgen_guards}
        SELECT idgen_private.restore_guards(:'schema', :'idgen_guards');
    \endif
    %6$s
\endif
\if %3$s
    ROLLBACK;
\else
    SET LOCAL synchronous_commit = on;
    COMMIT;
\endif
\warn %4$s
)";

// The same for a node, where the user's own search_path comes first.
constexpr const char* node_script = R"(
\set schema ''
SET client_encoding = 'UTF8';
SET client_min_messages = warning;
SET default_transaction_read_only = on;
SET lock_timeout = :idgen_lock_timeout;
BEGIN READ WRITE;
SELECT pg_catalog.pg_advisory_xact_lock(x'6964676e'::int, -2); -- as begin_migration() does
INSERT INTO :"idgen_schema".idgen_migrations VALUES (%1$s, :'idgen_name', :'idgen_checksum');
DECLARE idgen_guard CURSOR WITH HOLD FOR SELECT idgen_private.refuse_commit();
SELECT pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ',
    nullif(pg_catalog.current_setting('search_path'), ''), pg_catalog.quote_ident(:'idgen_schema')), true);
%4$s
SET client_encoding = :'idgen_encoding';
\include :idgen_file
\set ON_ERROR_STOP on
CLOSE idgen_guard;
SET client_encoding = 'UTF8';
%5$s
\if %2$s
    ROLLBACK;
\else
    SET LOCAL synchronous_commit = on;
    COMMIT;
\endif
\warn %3$s
)";

// The checks in src/sql/files fail with this.
constexpr const char* unfit_state = "IDG01";

}  // namespace

Migration::Migration(const Node& node, const Script& script, const std::string& checksum,
                     const Settings& settings, Checks checks)
    : node_(node),
      script_(script),
      checks_(std::move(checks)),
      process_(find_program("psql", settings.bindir),
               psql_arguments(node, node.conninfo_for("idgenctl"), script,
                              {"--output=/dev/null", "--set=idgen_name=" + script.name(),
                               "--set=idgen_checksum=" + checksum,
                               compose("--set=idgen_lock_timeout=%s", settings.lock_timeout_ms())}),
               Process::Listen::to_errors, Process::Feed::to_file) {}

void Migration::fail(int shard, const std::string& output) const {
    PsqlMessages messages = read_psql_messages(output);
    if (messages.sqlstate == unfit_state) {
        // The last line is a CONTEXT that points into idgenctl's own code.
        messages.text = messages.text.substr(0, messages.text.rfind('\n'));
    }
    Error error = psql_error(messages.sqlstate,
                             compose("\"%s\" failed%s on node \"%s\":\n%s", script_.name(),
                                     shard == whole_node ? "" : compose(" for shard %s", shard),
                                     node_.name, script_.with_own_path(messages.text)));
    error.hint = "Mend the cause and run the command again: it skips what is done.";
    // psql's own errors have no SQLSTATE. One of them comes from reading its standard input, for
    // which Process gives it a directory.
    if (error.sqlstate.empty()) {
        error.hint +=
            " If the error mentions a directory, the file tried to read standard input, which a "
            "migration cannot do.";
    }
    throw Error(error);
}

std::string Migration::run(int shard, bool is_rehearsal) {
    const std::string done = compose("%s\n", done_marker);
    process_.write(
        shard == whole_node
            ? compose(node_script, shard, is_rehearsal, done_marker, checks_.before, checks_.after)
            : compose(shard_script, shard, shard_schema(shard), is_rehearsal, done_marker,
                      checks_.before, checks_.after, require_own_sequences(script_)));

    std::string output;
    while (!output.ends_with(done)) {
        const std::string more = process_.read();
        if (more.empty()) {
            fail(shard, output);
        }
        output += more;
    }
    output.resize(output.size() - done.size());
    return script_.with_own_path(read_psql_messages(output).text);
}

void Migration::rehearse(int shard, Errors errors) {
    try {
        run(shard, true);
    } catch (const Error& error) {
        const bool is_unfit =
            error.sqlstate == unfit_state || error.sqlstate == sqlstate::numeric_value_out_of_range;
        if (is_unfit || errors == Errors::all) {
            throw Error(error.code == Exit::busy ? Exit::busy : Exit::refused, error.what(),
                        "That was a rehearsal, and nothing was changed.");
        }
        check_interrupt();
    }
}

void Migration::apply(int shard) {
    const std::string warning = run(shard, false);
    has_made_changes = true;
    if (!warning.empty() && warnings_.insert(warning).second) {
        warn(shard == whole_node ? compose("node \"%s\": %s", node_.name, warning)
                                 : compose("shard %s: %s", shard, warning));
    }
}

}  // namespace idgen::ctl
