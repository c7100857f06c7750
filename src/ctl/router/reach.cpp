#include "ctl/router/reach.h"

#include "ctl/catalog/node_differences.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/servers.h"
#include "ctl/router/shard_table.h"

namespace idgen::ctl {
namespace {

// The roles that may use one of the routers $1, and have a mapping for one of the servers $2.
// Behind a view, postgres_fdw connects as the view's owner, who is such a role too.
constexpr const char* users_query = R"(
    SELECT rolname FROM pg_roles r
    WHERE rolname !~ '^pg_'
        AND EXISTS (
            SELECT FROM pg_partitioned_table WHERE partrelid::regclass::text = ANY ($1)
                AND (has_any_column_privilege(r.oid, partrelid, 'SELECT, INSERT, UPDATE')
                     OR has_table_privilege(r.oid, partrelid, 'DELETE')))
        AND EXISTS (SELECT FROM pg_user_mappings WHERE srvname = ANY ($2) AND umuser IN (0, r.oid))
    ORDER BY rolname)";

constexpr const char* lacks_mapping_query = R"(
    SELECT NOT EXISTS (SELECT FROM pg_user_mappings WHERE srvid = s.oid AND (umuser = 0 OR usename = $1))
    FROM pg_foreign_server s WHERE srvname = $2)";

// Two foreign tables that show which node a connection reaches, and as whom. Any role can read them
// on any node. They are made in a transaction that is rolled back.
constexpr const char* probe_tables = R"(
    CREATE SCHEMA %1$I;
    CREATE FOREIGN TABLE %1$I.identity (node text)
        SERVER %2$I OPTIONS (schema_name 'idgen_private');
    CREATE FOREIGN TABLE %1$I.enabled_roles (role_name text)
        SERVER %2$I OPTIONS (schema_name 'information_schema');
    GRANT USAGE ON SCHEMA %1$I TO PUBLIC;
    GRANT SELECT ON %1$I.identity, %1$I.enabled_roles TO PUBLIC;
    SET LOCAL ROLE %3$I;
    SET LOCAL statement_timeout = '20 s')";

// What the roles $3 may do with the tables $2 of schema $1, and the roles $4 may not.
constexpr const char* lost_privileges_query = R"(
    SELECT privilege_type || ' on ' || c.oid::regclass
    FROM pg_class c, LATERAL (
        SELECT privilege_type, CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee) END::text
        FROM aclexplode(coalesce(relacl, acldefault('r', relowner)))
        UNION ALL VALUES ('SELECT', 'pg_read_all_data'), ('INSERT', 'pg_write_all_data'),
                         ('UPDATE', 'pg_write_all_data'), ('DELETE', 'pg_write_all_data')
    ) acl (privilege_type, role)
    WHERE relnamespace = to_regnamespace($1) AND relname = ANY ($2)
        AND privilege_type IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE')
    GROUP BY c.oid, privilege_type
    HAVING bool_or(role = ANY ($3)) AND NOT bool_or(role = '' OR role = ANY ($4))
    ORDER BY 1)";

struct Attempt {
    std::string failure;  // "" if the user got through
    Strings roles;        // those whose privileges the user has on that node
};

// Connects to the node as that user of a router would. The result is empty if idgenctl's own role
// may not make foreign tables, or may not act as that user. Give each user a new session: otherwise
// postgres_fdw would reuse a connection made under a mapping for PUBLIC, and skip its checks.
std::optional<Attempt> attempt(Db& db, const std::string& user, const Node& node) {
    // Seeing that a mapping is missing takes no privilege.
    if (db.test(lacks_mapping_query, user, server_name(node))) {
        return Attempt{"user mapping not found", {}};
    }
    const Transaction never_committed(db);
    const std::string schema = db.value("SELECT 'idgen_probe_' || pg_backend_pid()");
    bool prepared = false;
    try {
        db.query(Sql(probe_tables, schema, server_name(node), user));
        prepared = true;
        if (db.value(Sql("SELECT node FROM %I.identity", schema)) != node.name) {
            return Attempt{compose("server %I leads to another database", server_name(node)), {}};
        }
        return Attempt{"", db.column(Sql("TABLE %I.enabled_roles", schema))};
    } catch (const Error& error) {
        if (error.sqlstate.empty() || !db.is_connected()) {
            throw;
        }
        if (!prepared) {
            return std::nullopt;
        }
        const std::string message = replace_all(error.what(), db.label() + ": ", "");
        return Attempt{replace_all(message, "\n", " "), {}};
    }
}

// Why these partitions could not be pointed at another node, or would then lock users out.
Strings repointing_obstacles(Db& db, const std::vector<ForeignTable>& present, const Node& owner) {
    const std::string server = server_name(owner);
    if (!db.test("SELECT has_server_privilege(oid, 'USAGE') FROM pg_foreign_server "
                 "WHERE srvname = $1",
                 server)) {
        return {compose(R"(has no server %I that this user may use: run "idgenctl router" again)",
                        server)};
    }
    Strings obstacles;
    for (const ForeignTable& foreign : present) {
        if (!db.test("SELECT pg_has_role($1::regrole, 'USAGE')", foreign.owner)) {
            obstacles.push_back(
                compose("has a table %s that this user does not own", foreign.parent));
        }
    }
    for (const std::string& user : db.column(R"(
             SELECT usename FROM pg_user_mappings old
             WHERE srvname = $1 AND NOT EXISTS (
                 SELECT FROM pg_user_mappings WHERE srvname = $2 AND umuser IN (0, old.umuser)))",
                                             present.front().server, server)) {
        obstacles.push_back(compose("needs CREATE USER MAPPING FOR %I SERVER %I", user, server));
    }
    return obstacles;
}

Strings distinct(const std::vector<ForeignTable>& tables, std::string ForeignTable::*field) {
    std::set<std::string> values;
    for (const ForeignTable& foreign : tables) {
        values.insert(foreign.*field);
    }
    return {values.begin(), values.end()};
}

std::string locked_out(const std::string& user, const Node& node, const Attempt& failed) {
    return compose(R"(cannot reach node "%s" for role %I, through server %I: %s)", node.name, user,
                   server_name(node), failed.failure);
}

}  // namespace

Strings router_obstacles(const Fleet& fleet, const Node& router, int shard, const Node& source,
                         const Node& target) {
    const std::vector<ForeignTable> tables = foreign_tables(router.db(), shard);
    Strings obstacles =
        tables.empty() ? Strings{} : repointing_obstacles(router.db(), tables, target);
    if (!obstacles.empty() || tables.empty()) {
        return obstacles;
    }
    const std::string collations = collation_difference(router, target);
    for (const std::string& table :
         collations.empty() ? Strings{} : distinct(tables, &ForeignTable::table)) {
        for (const Row& hazard : hazards(fleet, table, collations)) {
            if (hazard.text("kind") == "router-collation") {
                obstacles.push_back(compose(R"(would give wrong answers for "%s": %s. %s)", table,
                                            hazard.text("problem"), hazard.text("cure")));
            }
        }
    }
    const Strings users = router.db().column(users_query, distinct(tables, &ForeignTable::parent),
                                             Strings{server_name(source)});
    Strings shut_out;
    for (const std::string& user : users) {
        const std::unique_ptr<Db> session = connect_node(router, fleet.settings());
        const std::optional<Attempt> after = attempt(*session, user, target);
        const std::optional<Attempt> before = attempt(*session, user, source);
        if (before && !before->failure.empty()) {
            if (after && !after->failure.empty()) {
                shut_out.push_back(locked_out(user, target, *after));
            }
            continue;  // locked out already, so the move takes nothing from this user
        }
        if (!after) {
            warn(
                compose("cannot try whether role %I reaches node \"%s\" through the router on "
                        "node \"%s\"\nOnly a member of that role can, or a superuser.",
                        user, target.name, router.name));
        } else if (!after->failure.empty()) {
            obstacles.push_back(locked_out(user, target, *after));
        } else if (before) {
            const Strings lost = source.db().column(lost_privileges_query, shard_schema(shard),
                                                    distinct(tables, &ForeignTable::table),
                                                    before->roles, after->roles);
            if (!lost.empty()) {
                obstacles.push_back(compose("maps role %I, on server %I, to a role that lacks %s",
                                            user, server_name(target), join(lost, ", ")));
            }
        }
    }
    // Users who are locked out already were skipped. If that was all of them, nothing has shown
    // that the target can be reached, so their failures to reach it are the obstacles.
    return shut_out.size() == users.size() ? shut_out : obstacles;
}

std::vector<Lockout> lockouts(const Fleet& fleet, const Node& router) {
    const std::vector<ForeignTable> tables = foreign_tables(router.db());
    if (tables.empty()) {
        return {};
    }
    const Strings in_use = distinct(tables, &ForeignTable::server);
    Strings servers;
    for (const Node& node : fleet.nodes()) {
        servers.push_back(server_name(node));
    }

    const Strings users =
        router.db().column(users_query, distinct(tables, &ForeignTable::parent), servers);
    std::vector<Lockout> found;
    std::map<std::string, std::string> shut_out;  // for each user who reaches no node, one failure
    for (const std::string& user : users) {
        const std::unique_ptr<Db> session = connect_node(router, fleet.settings());
        std::vector<Lockout> failures;
        bool reaches_any = false;
        for (const Node* node : fleet.reachable()) {
            const std::optional<Attempt> tried = attempt(*session, user, *node);
            if (tried && tried->failure.empty()) {
                reaches_any = true;
            } else if (tried && (node == &router ||
                                 std::ranges::binary_search(in_use, server_name(*node)))) {
                failures.push_back({locked_out(user, *node, *tried), false, node == &router});
            }
        }
        if (reaches_any) {
            found.insert(found.end(), failures.begin(), failures.end());
        } else if (!failures.empty()) {
            shut_out[user] = failures.front().message;
        }
    }

    // The owner has a mapping because "idgenctl router" made one, and may never use the router. So
    // its failure counts only if everyone else fails too.
    const bool works_for_nobody = shut_out.size() == users.size();
    for (const auto& [user, failure] : shut_out) {
        if (works_for_nobody ||
            !router.db().test("SELECT quote_ident($1) = $2", user, tables.front().owner)) {
            found.push_back({failure, !works_for_nobody});
        }
    }
    return found;
}

}  // namespace idgen::ctl
