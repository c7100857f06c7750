#include "ctl/router/routes.h"

#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

// The rule is read from pg_depend, which ties a partitioned table to the operator class and the
// functions of its key, and the key's column to the table. The number of shards is the modulus of a
// hash partition where there is one, since some shards may lack their partition.
constexpr const char* parents_query = R"re(
    WITH parent AS (
        SELECT inhparent AS id, option_value AS shard_table, max(count(*)) OVER same_table AS present,
            max(max(substring(pg_get_expr(relpartbound, 0) FROM 'modulus ([0-9]+)')::int))
                OVER same_table AS modulus
        FROM pg_foreign_table JOIN pg_class f ON f.oid = ftrelid JOIN pg_inherits ON inhrelid = ftrelid
            JOIN pg_options_to_table(ftoptions) ON option_name = 'table_name'
        WHERE relnamespace = to_regnamespace($1)
        GROUP BY inhparent, option_value WINDOW same_table AS (PARTITION BY option_value))
    SELECT nspname, relname, shard_table, attname, coalesce(modulus, present) AS shards,
        CASE WHEN opcname = 'id_shard_ops' THEN 'id'
             WHEN opcname = 'key_shard_ops' OR 'shard_for_key' = ANY (functions) THEN 'key'
             ELSE 'text' END AS rule,
        partstrat = 'h' AS is_hashed,
        NOT EXISTS (SELECT FROM parent other JOIN pg_class t ON t.oid = other.id
                    WHERE (t.relnamespace, t.relname::text, other.shard_table)
                          = (c.relnamespace, c.relname || '_in', parent.shard_table)) AS for_inserts
    FROM parent JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_partitioned_table ON partrelid = id
        JOIN pg_opclass o ON o.oid = partclass[0]
        JOIN pg_depend ON (classid, objid, refobjid, deptype) = (c.tableoid, id, id, 'i')
        JOIN pg_attribute ON (attrelid, attnum) = (id, objsubid),
        LATERAL (SELECT ARRAY(
            SELECT proname FROM pg_depend d JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
            WHERE (d.classid, d.objid) = (c.tableoid, id))) k (functions)
    ORDER BY nspname, relname)re";

}  // namespace

std::vector<Parent> read_parents(Db& db) {
    std::vector<Parent> parents;
    for (const Row& row : db.query(parents_query, router_schema)) {
        parents.push_back({.schema = row.text("nspname"),
                           .name = row.text("relname"),
                           .shard_table = row.text("shard_table"),
                           .route = {row.text("attname"), row.text("rule"), row.integer("shards")},
                           .for_inserts = row.flag("for_inserts"),
                           .is_hashed = row.flag("is_hashed")});
    }
    return parents;
}

std::vector<std::pair<const Node*, Parent>> all_parents(const Fleet& fleet) {
    std::vector<std::pair<const Node*, Parent>> parents;
    for (const Node& node : fleet.nodes()) {
        for (const Parent& parent :
             node.is_up() ? read_parents(node.db()) : std::vector<Parent>{}) {
            parents.emplace_back(&node, parent);
        }
    }
    return parents;
}

Routes read_routes(const Fleet& fleet) {
    Routes routes;
    for (const auto& [node, parent] : all_parents(fleet)) {
        routes[parent.shard_table].insert(parent.route);
    }
    return routes;
}

std::string home_shard(const Db& db, const Route& route) {
    // The mask is there because id_shard() refuses a negative number, which a router accepts.
    const char* pattern = route.rule == "id"
                              ? "%I.shard_for_key(%1$I.id_shard(%2$I & 9223372036854775807), %3$s)"
                          : route.rule == "key" ? "%I.shard_for_key(%I::bigint, %s)"
                                                : "%I.shard_for_text(%I::text, %s)";
    return compose(pattern, db.extension_schema(), route.column, route.shards);
}

}  // namespace idgen::ctl
