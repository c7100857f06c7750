#include "ctl/router/servers.h"

#include <libpq-fe.h>

#include "ctl/db/identifier.h"

namespace idgen::ctl {
namespace {

// The options that libpq uses for the node, with those from the service file and the environment,
// which the router's server does not have. Defaults are left out, since that server's libpq may be
// too old to know them. So is whatever says who the client is, or names the client's secrets.
Keywords connection_options(const Node& node) {
    static const std::set<std::string> personal = {
        "user",           "passfile",         "sslcert",
        "sslkey",         "sslcertmode",      "service",
        "servicefile",    "application_name", "fallback_application_name",
        "client_encoding"};
    const std::unique_ptr<PGconn, decltype(&PQfinish)> unused(PQconnectStart(node.conninfo.c_str()),
                                                              PQfinish);
    const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
        PQconninfo(unused.get()), PQconninfoFree);

    Keywords found = parse_conninfo(node.conninfo);
    for (const PQconninfoOption* option = options.get();
         option != nullptr && option->keyword != nullptr; option++) {
        const std::string keyword = option->keyword;
        const std::string value = option->val != nullptr ? option->val : "";
        // PGOPTIONS is meant for idgenctl's own session, as to choose the router's schema.
        const char* unmeant = keyword == "options" ? std::getenv("PGOPTIONS") : option->compiled;
        if (personal.contains(keyword) || keyword.starts_with("oauth") ||
            *option->dispchar != '\0') {
            found.erase(keyword);
        } else if (!value.empty() && (unmeant == nullptr || value != unmeant)) {
            found[keyword] = value;
        }
    }
    found.merge(node.db().address());
    return found;
}

// Options that are not named here are the administrator's, and stay.
void set_options(Db& db, const Node& node, const Keywords& wanted) {
    Keywords present = server_options(db, node);
    for (const auto& [keyword, value] : wanted) {
        if (!present.contains(keyword) || present[keyword] != value) {
            db.query(Sql("ALTER SERVER %I OPTIONS (%s %I %L)", server_name(node),
                         present.contains(keyword) ? "SET" : "ADD", keyword, value));
        }
    }
}

// The value for a foreign server's "options", given what the user has asked for. No server detects
// a deadlock that spans nodes, so lock_timeout is what ends one. A pooler may turn away a client
// that sends settings, or ignore them, so each candidate is tried.
std::string startup_options(const Node& node, const std::string& given) {
    const std::string limit = "-c lock_timeout=15s";
    const bool has_limit = given.find("lock_timeout") != std::string::npos;
    const Strings candidates{has_limit ? given : trim(given + " " + limit), limit, ""};
    Keywords keywords = parse_conninfo(node.conninfo);
    for (const std::string& options : candidates) {
        keywords["options"] = options;
        try {
            if (Db(node.name, to_conninfo(keywords), 0)
                    .test("SELECT reset_val <> '0' FROM pg_settings WHERE name = 'lock_timeout'")) {
                return options;
            }
        } catch (const Error&) {
            check_interrupt();
        }
    }
    throw Refusal(
        compose(R"(a router cannot set lock_timeout on node "%s", as happens behind a )"
                "pooler, so a deadlock across nodes would never end",
                node.name),
        "Run ALTER DATABASE ... SET lock_timeout = '15s' there, and have the pooler reconnect.");
}

bool has_table(Db& db, const std::string& name) {
    return db.test(
        "SELECT true FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relname = $2",
        router_schema, name);
}

// Makes a foreign table that anyone may read, over a view in src/sql/router. Returns false if the
// table was there already.
bool offer_view(Db& db, const Node& node, const std::string& name, const char* view,
                const char* columns) {
    if (has_table(db, name)) {
        return false;
    }
    db.query(Sql(R"(CREATE FOREIGN TABLE %1$I.%2$I (%3$s)
                        SERVER %4$I OPTIONS (schema_name 'idgen_private', table_name %5$L);
                    GRANT SELECT ON %1$I.%2$I TO PUBLIC;
                    GRANT USAGE ON SCHEMA %1$I TO PUBLIC)",
                 router_schema, name, columns, server_name(node), view));
    return true;
}

// Importing a table that does not exist makes a connection and nothing else.
bool connects(Db& db, const std::string& server) {
    db.query("SAVEPOINT attempt");
    const bool connected = !db.objection(Sql(R"(
        SET LOCAL statement_timeout = '20 s';
        IMPORT FOREIGN SCHEMA pg_catalog LIMIT TO (nothing) FROM SERVER %I INTO %I)",
                                             server, router_schema));
    db.query("ROLLBACK TO attempt");
    return connected;
}

// The mapping normally names the role that idgenctl logs in as, and the user adds its password. A
// mapping that names none logs in as the server's operating-system account. A superuser gets that
// kind if it connects, since under peer authentication no other would.
void map_current_user(Db& db, const Node& node) {
    const std::string server = server_name(node);
    // A new mapping for this user would hide one for PUBLIC.
    if (db.test(R"(SELECT true FROM pg_user_mappings
                   WHERE srvname = $1 AND (umuser = 0 OR usename = current_user))",
                server)) {
        return;
    }
    db.query(Sql("CREATE USER MAPPING FOR CURRENT_USER SERVER %I", server));
    if (parse_conninfo(node.conninfo).contains("user") || !db.is_superuser() ||
        !connects(db, server)) {
        db.query(Sql("ALTER USER MAPPING FOR CURRENT_USER SERVER %I OPTIONS (ADD user %L)", server,
                     node.db().value("SELECT session_user")));
    }
}

}  // namespace

bool is_router(Db& db) { return db.has_schema(router_schema); }

std::string server_name(const Node& node) { return fit_identifier("idgen_" + node.name); }

Keywords server_options(Db& db, const Node& node) {
    Keywords present;
    for (const Row& option : db.query(R"(
             SELECT o.* FROM pg_foreign_server, pg_options_to_table(srvoptions) o
             WHERE srvname = $1)",
                                      server_name(node))) {
        present[option.text("option_name")] = option.text("option_value");
    }
    return present;
}

bool has_local_address(const Node& node) {
    Keywords options = connection_options(node);
    const Strings hosts = split(options[options.contains("hostaddr") ? "hostaddr" : "host"], ",");
    return std::ranges::all_of(hosts, [](const std::string& host) {
        return host.empty() || host.starts_with('/') || host.starts_with('@') ||
               lower(host) == "localhost" || host.starts_with("127.") || host == "::1";
    });
}

void require_telling_address(const Node& router, const Nodes& nodes) {
    for (const Node* node : has_local_address(router) ? nodes : Nodes{}) {
        if (!has_local_address(*node)) {
            throw Refusal(
                compose(R"(node "%s" has a local address, so a router in a copy of its )"
                        R"(server would take itself for the original, and reach node "%s")",
                        router.name, node->name),
                compose(R"(Run "idgenctl add-node %Q CONNINFO" with its machine's name.)",
                        router.name));
        }
    }
}

void require_limited_waits(const Nodes& nodes) {
    for (const Node* node : nodes) {
        startup_options(*node, "");
    }
}

void secure_server(Db& db, const Node& node) {
    const std::string server = server_name(node);
    Keywords present = server_options(db, node);
    if (present.empty()) {
        throw Refusal(compose("server %I is missing", server), R"(Run "idgenctl router" again.)");
    }
    set_options(db, node, {{"options", startup_options(node, present["options"])}});
    if (present.contains("async_capable")) {
        set_options(db, node, {{"async_capable", "false"}});
    }
    offer_view(db, node, fit_identifier(server, "_constraints"), "checked_constraints",
               "has_written boolean");
    const std::string leave = fit_identifier(server, "_truncation");
    if (offer_view(db, node, leave, "leave_to_truncate", "leave text")) {
        db.query(
            Sql("CALL idgen_private.add_admission(%L)", compose("%I.%I", router_schema, leave)));
    }
    if (local_name(db) == node.name &&
        offer_view(db, node, "own_node", "instance", "started_at timestamptz")) {
        db.query(Sql(R"(CREATE VIEW %1$I.own_node_as_owner AS TABLE %1$I.own_node;
                        GRANT SELECT ON %1$I.own_node_as_owner TO PUBLIC)",
                     router_schema));
    }
}

bool can_ask_own_node(Db& db) { return has_table(db, "own_node_as_owner"); }

void define_server(Db& db, const Node& node) {
    const Keywords wanted = connection_options(node);
    Transaction transaction(db);
    db.query(
        Sql("CREATE SERVER IF NOT EXISTS %I FOREIGN DATA WRAPPER postgres_fdw", server_name(node)));
    const Keywords present = server_options(db, node);
    if (present.contains("hostaddr") && !wanted.contains("hostaddr")) {
        // It would override the new host.
        db.query(Sql("ALTER SERVER %I OPTIONS (DROP hostaddr)", server_name(node)));
    }
    if (!present.contains("connect_timeout")) {
        set_options(db, node, {{"connect_timeout", "10"}});
    }
    set_options(db, node, wanted);
    secure_server(db, node);
    map_current_user(db, node);
    transaction.commit();
}

void drop_server(Db& db, const Node& node) {
    if (!is_router(db)) {
        return;
    }
    // DROP SERVER CASCADE would also drop foreign tables that users have made.
    Transaction transaction(db);
    for (const std::string& table : db.column(R"(
             SELECT ftrelid::regclass FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
             WHERE srvname = $1 AND 'schema_name=idgen_private' = ANY (ftoptions))",
                                              server_name(node))) {
        db.query(Sql("DROP FOREIGN TABLE %s CASCADE", table));
    }
    for (const std::string& user :
         db.column("SELECT usename FROM pg_user_mappings WHERE srvname = $1", server_name(node))) {
        db.query(Sql("DROP USER MAPPING FOR %I SERVER %I", user, server_name(node)));
    }
    db.query(Sql("DROP SERVER IF EXISTS %I", server_name(node)));
    transaction.commit();
}

}  // namespace idgen::ctl
