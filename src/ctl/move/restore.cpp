#include "ctl/move/restore.h"

#include <filesystem>

#include "ctl/copy/drop_schema.h"
#include "ctl/copy/dump_reader.h"
#include "ctl/move/preflight.h"

namespace idgen::ctl {
namespace {

using Purpose = Restore::Purpose;

constexpr int statements_per_step = 100;

// psql does not cancel its statement when it is ended. These settings, copied from idgenctl's own
// session, make the server notice that its client is gone.
constexpr const char* lifeline_query = R"(
    SELECT string_agg(format('SET %I = %L;', name, setting), ' ') FROM pg_settings
    WHERE source = 'session' AND name ~ '^(tcp_|client_connection_check_|transaction_timeout)')";

std::string application_name(const Move& move, Purpose purpose) {
    return compose("idgenctl %s %s", purpose == Purpose::copy ? "copy" : "rehearsal",
                   move.schema());
}

std::string dbname_option(const Move& move, const Node& node, Purpose purpose) {
    return "--dbname=" + node.conninfo_for(application_name(move, purpose));
}

[[noreturn]] void fail(const Move& move, Purpose purpose, const std::string& message) {
    if (purpose == Purpose::rehearsal) {
        refuse_move(move, {{"in the rehearsal, " + replace_all(message, "\n", "\n    ")}});
    }
    throw Failure(message);
}

// Whether this comment from pg_dump introduces a trigger of the log or the freeze, which the copy
// must not get.
bool announces_move_trigger(const std::string& comment) {
    return std::ranges::any_of(
        std::array{"log", "log_truncate", "freeze", "freeze_rows"}, [&](const char* name) {
            return comment.find(compose(" idgen_%s; Type: TRIGGER; ", name)) != std::string::npos;
        });
}

}  // namespace

// A newer pg_dump may write what the target cannot parse. Debian's and Red Hat's packages keep each
// version's programs in a folder of its own.
DumpProgram find_dump_program(const Move& move) {
    const std::string& bindir = move.settings().bindir;
    const std::string usual = find_program("pg_dump", bindir);
    const int version = program_major_version(usual);
    const int least = move.source.db().major_version();
    const int most = std::max(least, move.target.db().major_version());
    const bool suits = !bindir.empty() || (version >= least && version <= most);
    for (int wanted = most; !suits && wanted >= least; wanted--) {
        for (const char* pattern :
             {"/usr/lib/postgresql/%s/bin/pg_dump", "/usr/pgsql-%s/bin/pg_dump"}) {
            if (std::filesystem::exists(compose(pattern, wanted))) {
                return {compose(pattern, wanted), wanted};
            }
        }
    }
    return {usual, version};
}

Restore::Restore(const Move& move, const RestorePlan& plan, Purpose purpose,
                 const std::string& output)
    : move_(move),
      plan_(plan),
      purpose_(purpose),
      encoding_(move.target.db().encoding()),
      dump_program_(find_dump_program(move).path),
      psql_(find_program("psql", std::filesystem::path(dump_program_).parent_path()),
            {"--no-psqlrc", "--no-password", "--quiet", "--echo-errors", "--set=ON_ERROR_STOP=on",
             "--no-align", "--tuples-only", "--field-separator-zero", "--record-separator-zero",
             "--output=" + output, dbname_option(move, move.target, purpose)}) {}

// The dump passes through this process, so the copy stops if idgenctl is killed. pg_dump's script
// has no COMMIT, so a dump that is cut short does no harm.
void Restore::load(const std::string& snapshot, const std::function<std::string()>& remark) {
    const Settings& settings = move_.settings();
    Strings arguments{"--no-password",
                      "--strict-names",
                      "--schema=" + move_.schema(),
                      "--encoding=" + encoding_,
                      compose("--lock-wait-timeout=%s", settings.lock_timeout_ms()),
                      dbname_option(move_, move_.source, purpose_)};
    if (!snapshot.empty()) {
        arguments.push_back("--snapshot=" + snapshot);
    }
    Process dump(dump_program_, arguments);
    DumpReader reader([&] { return dump.read(); });

    using Kind = DumpReader::Kind;
    bool begun = false;
    bool reached_rows = false;
    bool is_of_move = false;
    int64_t rows = 0;
    int64_t bytes = 0;
    const Stopwatch copying;
    Stopwatch since_shown;
    const auto show = [&](const std::string& state, const std::string& estimate) {
        show_progress(compose("%scopying: %s, %s%s%s", move_.label(), state, pretty_bytes(bytes),
                              remark ? remark() : "", estimate));
        since_shown = Stopwatch();
    };
    for (auto piece = reader.next(); piece.kind != Kind::end; piece = reader.next()) {
        if (piece.kind == Kind::entry || piece.kind == Kind::data_entry) {
            if (!std::exchange(begun, true)) {
                // This follows the SET statements at the top of the dump, and overrides some of
                // them.
                run(compose("%s BEGIN; %s", move_.target.db().value(lifeline_query),
                            plan_.settings));
            }
            count_step();
            is_of_move = announces_move_trigger(piece.text);
        }
        if (piece.kind == Kind::data_entry && !std::exchange(reached_rows, true)) {
            run_in_steps(plan_.before_rows);
        }
        if (!begun && (piece.text.starts_with("SET client_encoding") ||
                       piece.text.starts_with("SET standard_conforming_strings"))) {
            dump_settings_ += piece.text;
        }
        // pg_dump 17 sets that timeout whatever the server, and an older one does not know it.
        const bool unwanted =
            is_of_move ? piece.kind == Kind::content || piece.text.starts_with("CREATE TRIGGER ") ||
                             piece.text.starts_with("ALTER TABLE ")
                       : !begun && piece.text.starts_with("SET transaction_timeout");
        if (!unwanted) {
            send(piece.text);
        }
        bytes += std::ssize(piece.text);
        rows += piece.kind == Kind::content ? std::ranges::count(piece.text, '\n') : 0;
        if (since_shown.elapsed() > 0.25) {
            show(compose("%s of about %s rows", rows, std::max(rows, plan_.rows)),
                 time_left(copying.elapsed() * static_cast<double>(plan_.rows - rows) /
                           static_cast<double>(rows)));
        }
    }
    if (!dump.finish()) {
        fail(move_, purpose_,
             compose("pg_dump failed on node \"%s\":\n%s", move_.source.name, dump.log()));
    }
    if (reached_rows) {
        run_in_steps(plan_.at_end);
    }
    clear_progress();
    show("building indexes", "");
}

void Restore::run_in_steps(const Strings& statements) {
    for (const std::string& statement : statements) {
        count_step();
        run(statement);
    }
}

void Restore::count_step() {
    if (plan_.in_steps && ++steps_ % statements_per_step == 0) {
        run(compose("%s COMMIT; BEGIN; %s %s", renaming(move_.schema(), move_.partial_schema()),
                    renaming(move_.partial_schema(), move_.schema()), plan_.settings));
    }
}

void Restore::run(const std::string& sql) {
    send(compose("SET client_encoding = 'UTF8'; SET standard_conforming_strings = on;\n%s\n%s", sql,
                 dump_settings_));
}

void Restore::send(const std::string& bytes) {
    if (!psql_.write(bytes)) {
        finish();
        throw Failure("psql stopped reading the dump");
    }
}

void Restore::finish() {
    if (!psql_.finish()) {
        fail(move_, purpose_,
             compose("the restore failed on node \"%s\":\n%s", move_.target.name, psql_.log()));
    }
}

// A killed mover's psql that had read all its input is still running, and would commit.
void discard_restores(const Move& move) {
    move.target.db().query(R"(
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name IN ($1, $2))",
                           application_name(move, Purpose::copy),
                           application_name(move, Purpose::rehearsal));
    drop_schema(move.target.db(), move.partial_schema());
}

void copy_schema(const Move& move, const RestorePlan& plan,
                 const std::function<std::string()>& remark) {
    move.target.db().query(Sql(R"(
        CREATE SCHEMA %1$I;
        COMMENT ON SCHEMA %1$I IS 'what idgenctl has yet to do to a shard that it moves here')",
                               move.work_schema()));
    Chores(move.target.db(), move.work_schema()).create();
    Restore restore(move, plan, Restore::Purpose::copy);
    restore.load({}, remark);
    restore.run_in_steps(plan.fence);
    restore.run(move.conceal() + " COMMIT;");
    restore.finish();
}

// ANALYZE runs the functions of indexes. One that fails is no reason to leave the move unfinished.
// Before the handover it may only have missed the shard's name, and is tried again afterwards.
void analyze_copy(const Move& move, const std::string& schema) {
    Db& target = move.target.db();
    const std::string settings = users_settings(target, target, schema);
    for (const std::string& table : target.column(R"(
             SELECT oid::regclass FROM pg_class
             WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p', 'm')
                 AND NOT relispartition AND pg_stat_get_last_analyze_time(oid) IS NULL)",
                                                  schema)) {
        const std::optional<Error> error = target.objection(Sql("%s ANALYZE %s", settings, table));
        if (error && schema == move.schema()) {
            warn(compose("could not analyze %s: %s", table, error->what()));
        }
    }
}

void discard_copy(const Move& move) {
    discard_restores(move);
    // A restore that was told to end may not have ended yet. CREATE SCHEMA waits until its
    // transaction has committed or rolled back.
    try {
        move.target.db().query(Sql("CREATE SCHEMA IF NOT EXISTS %I", move.schema()));
    } catch (const Error&) {
        if (!move.target.db().has_schema(move.schema())) {
            throw;
        }
    }
    for (const std::string& schema : {move.schema(), move.arriving_schema(), move.work_schema()}) {
        drop_schema(move.target.db(), schema);
    }
}

}  // namespace idgen::ctl
