#include "ctl/script/exec.h"

#include <utility>

#include "ctl/db/sqlstate.h"
#include "ctl/fleet/locks.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/script/psql.h"
#include "ctl/script/psql_messages.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"
#include "ctl/util/process.h"
#include "ctl/util/programs.h"

namespace idgen::ctl {
namespace {

// psql ends each record with a zero byte, which no value can hold. These unlikely strings mark the
// start of a result, the end of a field, and a null.
constexpr const char* title = "\x01idgenctl title\x01";
constexpr const char* separator = "\x01idgenctl field\x01";
constexpr const char* null = "\x01idgenctl null\x01";

// psql's own session holds the locks, since it can outlive idgenctl. The script's statements get no
// lock_timeout, which would leave the index of a CREATE INDEX CONCURRENTLY invalid.
//
// If what the script changes may lie outside the shard, as when a name falls through the
// search_path, it is confined as a migration is. That takes a single transaction.
constexpr const char* shard_script = R"(
\set shard %1$s
\set schema %2$s
SET client_min_messages = warning;
BEGIN;
SET LOCAL lock_timeout = %3$s;
SELECT %4$s \gset idgen_
COMMIT;
SELECT :"idgen_schema".shard_node(:shard) IS DISTINCT FROM :"idgen_schema".idgen_local_node() AS gone,
    EXISTS (SELECT FROM :"idgen_schema".idgen_moves WHERE shard = :shard) AS moving,
    pg_catalog.set_config('search_path', pg_catalog.concat_ws(', ', :'schema',
        pg_catalog.quote_ident(:'idgen_schema'),
        nullif(pg_catalog.current_setting('search_path'), '')), false) AS path \gset idgen_
\if :idgen_moving
    DO $$ BEGIN RAISE 'the move of this shard is unfinished'; END $$;
\elif :idgen_gone
    DO $$ BEGIN RAISE SQLSTATE %5$L USING MESSAGE = 'the shard has left this node'; END $$;
\endif
SET client_encoding = :'idgen_encoding';
%8$s
SELECT %7$s OR EXISTS (
    SELECT FROM (SELECT relname, relnamespace FROM pg_catalog.pg_class
                 WHERE relname = ANY (%6$L) AND pg_catalog.pg_table_is_visible(oid)
                 UNION ALL SELECT typname, typnamespace FROM pg_catalog.pg_type
                 WHERE typname = ANY (%6$L) AND pg_catalog.pg_type_is_visible(oid)
                 UNION ALL SELECT proname, pronamespace FROM pg_catalog.pg_proc
                 WHERE proname = ANY (%6$L) AND pg_catalog.pg_function_is_visible(oid)) found
    WHERE relnamespace::pg_catalog.regnamespace::pg_catalog.text NOT IN (:'schema', 'pg_catalog')
) AS confined \gset idgen_
\if :idgen_confined
    SET default_transaction_read_only = on;
    BEGIN READ WRITE;
    DECLARE idgen_guard CURSOR WITH HOLD FOR SELECT idgen_private.refuse_commit();
    CALL idgen_private.begin_confinement(:'schema');
\endif
\include :idgen_file
\set ON_ERROR_STOP on
\if :idgen_confined
    CLOSE idgen_guard;
    SET CONSTRAINTS ALL IMMEDIATE;
    CALL idgen_private.require_fit_shard(%1$s, '%2$s');
    CALL idgen_private.end_confinement('%2$s');
    COMMIT;
\endif
DO $$ BEGIN
    IF pg_catalog.now() <> pg_catalog.statement_timestamp() THEN
        RAISE 'the script left its transaction open, so that was rolled back';
    END IF;
END $$;
)";

// Parses psql's output. Text that is not the result of a query, such as the output of \echo or
// COPY, becomes a result with the one column "output".
void read_results(const std::string& output, std::vector<Result>& results) {
    const std::string end(1, '\0');
    bool is_first = true;
    for (const std::string& part : split(output, title + end)) {
        const Strings records = split(part, end);
        if (!std::exchange(is_first, false)) {
            Result& result = results.emplace_back(Result{split(records.front(), separator), {}});
            for (size_t i = 1; i + 1 < records.size(); i++) {
                auto& row = result.rows.emplace_back();
                for (const std::string& value : split(records[i], separator)) {
                    row.push_back(value == null ? std::nullopt : std::optional(value));
                }
                if (row.size() != result.columns.size()) {
                    results.pop_back();
                    throw Error(Exit::failed, "the script has changed psql's format",
                                "exec formats the rows itself. For another format, use --json.");
                }
            }
        }
        if (!trim(records.back()).empty()) {
            results.push_back({{"output"}, {{trim(records.back())}}});
        }
    }
}

}  // namespace

void require_plain_output(const Script& script) {
    for (const std::string& line : split(replace_all(script.text(), ";", "\n"), "\n")) {
        const std::string command = split(trim(line), " ").front();
        if ((command.starts_with('\\') &&
             std::string_view(R"(\t \x \a \H \C \f \pset )").find(command + " ") !=
                 std::string_view::npos) ||
            trim(line).ends_with("\\gx")) {
            throw Error(Exit::refused, compose(R"(exec cannot take "%s")", trim(line)),
                        "exec formats the rows itself. For another format, use --json.");
        }
    }
}

void exec_in_shard(const Node& node, int shard, const Script& script, const Settings& settings,
                   std::vector<Result>& results) {
    Process psql(
        find_program("psql", settings.bindir),
        psql_arguments(node, node.conninfo_for("idgenctl exec") + " client_encoding=UTF8", script,
                       {"--no-align", "--record-separator-zero", "--pset=footer=off",
                        compose("--pset=title=%s", title), compose("--pset=null=%s", null),
                        compose("--field-separator=%s", separator)}),
        Process::Listen::to_output, Process::Feed::to_file);
    const Targets& targets = script.targets();
    psql.write(
        compose(shard_script, shard, shard_schema(shard), settings.lock_timeout_ms(),
                keep_in_place(shard), shard_has_left,
                Parameter(Strings(targets.names.begin(), targets.names.end())).text.value_or(""),
                targets.reaches_further, require_own_sequences(script)));
    read_results(psql.read_to_end(), results);
    const bool succeeded = psql.finish();

    const PsqlMessages messages = read_psql_messages(psql.log());
    std::string text = script.with_own_path(messages.text);
    if (messages.sqlstate == sqlstate::active_sql_transaction ||
        messages.sqlstate == sqlstate::invalid_transaction_termination) {
        text +=
            "\nA script runs in one transaction if it has CASCADE, or a name that leads outside "
            "the shard. Give that name its schema, or run this statement by itself.";
    }
    if (!succeeded) {
        throw psql_error(messages.sqlstate, text.empty() ? "psql was ended" : text);
    }
    if (!text.empty()) {
        warn(compose("shard %s: %s", shard, text));
    }
}

}  // namespace idgen::ctl
