#include "ctl/router/design.h"

#include "ctl/db/type_names.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/router/guards.h"
#include "ctl/router/shard_table.h"

namespace idgen::ctl {
namespace {

// The column of ids that column $3 of table $2 is, or leads to through foreign keys. A column named
// photo_id also counts as leading to the primary key of a table named photo or photos.
constexpr const char* ids_query = R"re(
    WITH RECURSIVE referred (relid, number) AS (
        SELECT attrelid, attnum FROM pg_attribute
        WHERE attrelid = to_regclass(format('%I.%I', $1::text, $2::text)) AND attname = $3
        UNION
        SELECT conrelid, conkey[1] FROM pg_constraint JOIN pg_class c ON c.oid = conrelid,
            substring(lower($3) FROM '^(.*[^_])_?id$') stem
        WHERE relnamespace = to_regnamespace($1) AND contype = 'p' AND cardinality(conkey) = 1
            AND lower(relname) IN (stem, stem || 's', stem || 'es', rtrim(stem, 'y') || 'ies')
        UNION
        SELECT confrelid, confkey[array_position(conkey, number)]
        FROM referred JOIN pg_constraint ON conrelid = relid
        WHERE contype = 'f' AND number = ANY (conkey))
    SELECT format('%I.%I', relname, attname)
    FROM referred JOIN pg_class c ON c.oid = relid
        JOIN pg_attribute ON (attrelid, attnum) = (relid, number)
        JOIN pg_attrdef ON (adrelid, adnum) = (relid, number),
        idgen_private.generator_calls(pg_get_expr(adbin, adrelid))
    WHERE is_whole AND generator <> 'next_ticket'
    ORDER BY 1)re";

// The column to find rows by: the one that --id names, or else the one that the generator fills.
const Column& id_column(Db& first_owner, Columns& columns, const RouterRequest& request) {
    const auto holds_ids = [](const Column& column) { return !column.id_layout.empty(); };
    const auto count = static_cast<size_t>(std::ranges::count_if(columns, holds_ids));
    if (request.id_column.empty() && count != 1) {
        throw Refusal(compose("table \"%s\" has %s with next_shard_id() as DEFAULT", request.table,
                              counted(count, "column")),
                      "Name the column to route by with --id.");
    }
    const Column& id = request.id_column.empty()
                           ? *std::ranges::find_if(columns, holds_ids)
                           : require_column(columns, request.id_column, request.table);
    if (holds_ids(id) && !first_owner.test(R"(
            SELECT bool_and(@idgen@.id_shard(1::bigint << bit, $1::@idgen@.id_layout)
                            = @idgen@.id_shard(1::bigint << bit))
            FROM generate_series(0, 30) bit)",
                                           id.id_layout)) {
        throw Refusal(compose("ids of layout \"%s\" cannot be routed", id.id_layout),
                      "id_shard_ops needs 13 shard bits above 10 sequence bits.");
    }
    return id;
}

// The rule by which the key places a row. A key of one of the shard's own types counts as text.
std::string rule_for(const RouterRequest& request, const Column& key) {
    const std::string type = key.has_shards_type && !key.type.ends_with("]") ? "text" : key.type;
    if (key.is_left_to_shard && !request.is_imported) {
        throw Refusal(compose("column \"%s\" is filled in by the shard", key.name),
                      "--key names the column whose value chooses a new row's shard.");
    }
    if (request.key_is_id ? type != "bigint" : !can_be_key(type)) {
        throw Refusal(compose("column \"%s\" of type %s cannot be the key", key.name, type),
                      "A key is an integer, text or a uuid; with --key-is-id, a bigint.");
    }
    return request.key_is_id ? "id" : is_integer(type) && !request.hash ? "key" : "text";
}

// A statement that names the key looks in one shard only, so no row may be placed in another way.
void check_by_key(const Fleet& fleet, Db& first_owner, const RouterRequest& request,
                  const Route& route, Columns& columns) {
    const Column& key = require_column(columns, route.column, request.table);
    const Row column = first_owner.row(R"(
        SELECT attnotnull, collisdeterministic IS NOT FALSE AS is_exact
        FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation
        WHERE attrelid = idgen_private.routed_table($1, $2) AND attname = $3)",
                                       shard_schema(0), request.table, key.name);
    if (!column.flag("is_exact") || !can_be_key(key.type)) {
        throw Refusal(compose("column \"%s\" cannot be the key of a router by key", key.name),
                      "That takes an integer, a uuid, or text that is compared exactly.");
    }
    Routes others = read_routes(fleet);
    for (const Route& other : others[request.table]) {
        const bool is_by_id =
            other.rule == "id" &&
            !require_column(columns, other.column, request.table).id_layout.empty();
        if (other != route && !is_by_id) {
            throw Refusal(
                compose(R"(another router places the rows of "%s" in another way, by "%s")",
                        request.table, other.column),
                "Give --key, --key-is-id and --hash as for that one, or drop it first.");
        }
    }
    if (!request.is_imported && !column.flag("attnotnull")) {
        throw Refusal(
            compose(R"(the key of a router by key must be NOT NULL, and "%s" is not)", key.name));
    }
}

void refuse_hazards(const Fleet& fleet, const std::string& table, const std::set<Route>& routes) {
    Obstacles obstacles;
    for (const Hazard& hazard : router_hazards(fleet, fleet.entry_node(), table, routes)) {
        obstacles.add("%s\n    %s", hazard.problem, hazard.cure);
    }
    obstacles.refuse(
        compose(R"(a router for "%s" would not give the answer that the shard does)", table));
}

// Rows that were there before the router may have been placed by another rule.
void refuse_misplaced_rows(const Fleet& fleet, const std::string& name, const Route& route) {
    if (read_routes(fleet)[name].contains(route)) {
        return;
    }
    size_t done = 0;
    for (const Node& node : fleet.nodes()) {
        for (const RoutedTable& table : routed_tables(node.db(), name, {})) {
            show_progress(compose("reading \"%s\"", name), done++, route.shards);
            const std::string rows = misplaced_rows(node.db(), table, route);
            if (!rows.empty()) {
                throw Refusal(
                    compose(R"(%s on node "%s" has %s)", table.name, node.name, rows),
                    "The router would not find them. Give the --key, --key-is-id and --hash "
                    "by which the rows were placed, or move those rows.");
            }
        }
    }
}

// What is warned of here leads to an error or to uneven shards, and never to a wrong answer.
void warn_of_surprises(const Fleet& fleet, Db& first_owner, const RouterRequest& request,
                       const Parent& finder, const Column& key) {
    const std::string ids =
        request.key_is_id || request.hash || key.type != "bigint" ? ""
        : request.by != "key" && key.name == finder.route.column
            ? "--id"
            : first_owner.value(ids_query, shard_schema(0), request.table, key.name);
    if (!ids.empty()) {
        warn(
            compose("key \"%s\" seems to hold ids (see %s), and --key-is-id is missing\nMost ids "
                    "end in the same bits, so rows would land in a few shards, and not in the "
                    "shard that the id names.",
                    key.name, ids));
    }
    Columns columns = parent_columns(fleet, fleet.entry_node(), finder);
    if (request.is_imported && require_column(columns, key.name, request.table)
                                   .default_value.starts_with("idgen_private.no_default")) {
        warn(compose(R"(an INSERT through this router must give "%s" a value)", key.name),
             "A router makes such a key only if its DEFAULT is next_shard_id, and the node has a "
             "shard.");
    }
    if (std::ranges::any_of(routed_tables(first_owner, request.table, {}),
                            &RoutedTable::has_children)) {
        const auto filled = std::ranges::find(columns, true, &Column::is_left_to_shard);
        warn(compose(
            "table \"%s\" has partitions or children\nOnce two of them hold rows, the "
            "router refuses %s.",
            request.table,
            filled != columns.end()
                ? compose(R"(every UPDATE and DELETE, since the shard fills in "%s")", filled->name)
                : "an UPDATE or DELETE that it cannot send to the shard whole, such as "
                  "one with now() or a join"));
    }
}

}  // namespace

void follow_import(Db& first_owner, RouterRequest& request) {
    const std::map<std::string, std::string> imported = imported_keys(first_owner, 0);
    const auto found = imported.find(request.table);
    if (found == imported.end()) {
        if (!imported.empty() && !request.hash && !request.key_is_id) {
            warn(
                "without --hash, an integer key places rows in other shards than it does for the "
                "imported tables");
        }
        return;
    }
    if (request.by == "id" || request.key_is_id || !request.id_column.empty() ||
        (!request.key_column.empty() && request.key_column != found->second)) {
        throw Refusal(
            compose(R"(table "%s" was imported by "%s", so any other router would miss rows)",
                    request.table, found->second),
            compose(R"(Run "idgenctl router %Q" with no options.)", request.table));
    }
    request.key_column = found->second;
    request.by = "key";
    request.hash = request.is_imported = true;
}

std::vector<Parent> design_router(const Fleet& fleet, const ShardMap& map,
                                  const RouterRequest& request) {
    Db& first_owner = fleet.node(map.at(0)).db();
    const std::string& schema = fleet.entry_node().db().default_schema();
    const std::string& table = request.table;
    const int shards = static_cast<int>(map.size());
    Columns columns = shard_columns(fleet, table, shards);
    const Column& key = require_column(columns, request.key_column, table);
    const Route route{key.name, rule_for(request, key), shards};

    std::vector<Parent> parents;
    if (request.by == "key") {
        check_by_key(fleet, first_owner, request, route, columns);
        parents = {{schema, table, table, route, true, true}};
    } else {
        const Column& id = id_column(first_owner, columns, request);
        parents = {{schema, table, table, {id.name, "id", shards}, false, true},
                   {schema, table + "_in", table, route, true, route.rule == "id"}};
    }
    refuse_hazards(fleet, table, {parents.front().route, route});
    if (!request.is_imported) {  // an import's constraint keeps each row in its shard
        refuse_misplaced_rows(fleet, table, parents.front().route);
    }
    warn_of_surprises(fleet, first_owner, request, parents.front(), key);
    return parents;
}

}  // namespace idgen::ctl
