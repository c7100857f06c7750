#include "ctl/script/migration.h"

#include "ctl/db/sqlstate.h"
#include "ctl/script/psql.h"

namespace idgen::ctl {
namespace {

constexpr const char* done_marker = "idgenctl: shard done";

// What psql is fed for each shard or node.
//
// The user's script must not end the transaction, or a later failure would leave it half applied. A
// COMMIT runs the query of the WITH HOLD cursor, which raises an error. After a ROLLBACK,
// transactions are read-only, so nothing more can be written.
constexpr const char* frame = R"(
\set schema '%2$s'
\set idgen_answer {}
\if %8$s
    RESET ALL;
\else
    DISCARD ALL;
\endif
SET client_encoding = 'UTF8';
SET client_min_messages = warning;
SET default_transaction_read_only = on;
SET lock_timeout = :idgen_lock_timeout;
SET idgenctl.is_rehearsal = %4$s;
SELECT idgen_private.confine(coalesce(nullif(:'schema', ''), 'the node'));
\if %8$s
\else
    BEGIN READ WRITE;
\endif
\if %3$s
    \set shard %1$s
    SELECT :"idgen_schema".idgen_assign_shard(:shard, :"idgen_schema".idgen_local_node())
    WHERE %4$s AND NOT EXISTS (SELECT FROM :"idgen_schema".idgen_shards WHERE shard = :shard);
    SELECT idgen_private.begin_migration(:shard, :'idgen_name'::pg_catalog.text,
               :'idgen_checksum'::pg_catalog.text) AS idgen_pending \gset
    CREATE SCHEMA IF NOT EXISTS :"schema";
    SELECT idgen_private.guards_in(:'schema') AS idgen_guards \gset
    CALL idgen_private.begin_confinement(:'schema');
\else
    SELECT pg_catalog.pg_advisory_xact_lock(x'6964676e'::int, -2); -- as begin_migration() does
    INSERT INTO :"idgen_schema".idgen_migrations VALUES (%1$s, :'idgen_name', :'idgen_checksum')
    RETURNING true AS idgen_pending \gset
\endif
\if :idgen_pending
    DECLARE idgen_transaction CURSOR WITH HOLD FOR SELECT idgen_private.refuse_commit();
    %5$s
    CLOSE idgen_transaction;
    SET client_encoding = 'UTF8';
\endif
\if %9$s
    SET CONSTRAINTS ALL IMMEDIATE;
    \if %3$s
        FETCH idgen_confinement;
        SELECT idgen_private.restore_guards(:'schema', :'idgen_guards');
    \endif
\endif
SELECT idgen_private.confine('');
\if %4$s
    RESET ROLE;
    SET search_path = pg_catalog, pg_temp;
    SET standard_conforming_strings = on;
    %6$s
    \warn :idgen_answer
\else
    SET LOCAL synchronous_commit = on;
    COMMIT;
\endif
\warn %7$s
)";

constexpr const char* tidy_up = "CLOSE ALL; DEALLOCATE ALL; DISCARD TEMP;";

constexpr const char* list_parts = R"(
    SELECT jsonb_agg(part) AS idgen_answer FROM idgen_private.shard_parts(:'schema') \gset
    ROLLBACK;)";

constexpr const char* own_schema_hint =
    "A query of the catalogs finds every shard's objects. Limit it to the schema "
    "current_schema(), or use the statement's own IF NOT EXISTS.";

}  // namespace

Migration::Migration(const Node& node, const Script& script, const std::string& checksum,
                     const Settings& settings)
    : node_(node),
      script_(script),
      process_(find_program("psql", settings.bindir),
               psql_arguments(node, node.conninfo_for("idgenctl"), script,
                              {"--output=/dev/null", "--set=idgen_name=" + script.name(),
                               "--set=idgen_checksum=" + checksum,
                               compose("--set=idgen_lock_timeout=%s", settings.lock_timeout_ms())}),
               Process::Listen::to_errors, Process::Feed::to_file) {}

std::string Migration::run(int shard, Run how, const std::string& question) {
    const bool is_rehearsal = how != Run::real;
    const bool in_shard = shard != whole_node;
    process_.write(compose(frame, shard, in_shard ? shard_schema(shard) : "", in_shard,
                           is_rehearsal, inclusion(in_shard), question, done_marker,
                           how == Run::sequel, how == Run::real || how == Run::rehearsal));
    const std::string done = compose("%s\n", done_marker);
    std::string output;
    for (std::string more = process_.read(); !more.empty(); more = process_.read()) {
        output += more;
        if (output.ends_with(done)) {
            return trim(output.substr(0, output.size() - done.size()));
        }
    }
    Error error = psql_error(script_, output,
                             compose("\"%s\" failed%s on node \"%s\":\n", script_.name(),
                                     in_shard ? compose(" for shard %s", shard) : "", node_.name));
    error.hint = is_rehearsal ? "That was a rehearsal."
                              : "Mend the cause and run the command again: it skips what is done.";
    if (error.sqlstate == sqlstate::active_sql_transaction) {
        error.hint = R"(Use "idgenctl exec" for what cannot run in a transaction.)";
    } else if (how == Run::sequel && error.code != Exit::busy) {
        error.hint += compose(" It fails only after another shard has had it. %s", own_schema_hint);
    }
    // psql's own errors have no SQLSTATE. One of them comes from reading its standard input, for
    // which Process gives it a directory.
    if (error.sqlstate.empty()) {
        error.hint +=
            " If the error mentions a directory, the file tried to read standard input, which a "
            "migration cannot do.";
    }
    error.code = is_rehearsal && error.code != Exit::busy ? Exit::refused : error.code;
    throw Error(error);
}

std::string Migration::rehearse(int shard, const std::string& question) {
    return split(run(shard, Run::rehearsal, question + "\nROLLBACK;"), "\n").back();
}

void Migration::require_independence(int first, int second) {
    const std::string question = compose("%s%s", tidy_up, list_parts);
    const std::string alone = split(run(second, Run::trial, question), "\n").back();
    run(first, Run::trial, tidy_up);
    const std::string after_first = split(run(second, Run::sequel, question), "\n").back();
    const std::string part = node_.db().value(R"(
        SELECT min(part)
        FROM jsonb_array_elements_text($1) a (part) FULL JOIN jsonb_array_elements_text($2) b (part)
            USING (part)
        WHERE a.part IS NULL OR b.part IS NULL)",
                                              alone, after_first);
    if (!part.empty()) {
        throw Refusal(
            compose(R"(what "%s" does to shard %s depends on whether shard %s has had it: %s)",
                    script_.name(), second, first, part),
            own_schema_hint);
    }
}

void Migration::apply(int shard) {
    const std::string warning =
        script_.with_own_path(read_psql_messages(run(shard, Run::real, "")).text);
    has_made_changes = true;
    if (!warning.empty() && warnings_.insert(warning).second) {
        warn(compose("%s: %s", place_name(node_, shard), warning));
    }
}

}  // namespace idgen::ctl
