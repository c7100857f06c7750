// router: two partitioned tables over the shards' tables. TABLE finds a row by its id, and TABLE_in
// sends a new row to the shard of its key. Running it again brings them up to date.
#include "cluster.h"
#include "commands.h"
#include "console.h"
#include "router_columns.h"
#include "routes.h"

namespace idgen::ctl {
namespace {

struct Parent {
    std::string name;
    std::string partitioning;
    bool by_hash;
    bool for_inserts;
};

std::string key_partitioning(Db& db, const Column& key, size_t shards, const Options& options) {
    const bool integer = key.type == "bigint" || key.type == "integer" || key.type == "smallint";
    const bool text = key.type == "text" || key.type == "uuid" ||
                      (key.type.starts_with("character varying") && !key.type.ends_with("]"));
    if (key.made_by_owner) {
        throw Error(Exit::refused, format("column \"%s\" is filled in by the shard", key.name),
                    "--key names the column whose value chooses a new row's shard.");
    }
    if (options.key_is_id ? key.type != "bigint" : !integer && !text) {
        throw Error(Exit::refused,
                    format("column \"%s\" of type %s cannot be the key", key.name, key.type),
                    "A key is an integer, text or a uuid; with --key-is-id, a bigint.");
    }
    const char* pattern = options.key_is_id ? "HASH (%2$I %1$I.id_shard_ops)"
                          : integer         ? "LIST (%I.shard_for_key(%I::bigint, %s))"
                                            : "LIST (%I.shard_for_text(%I::text, %s))";
    return format(pattern, db.extension_schema(), key.name, shards);
}

// postgres_fdw sends NULL for a column that an INSERT leaves out, but DEFAULT for a generated one.
std::string definition(const Column& column, const Parent& parent) {
    const bool generated = column.made_by_owner && parent.for_inserts;
    return format("%I %s%s", column.name, column.type,
                  generated ? " GENERATED ALWAYS AS (NULL) STORED" : "");
}

// Alters rather than replaces an existing table, so that grants and views on it stay.
void define_parent(Db& db, const std::string& table, const Parent& parent, Columns columns) {
    Transaction transaction(db);
    Strings definitions;
    for (const Column& column : columns) {
        definitions.push_back(definition(column, parent));
    }
    db.query("CREATE TABLE IF NOT EXISTS %s (%s) PARTITION BY %s", table, join(definitions, ", "),
             parent.partitioning);
    db.query("COMMENT ON TABLE %s IS %L", table, "idgenctl router: " + parent.partitioning);

    for (const Row& old : db.query(R"(
             SELECT attname, format_type(atttypid, atttypmod), attgenerated <> '' FROM pg_attribute
             WHERE attrelid = %L::regclass AND attnum > 0 AND NOT attisdropped)",
                                   table)) {
        const auto now = find_column(columns, old[0]);
        if (now == columns.end() ||
            definition(*now, parent) != definition({old[0], old[1], "", old[2] == "t"}, parent)) {
            db.query("ALTER TABLE %s DROP COLUMN %I", table, old[0]);
        }
    }
    for (const Column& column : columns) {
        db.query("ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s", table, definition(column, parent));
        if (!column.made_by_owner) {
            db.query("ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s", table, column.name,
                     column.default_value.empty() ? "NULL" : column.default_value);
        }
    }
    transaction.commit();
}

// One transaction a partition: thousands in one would not fit the lock table.
void define_partitions(const Cluster& cluster, const ShardMap& map, const std::string& table,
                       const Parent& parent, const Options& options) {
    Db& db = cluster.entry_node().db();
    const Row stored =
        db.query("SELECT oid::regclass, relowner::regrole FROM pg_class WHERE oid = %L::regclass",
                 table)
            .at(0);
    std::map<int, std::string> servers;
    for (const Route& route : routes(db)) {
        if (route.parent == stored[0]) {
            servers[route.shard] = route.server;
        }
    }
    for (const auto& [shard, owner] : map) {
        show_progress(parent.name, static_cast<size_t>(shard), map.size());
        const Node& node = cluster.node(owner);
        if (!servers.contains(shard)) {
            const std::string name = fit_identifier(parent.name, "_" + shard_schema(shard));
            const char* bound = parent.by_hash ? "FOR VALUES WITH (MODULUS %2$s, REMAINDER %1$s)"
                                               : "FOR VALUES IN (%s)";
            create_route(
                db, {format("%I.%I", router_schema, name), table, format(bound, shard, map.size()),
                     stored[1], server_name(node), options.table, shard});
        } else if (servers[shard] != server_name(node)) {
            repoint_routes(db, shard, node);
        }
    }
}

void require_free_name(Db& db, const Parent& parent) {
    if (parent.name.size() > max_identifier) {
        throw Error(Exit::refused, format("the name \"%s\" would be too long", parent.name));
    }
    if (db.test(R"(SELECT obj_description(oid, 'pg_class') IS DISTINCT FROM %L
                   FROM pg_class WHERE oid = to_regclass(%L))",
                "idgenctl router: " + parent.partitioning,
                format("%I.%I", db.default_schema(), parent.name))) {
        throw Error(Exit::refused,
                    format("%I.%I exists, and is not a router with this key", db.default_schema(),
                           parent.name),
                    "Drop it or rename it.");
    }
}

// The router's server connects from its own machine, with its own credentials.
void try_routes(Db& db) {
    std::set<std::string> tried;
    for (const Route& route : routes(db)) {
        try {
            if (tried.insert(route.server).second) {
                db.query("SELECT FROM %s LIMIT 1", route.name);
            }
        } catch (const Error& error) {
            warn(format("%s\nMend the options of server %I or of its user mapping.", error.what(),
                        route.server));
        }
    }
}

}  // namespace

Exit run_router(const Options& options) {
    const Cluster cluster(options, Access::change);
    const ShardMap map = cluster.settled_map();
    if (map.empty() || static_cast<size_t>(map.rbegin()->first) != map.size() - 1) {
        throw Error(Exit::refused, "a router needs shards numbered from 0 without gaps",
                    "\"idgenctl init\" makes them.");
    }
    Db& db = cluster.entry_node().db();
    Columns columns = shard_columns(cluster, map, options);
    const Column& id =
        require_column(columns, id_column(cluster.node(map.at(0)).db(), options), options);
    const Column& key = require_column(columns, options.key_column, options);
    const std::vector<Parent> parents = {
        {options.table, format("HASH (%I %I.id_shard_ops)", id.name, db.extension_schema()), true,
         false},
        {options.table + "_in", key_partitioning(db, key, map.size(), options), options.key_is_id,
         true}};
    for (const Parent& parent : parents) {
        require_free_name(db, parent);
    }

    if (!options.dry_run) {
        db.query(R"(CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA %I;
                    CREATE SCHEMA IF NOT EXISTS %I)",
                 db.default_schema(), router_schema);
        for (const Node& node : cluster.nodes()) {
            define_server(db, node);
        }
        for (const Parent& parent : parents) {
            const std::string table = format("%I.%I", db.default_schema(), parent.name);
            define_parent(db, table, parent, columns);
            define_partitions(cluster, map, table, parent, options);
        }
        try_routes(db);
    }
    say(format(R"(%s "%s" by "%s" and "%s" by "%s" to %s)",
               options.dry_run ? "would route" : "routing", parents[0].name, id.name,
               parents[1].name, key.name, counted(map.size(), "shard")));
    return Exit::ok;
}

}  // namespace idgen::ctl
