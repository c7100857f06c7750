#include "ctl/fleet/map_changes.h"

namespace idgen::ctl {
namespace {

void add_node(Db& db, const NodeEntry& node) {
    db.query("SELECT @idgen@.idgen_add_node($1::text, $2::text, $3::numeric)", node.name,
             node.conninfo, node.weight);
}

}  // namespace

void store_node(Db& db, const NodeEntry& node) {
    if (lists_node(db, node.name)) {
        db.query("UPDATE @idgen@.idgen_nodes SET conninfo = $2, weight = $3 WHERE name = $1",
                 node.name, node.conninfo, node.weight);
    } else {
        add_node(db, node);
    }
}

void forget_node(Db& db, const std::string& name) {
    if (lists_node(db, name)) {
        db.query("SELECT @idgen@.idgen_remove_node($1::text)", name);
    }
}

void set_local_name(Db& db, const std::optional<std::string>& name) {
    db.query("SELECT @idgen@.idgen_set_local_node($1::text)", name);
}

void assign_shard(Db& db, int shard, const NodeEntry& owner) {
    // An interrupted add-node leaves some maps without the new node, and idgen_assign_shard() would
    // refuse a node that is not listed.
    if (!lists_node(db, owner.name)) {
        add_node(db, owner);
    }
    db.query("SELECT @idgen@.idgen_assign_shard($1::integer, $2::text)", shard, owner.name);
}

void copy_map(Db& from, Db& to) {
    for (const char* table :
         {"idgen_imports", "idgen_moves", "idgen_migrations", "idgen_shards", "idgen_nodes"}) {
        to.query(Sql("DELETE FROM @idgen@.%I", table));
    }
    for (const NodeEntry& node : listed_nodes(from)) {
        add_node(to, node);
    }
    replace_shards(to, shard_map(from));
}

// In one statement, because idgen_assign_shard() would read the whole map again for each shard.
void replace_shards(Db& db, const ShardMap& map) {
    Strings shards;
    Strings owners;
    for (const auto& [shard, owner] : map) {
        shards.push_back(std::to_string(shard));
        owners.push_back(owner);
    }
    db.query(Sql(R"(DELETE FROM @idgen@.idgen_shards;
                    INSERT INTO @idgen@.idgen_shards SELECT * FROM unnest(%L::integer[], %L::text[]))",
                 array_text(shards), array_text(owners)));
}

void assign_free_shards(Db& db, const std::set<int>& shards, const NodeEntry& owner) {
    for (const int shard : shards) {
        if (!db.test("SELECT true FROM @idgen@.idgen_shards WHERE shard = $1", shard)) {
            assign_shard(db, shard, owner);
        }
    }
}

void copy_migrations(Db& from, Db& to, int shard) {
    to.query("DELETE FROM @idgen@.idgen_migrations WHERE shard = $1", shard);
    to.query(R"(INSERT INTO @idgen@.idgen_migrations
                SELECT * FROM json_populate_recordset(NULL::@idgen@.idgen_migrations, $1))",
             from.value(R"(
        SELECT coalesce(json_agg(m), '[]') FROM @idgen@.idgen_migrations m WHERE shard = $1)",
                        shard));
}

}  // namespace idgen::ctl
