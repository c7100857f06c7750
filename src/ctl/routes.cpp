#include "routes.h"

namespace idgen::ctl {

bool is_router(Db& db) { return db.has_schema(router_schema); }

std::string server_name(const Node& node) { return fit_identifier("idgen_" + node.name); }

void define_server(Db& db, const Node& node) {
    // The router's server has not got this process's environment to fill in the address.
    Keywords wanted = parse_conninfo(node.conninfo);
    wanted.merge(node.db().address());
    const std::string user = wanted["user"];
    for (const char* keyword : {"user", "client_encoding", "fallback_application_name", "service",
                                "passfile", "sslcert", "sslkey"}) {
        wanted.erase(keyword);  // these say who the client is, and name its files
    }

    const std::string server = server_name(node);
    Transaction transaction(db);
    db.query("CREATE SERVER IF NOT EXISTS %I FOREIGN DATA WRAPPER postgres_fdw", server);
    Keywords present;
    for (const Row& option : db.query(R"(
             SELECT o.* FROM pg_foreign_server, pg_options_to_table(srvoptions) o
             WHERE srvname = %L)",
                                      server)) {
        present[option[0]] = option[1];
    }
    // Other options are the administrator's, and stay. An old hostaddr would override the host.
    if (present.contains("hostaddr") && !wanted.contains("hostaddr")) {
        db.query("ALTER SERVER %I OPTIONS (DROP hostaddr)", server);
    }
    for (const auto& [keyword, value] : wanted) {
        const auto found = present.find(keyword);
        if (found == present.end() || found->second != value) {
            db.query("ALTER SERVER %I OPTIONS (%s %I %L)", server,
                     found == present.end() ? "ADD" : "SET", keyword, value);
        }
    }
    // One for this user would hide a mapping for PUBLIC.
    if (!db.test("SELECT true FROM pg_user_mappings WHERE srvname = %L AND umuser = 0", server)) {
        db.query("CREATE USER MAPPING IF NOT EXISTS FOR CURRENT_USER SERVER %I %s", server,
                 user.empty() ? "" : format("OPTIONS (user %L)", user));
    }
    transaction.commit();
}

void drop_server(Db& db, const Node& node) {
    if (!is_router(db)) {
        return;
    }
    // Not CASCADE, which would take foreign tables of the user's own along.
    Transaction transaction(db);
    for (const std::string& user :
         db.column("SELECT usename FROM pg_user_mappings WHERE srvname = %L", server_name(node))) {
        db.query("DROP USER MAPPING FOR %I SERVER %I", user, server_name(node));
    }
    db.query("DROP SERVER IF EXISTS %I", server_name(node));
    transaction.commit();
}

std::vector<Route> routes(Db& db, int shard) {
    std::vector<Route> found;
    for (const Row& row :
         db.query(R"(
             SELECT c.oid::regclass, inhparent::regclass, pg_get_expr(relpartbound, 0),
                 relowner::regrole, srvname, t.option_value, substr(s.option_value, 7)
             FROM pg_foreign_table
                 JOIN pg_class c ON c.oid = ftrelid
                 JOIN pg_inherits ON inhrelid = ftrelid
                 JOIN pg_foreign_server fs ON fs.oid = ftserver
                 JOIN pg_options_to_table(ftoptions) s ON s.option_name = 'schema_name'
                 JOIN pg_options_to_table(ftoptions) t ON t.option_name = 'table_name'
             WHERE relnamespace = to_regnamespace(%L) AND s.option_value ~ %L
                 AND (%s < 0 OR 'schema_name=' || %L = ANY (ftoptions))
             ORDER BY s.option_value, relname)",
                  router_schema, shard_schema_pattern, shard, shard_schema(shard))) {
        found.push_back({row[0], row[1], row[2], row[3], row[4], row[5], std::stoi(row[6])});
    }
    return found;
}

void create_route(Db& db, const Route& route) {
    db.query(R"(CREATE FOREIGN TABLE %1$s PARTITION OF %s %s
                    SERVER %I OPTIONS (schema_name %L, table_name %L);
                ALTER FOREIGN TABLE %1$s OWNER TO %7$s)",
             route.name, route.parent, route.bound, route.server, shard_schema(route.shard),
             route.table, route.owner);
}

// A foreign table's server cannot be altered. Each is replaced in a transaction of its own, since
// locking two parents at once could deadlock with the router's users.
void repoint_routes(Db& db, int shard, const Node& owner) {
    for (Route& route : routes(db, shard)) {
        if (route.server == server_name(owner)) {
            continue;
        }
        route.server = server_name(owner);
        Transaction transaction(db);
        db.query("DROP FOREIGN TABLE %s", route.name);
        create_route(db, route);
        transaction.commit();
    }
}

Strings repointing_obstacles(Db& db, int shard, const Node& owner) {
    const std::vector<Route> present = routes(db, shard);
    if (present.empty()) {
        return {};
    }
    const std::string server = server_name(owner);
    if (!db.test("SELECT has_server_privilege(oid, 'USAGE') FROM pg_foreign_server "
                 "WHERE srvname = %L",
                 server)) {
        return {format(R"(has no server %I that this user may use: run "idgenctl router" again)",
                       server)};
    }
    Strings obstacles;
    for (const Route& route : present) {
        if (!db.test("SELECT pg_has_role(%L::regrole, 'USAGE')", route.owner)) {
            obstacles.push_back(format("has a table %s that this user does not own", route.parent));
        }
    }
    for (const std::string& user : db.column(R"(
             SELECT usename FROM pg_user_mappings old
             WHERE srvname = %L AND NOT EXISTS (
                 SELECT FROM pg_user_mappings WHERE srvname = %L AND umuser IN (0, old.umuser)))",
                                             present.front().server, server)) {
        obstacles.push_back(format("needs CREATE USER MAPPING FOR %I SERVER %I", user, server));
    }
    return obstacles;
}

}  // namespace idgen::ctl
