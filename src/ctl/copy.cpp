// Copying a shard's schema with pg_dump and pg_restore.
#include "console.h"
#include "move.h"
#include "process.h"

namespace idgen::ctl {
namespace {

std::string application_name(const Move& move) { return "idgenctl copy " + move.schema(); }

}  // namespace

void discard_copy(const Move& move) {
    // A killed mover's pg_restore that had read all its input is still running, and would commit.
    move.target.db().query(R"(
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = %L)",
                           application_name(move));
    // Creating the schema waits for that transaction to end, whichever way it does.
    try {
        move.target.db().query("CREATE SCHEMA IF NOT EXISTS %I", move.schema());
    } catch (const Error&) {
        if (!move.target.db().has_schema(move.schema())) {
            throw;
        }
    }
    move.target.db().query("DROP SCHEMA %I CASCADE", move.schema());
}

void copy_schema(const Move& move, const Options& options) {
    const std::string application = application_name(move);
    Process dump(find_program("pg_dump", options.bindir),
                 {"--no-password", "--format=custom", "--compress=0", "--strict-names",
                  "--schema=" + move.schema(),
                  "--encoding=" + move.target.db().value("SHOW server_encoding"),
                  format("--lock-wait-timeout=%s", options.lock_timeout_ms()),
                  "--dbname=" + client_conninfo(move.source.conninfo, application)});
    Process restore(find_program("pg_restore", options.bindir),
                    {"--no-password", "--single-transaction",
                     "--dbname=" + client_conninfo(move.target.conninfo, application)});

    // The dump passes through this process, so that the copy stops if the mover is killed.
    size_t copied = 0;
    bool delivered = true;
    for (std::string bytes = dump.read(); delivered && !bytes.empty(); bytes = dump.read()) {
        delivered = restore.write(bytes);
        copied += bytes.size();
        show_progress(format("%s MB copied", copied >> 20U));
    }
    const bool dumped = dump.finish();
    if (delivered && !dumped) {
        throw Error(Exit::failed,
                    format("pg_dump failed on node \"%s\":\n%s", move.source.name, dump.log()));
    }
    clear_progress();
    show_progress(format("%s MB copied; building indexes", copied >> 20U));
    if (!restore.finish() || !dumped) {
        throw Error(Exit::failed, format("pg_restore failed on node \"%s\":\n%s", move.target.name,
                                         restore.log()));
    }
}

// No trigger can stop nextval(), so sequences are read again at the last moment.
void copy_sequences(const Move& move) {
    for (const std::string& sequence :
         move.source.db().column("SELECT oid::regclass FROM pg_class "
                                 "WHERE relnamespace = to_regnamespace(%L) AND relkind = 'S'",
                                 move.schema())) {
        const Row state =
            move.source.db().query("SELECT last_value, is_called FROM %s", sequence).at(0);
        move.target.db().query("SELECT setval(%L, %L, %L)", sequence, state[0], state[1]);
    }
}

}  // namespace idgen::ctl
