#include "ctl/move/preflight.h"

#include <filesystem>

#include "ctl/catalog/dependencies.h"
#include "ctl/move/restore.h"
#include "ctl/router/reach.h"

namespace idgen::ctl {
namespace {

void check_programs(const Move& move, Obstacles& obstacles) {
    const DumpProgram dump = find_dump_program(move);
    const int source_version = move.source.db().major_version();
    obstacles.add_if(dump.version < source_version,
                     R"(%s is version %s, too old for node "%s", version %s: see --bindir)",
                     dump.path, dump.version, move.source.name, source_version);
    // This refuses if there is none.
    find_program("psql", std::filesystem::path(dump.path).parent_path());
}

void check_databases(const Move& move, Obstacles& obstacles) {
    Db& source = move.source.db();
    Db& target = move.target.db();
    const std::string& name = move.target.name;
    obstacles.add_if(!source.has_schema(move.schema()), R"(node "%s" has no schema %s)",
                     move.source.name, move.schema());
    obstacles.add_if(source.has_schema(move.retired_schema()),
                     R"(node "%s" still has an old copy: drop or rename its schema %s)",
                     move.source.name, move.retired_schema());
    obstacles.add_if(target.has_schema(move.schema()) && !has_record(move.target, move),
                     R"(node "%s" already has a schema %s)", name, move.schema());
    obstacles.add_if(!target.may_create_schema(),
                     R"(this user may not create a schema on node "%s")", name);
    obstacles.add_if(source.extension_schema() != target.extension_schema(),
                     R"(idgen is in schema %I on node "%s", but in %I on "%s")",
                     source.extension_schema(), move.source.name, target.extension_schema(), name);
    obstacles.add_if(source.encoding() != target.encoding(),
                     R"(the encoding of node "%s" is not %s)", name, source.encoding());
}

// The handover and what follows it are not rehearsed, so their privileges are looked up.
void check_privileges(const Move& move, Obstacles& obstacles) {
    for (const Node* node : {&move.source, &move.target}) {
        obstacles.add_each(node->db().column(R"(
                 SELECT format('%s on %s', privilege, name)
                 FROM unnest('{idgen_moves, idgen_migrations}'::text[]) name,
                     unnest('{INSERT, UPDATE, DELETE}'::text[]) privilege
                 WHERE NOT has_table_privilege(format('%I.%I', $1::text, name), privilege)
                     AND (name = 'idgen_moves' OR privilege = 'DELETE'
                          OR privilege = 'INSERT' AND $2)
                 UNION ALL
                 SELECT 'EXECUTE on idgen_advance_to' WHERE $2 AND NOT has_function_privilege(
                     format('%I.idgen_advance_to(timestamptz, boolean)', $1), 'EXECUTE')
                 UNION ALL
                 SELECT 'CREATE on the database'
                 WHERE NOT $2 AND NOT has_database_privilege(current_database(), 'CREATE'))",
                                             node->db().extension_schema(), node == &move.target),
                           R"(this user lacks %s on node "%s")", node->name);
    }
}

void check_tables(const Move& move, Obstacles& obstacles) {
    obstacles.add_each(move.source.db().column(R"(
        SELECT format('row security hides rows of %s from this user', oid::regclass) FROM pg_class
        WHERE relnamespace = to_regnamespace($1) AND row_security_active(oid)
        UNION ALL
        SELECT format('%s.%I may refer to large objects, which do not move', attrelid::regclass, attname)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
        WHERE relnamespace = to_regnamespace($1) AND relkind = 'r' AND attnum > 0
            AND 'oid'::regtype IN (t.oid, typbasetype, typelem)
            AND EXISTS (SELECT FROM pg_largeobject_metadata))",
                                               move.schema()));
}

// The target must advance its generator to the source's horizon. If that is far ahead of its clock,
// the ids of all its other shards would run ahead too.
void check_clock(const Move& move, Obstacles& obstacles) {
    const std::string horizon = move.source.db().value("SELECT @idgen@.idgen_horizon()");
    obstacles.add_if(
        !move.options.force &&
            move.target.db().test(
                "SELECT $1 > greatest(clock_timestamp(), @idgen@.idgen_horizon()) + '1 min'",
                horizon),
        R"(the ids of node "%s" reach %s, over a minute ahead of "%s": )"
        "wait, set the clocks right, or use --force",
        move.source.name, horizon, move.target.name);
}

void check_dependencies(const Move& move, Obstacles& obstacles) {
    obstacles.add_each(find_ties(move.source.db(), move.schema()),
                       "the schema is tied to an object outside it: %s");
    for (const Row& need : find_needs(move.source.db(), move.schema())) {
        obstacles.add_if(!has_object(move.target.db(), need), R"(node "%s" lacks %s)",
                         move.target.name, need.text("description"));
    }
}

// A restore gives each object its owner before it grants anything on the schema. Unless a superuser
// does that, the object's owner must be able to create in the schema already.
void check_roles(const Move& move, Obstacles& obstacles) {
    const std::string schema_owner = move.source.db().value(
        "SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = $1", move.schema());
    for (const Row& role : find_roles(move.source.db(), move.schema())) {
        const std::string name = role.text("name");
        for (const Node* node : {&move.source, &move.target}) {
            const Rows found = node->db().query(R"(
                SELECT pg_has_role(r.oid, 'USAGE') AS is_member, NOT current_setting('is_superuser')::boolean
                    AND NOT pg_has_role(r.oid, o.oid, 'USAGE') AS cannot_create
                FROM pg_roles r LEFT JOIN pg_roles o ON o.rolname = $2 WHERE r.rolname = $1)",
                                                name, schema_owner);
            if (found.empty()) {
                obstacles.add(R"(node "%s" lacks role %I)", node->name, name);
            } else if (role.flag("owns_something")) {
                obstacles.add_if(
                    !found[0].flag("is_member"),
                    R"(role %I owns part of the shard, and this user is not a member of it on node "%s")",
                    name, node->name);
                obstacles.add_if(node == &move.target && found[0].flag("cannot_create"),
                                 "role %I owns part of the shard, but not its schema: give that "
                                 "part to %I, or move as a superuser",
                                 name, schema_owner);
            }
        }
    }
}

void check_node(const Node& node, const Move& move, Obstacles& obstacles) {
    Db& db = node.db();
    obstacles.add_if(
        !db.test("SELECT pg_has_role('pg_database_owner', 'USAGE') AND "
                 "has_table_privilege($1, 'UPDATE') AND has_table_privilege($2, 'UPDATE')",
                 compose("%I.idgen_shards", db.extension_schema()),
                 compose("%I.idgen_nodes", db.extension_schema())),
        R"(this user may not change the map on node "%s")", node.name);
    obstacles.add_if(db.is_read_only(), R"(transactions on node "%s" are read-only)", node.name);
    obstacles.add_if(!lists_node(db, move.target.name),
                     R"(node "%s" does not know "%s": run "idgenctl add-node" again)", node.name,
                     move.target.name);
    obstacles.add_if(&node != &move.source && node.owns(move.shard),
                     R"(node "%s" owns the shard too)", node.name);
    obstacles.add_each(router_obstacles(move.fleet, node, move.shard, move.source, move.target),
                       R"(the router on node "%2$s" %1$s)", node.name);
}

// The move could not end while a standby lags: see protocol.h.
void check_standbys(const Move& move, Obstacles& obstacles) {
    for (const Node* node : {&move.source, &move.target}) {
        try {
            await_standbys(node->db(), move.settings().lock_timeout);
        } catch (const Error& error) {
            if (error.code != Exit::busy) {
                throw;
            }
            obstacles.add("%s: let it, or drop its slot if it is gone", error.what());
        }
    }
}

// An event trigger on the source may reject the move's DDL. Trying that DDL on the real tables
// would lock them, so it is tried on an empty table in a new schema.
void check_event_triggers(const Move& move, Obstacles& obstacles) {
    Db& source = move.source.db();
    if (!source.test("SELECT true FROM pg_event_trigger WHERE evtenabled IN ('O', 'A')")) {
        return;
    }
    const Transaction rolled_back(source);
    const Sql setup(R"(SET LOCAL application_name = 'idgenctl rehearsal';
                       CREATE SCHEMA %1$I; CREATE TABLE %1$I.t (id bigint PRIMARY KEY))",
                    move.partial_schema());
    const Sql trial(R"(
        CREATE TRIGGER idgen_freeze BEFORE INSERT ON %1$I.t EXECUTE FUNCTION idgen_private.frozen();
        ALTER TABLE %1$I.t ENABLE ALWAYS TRIGGER idgen_freeze;
        ALTER SCHEMA %1$I RENAME TO %2$I;
        DROP SCHEMA %2$I CASCADE)",
                    move.partial_schema(), move.retired_schema());
    // A failure of the setup proves nothing.
    if (const auto error = source.objection(setup) ? std::nullopt : source.objection(trial)) {
        obstacles.add("an event trigger would stop the move, or the drop of the old copy: %s",
                      error->what());
    }
}

}  // namespace

void check_move(const Move& move) {
    Obstacles obstacles;
    check_programs(move, obstacles);
    check_databases(move, obstacles);
    check_privileges(move, obstacles);
    check_tables(move, obstacles);
    check_clock(move, obstacles);
    check_dependencies(move, obstacles);
    check_roles(move, obstacles);
    check_side_effects(move, obstacles);
    for (const Node* node : move.fleet.reachable()) {
        check_node(*node, move, obstacles);
    }
    if (obstacles.lines.empty()) {
        check_event_triggers(move, obstacles);
        check_standbys(move, obstacles);
    }
    refuse_move(move, obstacles);
}

void refuse_move(const Move& move, const Obstacles& obstacles) {
    obstacles.refuse(compose(R"(cannot move shard %s to node "%s")", move.shard, move.target.name));
}

}  // namespace idgen::ctl
