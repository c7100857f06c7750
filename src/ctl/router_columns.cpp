#include "router_columns.h"

#include <algorithm>

#include "defaults.h"

namespace idgen::ctl {
namespace {

// A type in the shard's own schema does not exist on the router, so its values travel as text.
// A default that only the shard can compute is left to it.
Columns read_columns(const Cluster& cluster, const ShardMap::value_type& shard,
                     const std::string& table) {
    Columns columns;
    const Node& node = cluster.node(shard.second);
    for (const Row& row : node.db().query(R"(
             SELECT attname, type, expression,
                 attidentity <> '' OR attgenerated <> ''
                     OR expression ~ ('(nextval|next_shard_id|next_ticket)\(|' || %1$L || '\.')
             FROM pg_attribute
                 JOIN pg_type t ON t.oid = atttypid
                 LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
                 format_type(atttypid, atttypmod) declared,
                 coalesce(CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod) END,
                          declared) base,
                 regexp_replace(base, '^' || %1$L || '\..*[^][]', 'text') type,
                 replace(coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0)),
                         '::' || declared, '::' || type) expression
             WHERE attrelid = to_regclass(%L) AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                          shard_schema(shard.first),
                                          format("%I.%I", shard_schema(shard.first), table))) {
        columns.push_back({row[0], row[1], row[2], row[3] == "t"});
    }
    if (columns.empty()) {
        throw Error(
            Exit::refused,
            format(R"(shard %s on node "%s" has no table "%s")", shard.first, node.name, table),
            "Give the table's name as it is stored, without a schema or quotes.");
    }
    return columns;
}

}  // namespace

Columns::iterator find_column(Columns& columns, const std::string& name) {
    return std::ranges::find(columns, name, &Column::name);
}

Column& require_column(Columns& columns, const std::string& name, const Options& options) {
    const auto found = find_column(columns, name);
    if (found == columns.end()) {
        throw Error(Exit::refused, format(R"(table "%s" has no column "%s")", options.table, name));
    }
    return *found;
}

// A default that differs in the last shard was written with :shard.
Columns shard_columns(const Cluster& cluster, const ShardMap& map, const Options& options) {
    Columns columns = read_columns(cluster, *map.begin(), options.table);
    Columns last = read_columns(cluster, *map.rbegin(), options.table);
    for (Column& column : columns) {
        if (require_column(last, column.name, options).default_value != column.default_value) {
            column.made_by_owner = true;
        }
    }
    return columns;
}

std::string id_column(Db& first_owner, const Options& options) {
    std::vector<IdColumn> found =
        id_columns(first_owner, format("%I.%I", shard_schema(0), options.table));
    std::erase_if(found, [&](const IdColumn& id) {
        return !id.holds_ids || (!options.id_column.empty() && id.column != options.id_column);
    });
    if (found.size() != 1) {
        if (!options.id_column.empty()) {
            return options.id_column;
        }
        throw Error(Exit::refused,
                    format("table \"%s\" has %s with next_shard_id() as DEFAULT", options.table,
                           counted(found.size(), "column")),
                    "Name the column to route by with --id.");
    }
    if (!first_owner.test(R"(
            SELECT bool_and(@idgen@.id_shard(1::bigint << bit, %L::@idgen@.id_layout)
                            = @idgen@.id_shard(1::bigint << bit))
            FROM generate_series(0, 30) bit)",
                          found.front().layout)) {
        throw Error(Exit::refused,
                    format("ids of layout \"%s\" cannot be routed", found.front().layout),
                    "id_shard_ops needs 13 shard bits above 10 sequence bits.");
    }
    return found.front().column;
}

}  // namespace idgen::ctl
