// Whether each shard holds what it should, and the DEFAULTs on each node can get ids.
#include "ctl/check/inspection.h"
#include "ctl/fleet/id_columns.h"
#include "ctl/fleet/shard_uses.h"
#include "ctl/membership/first_map.h"

namespace idgen::ctl {
namespace {

// The shards that the node's own map gives it, except those that have an unfinished move.
std::set<int> settled_shards(const Inspection& inspection, const Node& node) {
    std::set<int> owned = node.shards();
    std::erase_if(owned, [&](int shard) { return inspection.moving.contains(shard); });
    return owned;
}

// The %s is the table, and the %I its column. $1 is the layout, and $2 the shard.
constexpr const char* rows_query = R"(
    SELECT count(*) FILTER (WHERE foreign_id) AS foreign_ids,
        min(id) FILTER (WHERE foreign_id) AS example,
        @idgen@.id_time(max(id) FILTER (WHERE NOT foreign_id), $1::@idgen@.id_layout) AS latest
    FROM (SELECT %2$I, CASE WHEN %2$I < 0 THEN true
                       ELSE @idgen@.id_shard(%2$I, $1::@idgen@.id_layout) <> $2 END
          FROM %1$s) t (id, foreign_id))";

// Each table gets a statement of its own, so that the check never holds many locks at once.
void check_rows(Inspection& inspection, const Node& node, const IdColumn& id) {
    const Row found = node.db().row(Sql(rows_query, id.table, id.column), id.layout, id.shard);
    const auto foreign_ids = static_cast<size_t>(found.bigint("foreign_ids"));
    const std::string latest = found.text("latest");
    const std::string where = compose("%s.%I on node \"%s\"", id.table, id.column, node.name);
    if (foreign_ids > 0 && !id.is_imported) {
        inspection.report({"foreign-rows", node.name,
                           compose("%s has %s not of shard %s, such as %s", where,
                                   counted(foreign_ids, "id"), id.shard, found.text("example")),
                           "A lookup by id will not find them. Move each row to the shard of its "
                           "id, or give it a new id."});
    }
    // The horizon is read after the rows, since ids may have been issued during the scan.
    if (!latest.empty() && node.db().test("SELECT $1 > @idgen@.idgen_horizon()", latest)) {
        inspection.report(
            {"above-horizon", node.name,
             compose("%s has an id of %s, above the node's horizon", where, latest),
             compose("It could be issued again. Run idgen_advance_to(%L) on that node.", latest)});
    }
}

}  // namespace

void check_schemas(Inspection& inspection, const Node& node) {
    const std::set<int> owned = settled_shards(inspection, node);
    const std::set<int> schemas = node.shard_schemas();
    std::vector<int> missing;
    std::vector<int> stray;
    for (const int shard : owned) {
        if (!schemas.contains(shard)) {
            missing.push_back(shard);
        }
    }
    for (const int shard : schemas) {
        if (!owned.contains(shard) && !inspection.moving.contains(shard)) {
            stray.push_back(shard);
        }
    }
    // A shard that a node kept when it joined gets its schema from init.
    if (!missing.empty() && !has_made_shards(inspection.fleet)) {
        const std::set<int> used = used_shards(node.db());
        std::erase_if(missing, [&](int shard) { return used.contains(shard); });
    }
    if (!missing.empty()) {
        inspection.report(
            {"missing-schema", node.name,
             compose("node \"%s\" owns %s, but has no schema", node.name, shard_list(missing)),
             "If init was cut short, run it again. Otherwise restore the schema from a backup, "
             "or give the shard back to the node that has it."});
    }
    if (!stray.empty()) {
        inspection.report(
            {"stray-schema", node.name,
             compose("node \"%s\" has a schema for %s, but is not the owner", node.name,
                     shard_list(stray)),
             "Make sure that the owner has all its rows, then drop the schema here."});
    }
}

void check_id_columns(Inspection& inspection, const Node& node) {
    const std::set<int> owned = settled_shards(inspection, node);
    const std::vector<IdColumn> columns = id_columns(node.db());
    size_t done = 0;
    for (const IdColumn& id : columns) {
        show_progress(compose("checking tables on \"%s\"", node.name), done++, columns.size());
        if (!owned.contains(id.shard)) {
            continue;
        }
        if (id.named_shard != id.shard) {
            inspection.report(
                {"wrong-default", node.name,
                 compose("the DEFAULT of %s.%I on node \"%s\" names shard %s", id.table, id.column,
                         node.name, id.named_shard),
                 compose("Make it name shard %s, with ALTER TABLE %s ALTER COLUMN %I SET DEFAULT.",
                         id.shard, id.table, id.column)});
        }
        if (id.holds_ids && !id.is_partition) {
            inspection.read_rows(node, id.table, [&] { check_rows(inspection, node, id); });
        }
    }
}

void check_shard_uses(Inspection& inspection, const Node& node) {
    const ShardMap map = node.shard_map();
    for (const ShardUse& use : shard_uses(node.db())) {
        // A DEFAULT in a shard's schema that names a shard by number is judged by
        // check_id_columns().
        if (!use.shard || (use.home && !use.is_node_id) || node.owns(*use.shard)) {
            continue;
        }
        std::string advice = "Make it use a shard of this node.";
        if (map.contains(*use.shard)) {
            advice += compose(R"( Or run "idgenctl move %s %Q".)", *use.shard, node.name);
        } else if (!has_made_shards(inspection.fleet)) {
            advice = compose(R"(Run "idgenctl add-node %Q %Q".)", node.name, node.conninfo);
        }
        inspection.report({"stopped-inserts", node.name,
                           compose(R"(%s uses shard %s, which node "%s" does not own)", use.user,
                                   *use.shard, node.name),
                           advice});
    }
}

void check_layouts(Inspection& inspection, const Node& node) {
    std::map<std::string, std::set<int>> shards_by_layout;
    for (const IdColumn& id : id_columns(node.db())) {
        shards_by_layout[id.layout].insert(id.named_shard);
    }
    for (const auto& [layout, shards] : shards_by_layout) {
        // That byte is shard_bits.
        const auto room = static_cast<int>(
            node.db().number("SELECT 1 << get_byte(@idgen@.id_layout_send($1), 13)", layout));
        const std::vector<int> beyond(shards.lower_bound(room), shards.end());
        if (!beyond.empty()) {
            inspection.report(
                {"stopped-inserts", node.name,
                 compose(R"(DEFAULTs on node "%s" use layout "%s", which has no room for %s)",
                         node.name, layout, shard_list(beyond)),
                 compose("It holds %s. Give those columns a layout with more shard_bits.",
                         counted(room, "shard"))});
        }
    }
}

}  // namespace idgen::ctl
