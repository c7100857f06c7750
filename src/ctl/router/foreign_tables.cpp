#include "ctl/router/foreign_tables.h"

#include "ctl/db/identifier.h"
#include "ctl/router/parents.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

constexpr const char* foreign_tables_query = R"(
    SELECT c.oid::regclass AS name, inhparent::regclass AS parent,
        pg_get_expr(relpartbound, 0) AS bound, relowner::regrole AS owner, srvname AS server,
        t.option_value AS table, substr(s.option_value, 7) AS shard,
        EXISTS (SELECT FROM pg_trigger WHERE (tgrelid, tgname) = (inhparent, 'idgen_admit')) AS admits
    FROM pg_foreign_table
        JOIN pg_class c ON c.oid = ftrelid
        JOIN pg_inherits ON inhrelid = ftrelid
        JOIN pg_foreign_server fs ON fs.oid = ftserver
        JOIN pg_options_to_table(ftoptions) s ON s.option_name = 'schema_name'
        JOIN pg_options_to_table(ftoptions) t ON t.option_name = 'table_name'
    WHERE relnamespace = to_regnamespace($1) AND s.option_value ~ $2
        AND ($3 = '' OR 'schema_name=' || $3 = ANY (ftoptions))
    ORDER BY s.option_value, relname)";

void create_foreign_table(Db& db, const ForeignTable& foreign) {
    db.query(Sql(R"(
        CREATE FOREIGN TABLE %1$s PARTITION OF %s %s
            SERVER %I OPTIONS (schema_name %L, table_name %L);
        ALTER FOREIGN TABLE %1$s OWNER TO %7$s; %8$s)",
                 foreign.name, foreign.parent, foreign.bound, foreign.server,
                 shard_schema(foreign.shard), foreign.table, foreign.owner,
                 foreign.has_admission
                     ? compose("CALL idgen_private.add_admission(%L)", foreign.name)
                     : ""));
}

// Each foreign table gets a transaction of its own, since locking two parents at once could
// deadlock with the router's users.
void repoint(Db& db, const ForeignTable& foreign, const Node& owner) {
    if (foreign.server != server_name(owner)) {
        Transaction transaction(db);
        replace_foreign_table(db, foreign, owner);
        transaction.commit();
    }
}

}  // namespace

std::vector<ForeignTable> foreign_tables(Db& db, int shard) {
    std::vector<ForeignTable> found;
    for (const Row& row : db.query(foreign_tables_query, router_schema, shard_schema_pattern,
                                   shard == all_shards ? "" : shard_schema(shard))) {
        found.push_back({row.text("name"), row.text("parent"), row.text("bound"), row.text("owner"),
                         row.text("server"), row.text("table"), row.integer("shard"),
                         row.flag("admits")});
    }
    return found;
}

// A foreign table's server cannot be altered, so the table is made again.
void replace_foreign_table(Db& db, ForeignTable foreign, const Node& owner) {
    foreign.server = server_name(owner);
    db.query(Sql("DROP FOREIGN TABLE %s", foreign.name));
    create_foreign_table(db, foreign);
}

void create_partition(Db& db, const Parent& parent, const std::string& stem, int shard,
                      const Node& owner) {
    create_foreign_table(
        db,
        {.name = compose("%I.%I", router_schema, fit_identifier(stem, "_" + shard_schema(shard))),
         .parent = parent.relation(),
         .bound = compose(parent.is_hashed ? "FOR VALUES WITH (MODULUS %2$s, REMAINDER %1$s)"
                                           : "FOR VALUES IN (%s)",
                          shard, parent.route.shards),
         .owner = owner_of(db, parent),
         .server = server_name(owner),
         .table = parent.shard_table,
         .shard = shard,
         .has_admission = true});
}

// The server sorts the bounds of all of a table's partitions whenever it gets another, so thousands
// take minutes. They are made in batches, since all their locks would not fit the lock table.
void define_partitions(const Fleet& fleet, const ShardMap& map, const Parent& parent,
                       const std::string& stem) {
    constexpr int batch_size = 64;
    Db& db = fleet.entry_node().db();
    const std::string printed = db.value("SELECT $1::regclass", parent.relation());
    ShardMap missing = map;
    for (const ForeignTable& foreign : foreign_tables(db)) {
        if (foreign.parent == printed) {
            missing.erase(foreign.shard);
        }
        if (map.contains(foreign.shard)) {
            repoint(db, foreign, fleet.node(map.at(foreign.shard)));
        }
    }
    for (auto next = missing.begin(); next != missing.end();) {
        Transaction transaction(db);
        for (int i = 0; i < batch_size && next != missing.end(); i++, ++next) {
            show_progress(compose("partitions of \"%s\"", stem), next->first, map.size());
            create_partition(db, parent, stem, next->first, fleet.node(next->second));
        }
        transaction.commit();
    }
}

void repoint_shard(Db& db, int shard, const Node& owner) {
    for (const ForeignTable& foreign : foreign_tables(db, shard)) {
        repoint(db, foreign, owner);
    }
}

}  // namespace idgen::ctl
