#include "ctl/script/exec.h"

#include "ctl/fleet/locks.h"
#include "ctl/script/psql.h"
#include "ctl/util/process.h"

namespace idgen::ctl {
namespace {

// psql ends each record with a zero byte, which no value can hold. These unlikely strings mark the
// start of a result, the end of a field, and a null.
constexpr const char* title = "\x01idgenctl title\x01";
constexpr const char* separator = "\x01idgenctl field\x01";
constexpr const char* null = "\x01idgenctl null\x01";

// psql's own session holds the locks, since it can outlive idgenctl. The script's statements get no
// lock_timeout, which would leave the index of a CREATE INDEX CONCURRENTLY invalid.
constexpr const char* shard_script = R"(
\set shard %1$s
\set schema %2$s
SET client_min_messages = notice;
BEGIN;
SET LOCAL lock_timeout = %3$s;
SELECT %4$s \gset idgen_
COMMIT;
SELECT :"idgen_schema".shard_node(:shard) IS DISTINCT FROM :"idgen_schema".idgen_local_node() AS gone,
    EXISTS (SELECT FROM :"idgen_schema".idgen_moves WHERE shard = :shard) AS moving,
    idgen_private.confine(:'schema') AS confined \gset idgen_
\if :idgen_moving
    DO $$ BEGIN RAISE 'the move of this shard is unfinished'; END $$;
\elif :idgen_gone
    DO $$ BEGIN RAISE SQLSTATE %5$L USING MESSAGE = 'the shard has left this node'; END $$;
\endif
%6$s
DO $$ BEGIN
    IF pg_catalog.now() <> pg_catalog.statement_timestamp() THEN
        RAISE 'the script left its transaction open, so that was rolled back';
    END IF;
    PERFORM idgen_private.confine('');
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
                    throw Failure("the script has changed psql's format", own_format_hint);
                }
            }
        }
        if (!trim(records.back()).empty()) {
            results.push_back({{"output"}, {{trim(records.back())}}});
        }
    }
}

}  // namespace

void exec_in_shard(const Node& node, int shard, const Script& script, const Settings& settings,
                   std::vector<Result>& results) {
    Process psql(
        find_program("psql", settings.bindir),
        psql_arguments(node, node.conninfo_for("idgenctl exec") + " client_encoding=UTF8", script,
                       {"--no-align", "--record-separator-zero", "--pset=footer=off",
                        compose("--pset=title=%s", title), compose("--pset=null=%s", null),
                        compose("--field-separator=%s", separator)}),
        Process::Listen::to_output, Process::Feed::to_file);
    psql.write(compose(shard_script, shard, shard_schema(shard), settings.lock_timeout_ms(),
                       keep_in_place(shard), shard_has_left, inclusion(true)));
    read_results(psql.read_to_end(), results);
    if (!psql.finish()) {
        throw psql_error(script, psql.log());
    }
    const std::string warning = script.with_own_path(read_psql_messages(psql.log()).text);
    if (!warning.empty()) {
        warn(compose("shard %s: %s", shard, warning));
    }
}

}  // namespace idgen::ctl
