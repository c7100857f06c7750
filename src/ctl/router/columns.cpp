#include "ctl/router/columns.h"

#include <algorithm>

#include "ctl/db/type_names.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/fleet/imported.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// A default draws a number if it, or a function that it calls, uses a sequence or a generator.
constexpr const char* columns_query = R"re(
    SELECT attname, atttypid, atttypmod, attcollation, format_type(atttypid, atttypmod) AS declared,
        expression, attidentity <> '' OR attgenerated <> '' OR code ~* '\mnextval\s*\('
            OR EXISTS (SELECT FROM idgen_private.generator_calls(code)) AS is_drawn,
        format_type(coalesce(nullif(typbasetype, 0), atttypid), NULL) ^@ ($1 || '.')
            AS has_shards_type
    FROM pg_attribute
        JOIN pg_type t ON t.oid = atttypid
        LEFT JOIN pg_attrdef a ON (adrelid, adnum) = (attrelid, attnum),
        coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)) expression,
        concat_ws(' ', expression, (
            SELECT string_agg(idgen_private.source_of(refclassid, refobjid), ' ') FROM pg_depend
            WHERE (classid, objid) = (coalesce(a.tableoid, t.tableoid), coalesce(a.oid, t.oid)))) code
    WHERE attrelid = (SELECT oid FROM pg_class
                      WHERE relnamespace = to_regnamespace($1) AND relname = $2)
        AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum)re";

Columns read_columns(const Fleet& fleet, int shard, const std::string& table) {
    const Node* node = holder_of(fleet, shard);
    if (node == nullptr) {
        throw Error(Exit::refused, compose("no node that is up has the schema of shard %s", shard));
    }
    const std::string schema = shard_schema(shard);
    Columns columns;
    for (const Row& row : node->db().query(columns_query, schema, table)) {
        const RouterType type = router_type(node->db(), row);
        const std::string value =
            replace_all(row.text("expression"), "::" + row.text("declared"), "::" + type.name);
        columns.push_back({.name = row.text("attname"),
                           .type = type,
                           .default_value = value,
                           .is_left_to_shard = row.flag("is_drawn") ||
                                               value.find(schema + ".") != std::string::npos,
                           .has_shards_type = row.flag("has_shards_type")});
    }
    if (columns.empty()) {
        throw Error(Exit::refused, compose(R"(shard %s has no table "%s")", shard, table),
                    "Give a table's name as it is stored, without a schema or quotes. If the table "
                    "is gone, drop its router.");
    }
    return columns;
}

// An imported table's ids need not name their shard, so the router can draw them. It must if the
// id is the key. It also gains by it, since postgres_fdw pushes no UPDATE or DELETE down while the
// table has a generated column.
void draw_ids_at_router(Db& owner, const std::string& table, Columns& columns) {
    for (const IdColumn& id : id_columns(owner, compose("%I.%I", shard_schema(0), table))) {
        if (id.holds_ids) {
            Column& column = require_column(columns, id.column, table);
            column.is_left_to_shard = false;
            column.default_value = compose("idgen_private.next_local_id(%L)", id.layout);
        }
    }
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

void define_substitutes(Db& router, const Columns& columns) {
    for (const Column& column : columns) {
        for (const Substitute& substitute : column.type.substitutes) {
            define_substitute(router, substitute);
        }
    }
}

Column& require_column(Columns& columns, const std::string& name, const std::string& table) {
    const auto found = std::ranges::find(columns, name, &Column::name);
    if (found == columns.end()) {
        throw Error(Exit::refused, compose(R"(table "%s" has no column "%s")", table, name));
    }
    return *found;
}

Columns shard_columns(const Fleet& fleet, const std::string& table, int shards) {
    Columns columns = read_columns(fleet, 0, table);
    Columns last = read_columns(fleet, shards - 1, table);
    for (Column& column : columns) {
        // A default that differs between the two was written with :shard.
        column.is_left_to_shard |=
            require_column(last, column.name, table).default_value != column.default_value;
    }
    return columns;
}

Columns parent_columns(const Fleet& fleet, const Node& node, const Parent& parent) {
    const std::string& table = parent.shard_table;
    Columns columns = shard_columns(fleet, table, parent.route.shards);
    Db& owner = holder_of(fleet, 0)->db();
    const bool is_imported = imported_keys(owner, 0).contains(table);
    if (is_imported && fleet.has_shards(node.name)) {
        draw_ids_at_router(owner, table, columns);
    }
    Column& key = require_column(columns, parent.route.column, table);
    if (parent.is_hashed && is_integer(key.type.name)) {
        key.type.name = "bigint";  // the only integer type that the operator classes take
    }

    // postgres_fdw leaves a column to the shard only if it is generated, which a partition key
    // cannot be. A column that is not made so must be given a value.
    const bool takes_inserts = parent.for_inserts && (is_imported || !key.is_left_to_shard);
    for (Column& column : columns) {
        if (column.is_left_to_shard && (!takes_inserts || &column == &key)) {
            column.is_left_to_shard = false;
            column.default_value =
                compose("idgen_private.no_default(%L)::%s", column.name, column.type.name);
        }
    }
    return columns;
}

}  // namespace idgen::ctl
