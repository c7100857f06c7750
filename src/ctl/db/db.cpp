#include "ctl/db/db.h"

#include <libpq-fe.h>

namespace idgen::ctl {
namespace {

// Settings that a role or a database may have changed and that idgenctl relies on. Going through
// pg_settings skips those which this version of the server lacks.
constexpr const char* session_settings = R"(
    SELECT set_config(name, wanted, false)
    FROM (VALUES
        -- A step that was reported must survive a crash.
        ('synchronous_commit', CASE current_setting('synchronous_commit')
                               WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END),
        ('default_transaction_isolation', 'read committed'),
        ('lock_timeout', $1::text), ('statement_timeout', '0'), ('transaction_timeout', '0'),
        ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
        -- Free our locks even if this machine vanishes.
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
        ('tcp_user_timeout', $2::text),
        -- Two nodes must show all rows, and print equal values alike.
        ('row_security', 'off'), ('DateStyle', 'ISO, YMD'), ('IntervalStyle', 'postgres'),
        ('TimeZone', 'UTC'), ('extra_float_digits', '3'), ('bytea_output', 'hex'),
        ('lc_monetary', 'C'), ('quote_all_identifiers', 'off'),
        ('standard_conforming_strings', 'on'), ('client_min_messages', 'warning'), ('jit', 'off')
    ) AS setting (name, wanted)
    JOIN pg_settings USING (name))";

// Frees our locks if idgenctl is killed during a long statement. Not every platform can.
constexpr const char* watch_client = R"(
    DO $$ BEGIN
        SET client_connection_check_interval = 250;
    EXCEPTION WHEN invalid_parameter_value THEN
    END $$)";

// A pooler in transaction mode would hand idgenctl's settings and advisory locks on to the
// application. No pooler tells its mode. But only in session mode does each of two clients keep a
// backend to itself, whichever of them spoke last.
void refuse_transaction_pooler(const std::string& label, Connection& first,
                               const std::string& conninfo, double seconds) {
    Connection second(label, conninfo, Silence(label, seconds));
    if (!second.is_open()) {
        second.fail();
    }
    const auto backend_of = [&](Connection& client) {
        return client.execute("SELECT pg_catalog.pg_backend_pid()", {}, Silence(label, seconds))
            .at(0)
            .first();
    };
    const std::string of_first = backend_of(first);
    const std::string of_second = backend_of(second);
    // Each asks twice running, because strict turns would not show up a pool that rotates.
    for (int round = 0; round < 3; round++) {
        if (of_first == of_second || backend_of(second) != of_second ||
            backend_of(first) != of_first || backend_of(first) != of_first ||
            backend_of(second) != of_second) {
            throw Refusal(
                compose("%s: the connection leads to a pooler in transaction mode", label),
                "Connect to the server itself, or to a pooler in session mode.");
        }
    }
}

}  // namespace

Db::Db(std::string label, const std::string& conninfo, int lock_timeout_ms)
    : label_(std::move(label)),
      conninfo_(client_conninfo(conninfo, "idgenctl") + " client_encoding=UTF8"),
      lock_timeout_ms_(lock_timeout_ms) {
    connect(outage_timeout());
    // Further sessions must reach this same server, even if the string lists several. They need no
    // connect_timeout, because their callers limit the wait.
    conninfo_ += compose(" %s connect_timeout=0", connection_->server());
}

void Db::connect(double seconds) {
    auto connection = std::make_unique<Connection>(label_, conninfo_, Silence(label_, seconds));
    if (!connection->is_open()) {
        connection->fail();
    }
    connection_ = std::move(connection);

    const Row session =
        row("SELECT pg_catalog.pg_backend_pid() AS pid, pg_catalog.current_schema() AS schema");
    pid_ = session.integer("pid");
    if (pid_ != PQbackendPID(connection_->get())) {  // a pooler or a proxy makes that one up
        refuse_transaction_pooler(label_, *connection_,
                                  compose("%s %s", conninfo_, connection_->server()), seconds);
    }
    witness_.reset();
    default_schema_ = session.text("schema");
    query("SET search_path = pg_catalog, pg_temp");
    query(session_settings, lock_timeout_ms_, static_cast<int>(outage_timeout() * 1000));
    query(watch_client);
    find_extension();
}

bool Db::shows_life() {
    if (!witness_) {
        witness_ = witness();
    }
    return witness_->saw_work();
}

Rows Db::execute(const Sql& sql, std::initializer_list<Parameter> parameters, const CopyEnd& copy) {
    const std::string text = sql.text(extension_schema_);
    std::vector<const char*> values;
    for (const Parameter& parameter : parameters) {
        values.push_back(parameter.text ? parameter.text->c_str() : nullptr);
    }
    return connection_->execute(
        text, values, Silence(label_, stall_timeout(), [this] { return shows_life(); }), copy);
}

void Db::pipe(const Sql& copy_out, Db& to, const Sql& copy_in) {
    const auto give = [&](const Sink& sink) { execute(copy_out, {}, {.take = sink, .give = {}}); };
    to.execute(copy_in, {}, {.take = {}, .give = give});
}

void Db::copy_in(const Sql& sql, std::string_view rows) {
    execute(sql, {}, {.take = {}, .give = [&](const Sink& sink) { sink(rows); }});
}

Strings Db::first_column(const Rows& rows) {
    Strings values;
    for (const Row& row : rows) {
        values.push_back(row.first());
    }
    return values;
}

bool Db::has_schema(const std::string& name) {
    return test("SELECT true FROM pg_namespace WHERE nspname = $1", name);
}

bool Db::is_read_only() { return test("SELECT current_setting('transaction_read_only')::boolean"); }

bool Db::is_superuser() { return test("SELECT current_setting('is_superuser')::boolean"); }

bool Db::may_create_schema() {
    return test("SELECT has_database_privilege(current_database(), 'CREATE')");
}

std::string Db::encoding() { return value("SHOW server_encoding"); }

void Db::find_extension() {
    const Rows found = query(R"(
        SELECT nspname, extversion FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
        WHERE extname = 'idgen')");
    extension_schema_ = found.empty() ? "" : found.front().text("nspname");
    extension_version_ = found.empty() ? "" : found.front().text("extversion");
}

// Comparing addresses or identifiers would not do: one database can have several addresses, and a
// physical clone has its original's identifiers. But only sessions in the same database see each
// other's advisory locks.
bool Db::is_same_database(Db& other) {
    const std::string key = value("SELECT hashtextextended(gen_random_uuid()::text, 0)");
    query("SELECT pg_advisory_lock($1::bigint)", key);
    const bool same = !other.test("SELECT pg_try_advisory_xact_lock($1::bigint)", key);
    query("SELECT pg_advisory_unlock($1::bigint)", key);
    return same;
}

bool Db::is_connected() const { return connection_->is_open(); }

int Db::major_version() const { return PQserverVersion(connection_->get()) / 10000; }

Keywords Db::address() const {
    const PGconn* connection = connection_->get();
    return {
        {"host", PQhost(connection)}, {"port", PQport(connection)}, {"dbname", PQdb(connection)}};
}

Transaction::Transaction(Db& db) : db_(db) { db_.query("BEGIN"); }

Transaction::~Transaction() {
    try {
        if (open_) {
            db_.query("ROLLBACK");
        }
    } catch (const std::exception&) {
        // The connection now takes no statement, so the transaction cannot commit.
    }
}

void Transaction::commit() {
    open_ = false;
    db_.query("COMMIT");
}

}  // namespace idgen::ctl
