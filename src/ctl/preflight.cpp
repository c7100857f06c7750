// Everything that can be known against a move before it starts.
#include "move.h"
#include "process.h"
#include "routes.h"

namespace idgen::ctl {
namespace {

void check_programs(const Move& move, const Options& options, Strings& obstacles) {
    const std::string dump = find_program("pg_dump", options.bindir);
    const std::string restore = find_program("pg_restore", options.bindir);
    const int dump_version = program_major_version(dump);
    const int restore_version = program_major_version(restore);
    const int source_version = move.source.db().major_version();
    const int target_version = move.target.db().major_version();

    if (dump_version < source_version) {
        obstacles.push_back(
            format(R"(%s is version %s, too old for node "%s", version %s: see --bindir)", dump,
                   dump_version, move.source.name, source_version));
    } else if (restore_version < dump_version) {
        obstacles.push_back(
            format("%s is version %s, older than pg_dump: see --bindir", restore, restore_version));
    } else if (restore_version >= 17 && target_version < 17) {  // it sets transaction_timeout
        obstacles.push_back(
            format(R"(%s is version %s, too new for node "%s", version %s: see --bindir)", restore,
                   restore_version, move.target.name, target_version));
    }
}

void check_databases(const Move& move, const Options& options, Strings& obstacles) {
    Db& source = move.source.db();
    Db& target = move.target.db();
    const std::string& name = move.target.name;

    if (!source.has_schema(move.schema()) || source.has_schema(move.retired_schema())) {
        obstacles.push_back(format("node \"%s\" must have a schema %s, and none named %s",
                                   move.source.name, move.schema(), move.retired_schema()));
    }
    if (target.has_schema(move.schema()) &&
        !target.test("SELECT true FROM @idgen@.idgen_moves WHERE shard = %s", move.shard)) {
        obstacles.push_back(format("node \"%s\" already has a schema %s", name, move.schema()));
    }
    if (!target.test("SELECT has_database_privilege(current_database(), 'CREATE')")) {
        obstacles.push_back(format("this user may not create a schema on node \"%s\"", name));
    }
    if (source.extension_schema() != target.extension_schema()) {
        obstacles.push_back(format(R"(idgen is in schema %I on node "%s", but in %I on "%s")",
                                   source.extension_schema(), move.source.name,
                                   target.extension_schema(), name));
    }
    const std::string encoding = source.value("SHOW server_encoding");
    if (encoding != target.value("SHOW server_encoding")) {
        obstacles.push_back(format("the encoding of node \"%s\" is not %s", name, encoding));
    }
    for (const std::string& table :
         source.column("SELECT oid::regclass FROM pg_class "
                       "WHERE relnamespace = to_regnamespace(%L) AND row_security_active(oid)",
                       move.schema())) {
        obstacles.push_back(format("row security hides rows of %s from this user", table));
    }

    for (const std::string& column : source.column(R"(
             SELECT format('%%s.%%I', attrelid::regclass, attname)
             FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
             WHERE relnamespace = to_regnamespace(%L) AND relkind = 'r' AND attnum > 0
                 AND 'oid'::regtype IN (t.oid, typbasetype, typelem)
                 AND EXISTS (SELECT FROM pg_largeobject_metadata))",
                                                   move.schema())) {
        obstacles.push_back(format("%s may refer to large objects, which do not move", column));
    }

    // The target's other shards would have to run ahead of its clock as well.
    const std::string horizon = source.value("SELECT @idgen@.idgen_horizon()");
    if (!options.force &&
        target.test("SELECT %L > greatest(clock_timestamp(), @idgen@.idgen_horizon()) + '1 min'",
                    horizon)) {
        obstacles.push_back(format(R"(the ids of node "%s" reach %s, over a minute ahead of "%s": )"
                                   "set the clocks right, or use --force",
                                   move.source.name, horizon, name));
    }
}

bool has_object(Db& db, const Row& need) {
    try {
        db.query("SELECT pg_get_object_address(%L, %L, %L)", need[1], need[2], need[3]);
        return true;
    } catch (const Error&) {
        if (!db.is_connected()) {
            throw;
        }
        return false;
    }
}

void check_dependencies(const Move& move, Strings& obstacles) {
    const Dependencies found = find_dependencies(move.source.db(), move.schema());
    for (const std::string& tie : found.ties) {
        obstacles.push_back("the schema is tied to an object outside it: " + tie);
    }
    for (const Row& need : found.needs) {
        if (!has_object(move.target.db(), need)) {
            obstacles.push_back(format("node \"%s\" lacks %s", move.target.name, need[0]));
        }
    }
    for (const Row& role : found.roles) {
        for (const Node* node : {&move.source, &move.target}) {
            const std::string member = node->db().value(
                "SELECT pg_has_role(oid, 'USAGE') FROM pg_roles WHERE rolname = %L", role[0]);
            if (member.empty()) {
                obstacles.push_back(format("node \"%s\" lacks role %I", node->name, role[0]));
            } else if (member == "f" && role[1] == "true") {
                obstacles.push_back(format(R"(role %I owns part of the shard, and this user is )"
                                           R"(not a member of it on node "%s")",
                                           role[0], node->name));
            }
        }
    }
}

void check_node(const Node& node, const Move& move, Strings& obstacles) {
    if (!node.db().test("SELECT has_table_privilege(%L, 'UPDATE')",
                        format("%I.idgen_shards", node.db().extension_schema()))) {
        obstacles.push_back(format("this user may not change the map on node \"%s\"", node.name));
    }
    if (!node.db().test("SELECT true FROM @idgen@.idgen_nodes WHERE name = %L", move.target.name)) {
        obstacles.push_back(format(R"(node "%s" does not know "%s": run "idgenctl add-node" again)",
                                   node.name, move.target.name));
    }
    if (&node != &move.source && node.owns(move.shard)) {
        obstacles.push_back(format("node \"%s\" owns the shard too", node.name));
    }
    for (const std::string& obstacle : repointing_obstacles(node.db(), move.shard, move.target)) {
        obstacles.push_back(format("the router on node \"%s\" %s", node.name, obstacle));
    }
}

}  // namespace

void check_move(const Cluster& cluster, const Move& move, const Options& options) {
    Strings obstacles;
    check_programs(move, options, obstacles);
    check_databases(move, options, obstacles);
    check_dependencies(move, obstacles);
    for (const Node* node : cluster.reachable()) {
        check_node(*node, move, obstacles);
    }
    if (!obstacles.empty()) {
        throw Error(Exit::refused,
                    format("cannot move shard %s to node \"%s\":\n  %s", move.shard,
                           move.target.name, join(obstacles, "\n  ")),
                    move.source.owns(move.shard)
                        ? "Nothing was changed."
                        : format(R"(Its writes are still paused; "idgenctl move --abort %s" )"
                                 "resumes them.",
                                 move.shard));
    }
}

}  // namespace idgen::ctl
