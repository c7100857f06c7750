#include "ctl/router/shard_table.h"

#include "ctl/catalog/node_differences.h"
#include "ctl/db/type_names.h"
#include "ctl/fleet/id_columns.h"

namespace idgen::ctl {
namespace {

// $1 and $2 describe the table in the first and the last shard. A default that differs between them
// was written with :shard. $3 describes the first shard's table before any rehearsal.
constexpr const char* columns_query = R"(
    SELECT f.*, f.default_value IS DISTINCT FROM l.default_value AS differs, l.name AS in_last,
        f.table_oid = b.table_oid AND f.number <> b.number AS has_taken_name
    FROM jsonb_to_recordset($1) f (name text, table_oid oid, number int, type text,
            collate_clause text, substitutes jsonb, default_value text, id_layout text,
            is_left_to_shard boolean, has_shards_type boolean, can_defer boolean)
        LEFT JOIN jsonb_to_recordset($2) l (name text, default_value text) USING (name)
        LEFT JOIN jsonb_to_recordset($3) b (name text, table_oid oid, number int) USING (name)
    ORDER BY f.number)";

std::string describe(const Fleet& fleet, int shard, const std::string& table,
                     const Strings& rehearsed) {
    const Node* node = holder_of(fleet, shard);
    if (node == nullptr) {
        throw Refusal(compose("no node that is up has the schema of shard %s", shard));
    }
    return node->db().value(R"(
        SELECT coalesce(min((answer -> concat($1::text, '.', $2::text))::text),
                        idgen_private.routed_columns($1, $2)::text)
        FROM unnest($3::jsonb[]) answer)",
                            shard_schema(shard), table, rehearsed);
}

}  // namespace

const Node* holder_of(const Fleet& fleet, int shard) {
    const Nodes owners = fleet.owners(shard);
    for (const Node* node : owners.empty() ? fleet.reachable() : owners) {
        if (node->db().has_schema(shard_schema(shard))) {
            return node;
        }
    }
    return nullptr;
}

Column& require_column(Columns& columns, const std::string& name, const std::string& table) {
    const auto found = std::ranges::find(columns, name, &Column::name);
    if (found == columns.end()) {
        throw Refusal(compose(R"(table "%s" has no column "%s")", table, name),
                      "If that was the key of a router, drop the router first.");
    }
    return *found;
}

Columns shard_columns(const Fleet& fleet, const std::string& table, int shards,
                      const Strings& rehearsed) {
    const std::string first = describe(fleet, 0, table, rehearsed);
    Columns columns;
    for (const Row& row :
         fleet.entry().query(columns_query, first, describe(fleet, shards - 1, table, rehearsed),
                             rehearsed.empty() ? first : describe(fleet, 0, table, {}))) {
        if (row.is_null("in_last")) {
            throw Refusal(compose(R"(table "%s" has no column "%s" in shard %s)", table,
                                  row.text("name"), shards - 1),
                          "Give it to every shard, by a migration with ADD COLUMN IF NOT EXISTS.");
        }
        columns.push_back(
            {row.text("name"), row.text("type"), row.text("collate_clause"),
             row.text("substitutes"), row.text("default_value"), row.text("id_layout"),
             row.flag("is_left_to_shard") || row.flag("differs"), row.flag("has_shards_type"),
             row.flag("can_defer"), row.flag("has_taken_name")});
    }
    if (columns.empty()) {
        throw Refusal(compose(R"(shard 0 has no table "%s")", table),
                      "Give a table's name as it is stored, without a schema or quotes. To drop or "
                      "rename a table, drop its router first.");
    }
    return columns;
}

Columns parent_columns(const Fleet& fleet, const Node& node, const Parent& parent,
                       const Strings& rehearsed) {
    const std::string& table = parent.shard_table;
    Columns columns = shard_columns(fleet, table, parent.route.shards, rehearsed);
    Column& key = require_column(columns, parent.route.column, table);
    if (parent.is_hashed && is_integer(key.type)) {
        key.type = "bigint";  // the only integer type that the operator classes take
    }
    const bool is_imported = imported_keys(holder_of(fleet, 0)->db(), 0).contains(table);
    const bool takes_inserts = parent.for_inserts && (is_imported || !key.is_left_to_shard);
    for (Column& column : columns) {
        if (is_imported && !column.id_layout.empty() && fleet.has_shards(node.name)) {
            // An imported table's ids need not name their shard, so the router can draw them. It
            // must if the id is the key. It also gains by it, since postgres_fdw pushes no UPDATE
            // or DELETE down while the table has a generated column.
            column.is_left_to_shard = false;
            column.default_value = compose("idgen_private.next_local_id(%L)", column.id_layout);
        } else if (column.is_left_to_shard && (!takes_inserts || &column == &key)) {
            // postgres_fdw leaves a column to the shard only if it is generated, which a partition
            // key cannot be. An INSERT must give any other column a value.
            column.is_left_to_shard = false;
            column.default_value =
                compose("idgen_private.no_default(%L)::%s", column.name, column.type);
        }
    }
    return columns;
}

std::string collation_conflict(const Fleet& fleet, const Node& router) {
    for (const Node* node : fleet.reachable()) {
        std::string difference = collation_difference(router, *node);
        if (!difference.empty() && fleet.has_shards(node->name)) {
            return difference;
        }
    }
    return "";
}

Rows hazards(const Fleet& fleet, const std::string& table, const std::string& collations) {
    std::set<std::string> seen;
    Rows found;
    for (const Node* node : fleet.reachable()) {
        for (const Row& row : node->db().query(R"(
                 SELECT *, regexp_replace(problem, 'shard_[0-9]+', '', 'g') AS in_any_shard
                 FROM idgen_private.router_hazards(idgen_private.routed_table('', $1), $2))",
                                               table, collations)) {
            if (seen.insert(row.text("in_any_shard")).second) {
                found.push_back(row);
            }
        }
    }
    return found;
}

std::vector<Hazard> disagreements(const Fleet& fleet, const Node& router, const std::string& table,
                                  const std::set<Route>& routes, const Strings& rehearsed) {
    Strings keys;
    int shards = 1;
    for (const Route& route : routes) {
        keys.push_back(route.column);
        shards = route.shards;
    }
    Strings orders = rehearsed;
    for (const Node* node : fleet.reachable()) {
        orders.push_back(node->db().value("SELECT idgen_private.enum_orders()"));
    }
    const auto columns = [&](int shard) {
        return holder_of(fleet, shard) != nullptr ? describe(fleet, shard, table, rehearsed) : "[]";
    };
    std::vector<Hazard> found;
    for (const Row& row :
         router.db().query("SELECT * FROM idgen_private.disagreements($1, $2, $3, $4, $5)",
                           columns(0), columns(shards - 1), keys, shards, orders)) {
        found.push_back({row.text("kind"), row.text("problem"), row.text("cure")});
    }
    return found;
}

std::vector<Hazard> router_hazards(const Fleet& fleet, const Node& router, const std::string& table,
                                   const std::set<Route>& routes) {
    std::vector<Hazard> found = disagreements(fleet, router, table, routes, {});
    for (const Row& row : hazards(fleet, table, collation_conflict(fleet, router))) {
        found.push_back({row.text("kind"), row.text("problem"), row.text("cure")});
    }
    return found;
}

}  // namespace idgen::ctl
