#include "ctl/fleet/shard_uses.h"

namespace idgen::ctl {
namespace {

// The catalogs do not record what a function's body calls. So the bodies of the functions that
// DEFAULTs and triggers call directly are searched as text. DEFAULTs that name their own shard can
// number many thousands, so a cheap comparison rules them out first.
constexpr const char* uses_query = R"re(
    WITH called AS MATERIALIZED (
        SELECT oid, CASE WHEN NOT is_own THEN concat(prosrc, pg_get_function_sqlbody(oid)) END AS body
        FROM pg_proc p, LATERAL (
            SELECT EXISTS (SELECT FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
                           WHERE (classid, objid, extname) = (p.tableoid, p.oid, 'idgen'))) o (is_own)
        WHERE oid >= 16384 AND EXISTS (SELECT FROM idgen_private.generator_calls(
            CASE WHEN is_own THEN proname || '()' ELSE concat(prosrc, pg_get_function_sqlbody(oid)) END))
    ), caller AS MATERIALIZED (
        SELECT classid, objid,
            substring(nspname FROM '^shard_([0-9]{4,5})(?:_retired)?$')::int AS home,
            coalesce(body, pg_get_expr(coalesce(adbin, typdefaultbin), 0)) AS source
        FROM called JOIN pg_depend ON (refclassid, refobjid) = ('pg_proc'::regclass, called.oid)
            LEFT JOIN pg_attrdef a ON (classid, objid) = (a.tableoid, a.oid)
            LEFT JOIN pg_trigger g ON (classid, objid) = (g.tableoid, g.oid) AND tgenabled <> 'D'
            LEFT JOIN pg_type t ON (classid, objid) = (t.tableoid, t.oid)
            LEFT JOIN pg_class c ON c.oid = coalesce(adrelid, tgrelid)
            JOIN pg_namespace n ON n.oid = coalesce(relnamespace, typnamespace)
    )
    SELECT DISTINCT pg_describe_object(classid, objid, 0) AS description, home,
        generator = 'next_node_id' AS is_node_id, shard
    FROM caller, idgen_private.generator_calls(source)
    WHERE source <> format('%I.next_shard_id(%s)', $1::text, home)
        AND NOT generator ^@ 'next_ticket' AND (shard = home) IS NOT TRUE
    ORDER BY description)re";

std::optional<int> number(const Row& row, const char* column) {
    return row.is_null(column) ? std::nullopt : std::optional(row.integer(column));
}

}  // namespace

std::vector<ShardUse> shard_uses(Db& db) {
    if (db.extension_schema().empty()) {
        return {};
    }
    const std::optional<int> own_number = node_shard(db);
    std::vector<ShardUse> uses;
    for (const Row& row : db.query(uses_query, db.extension_schema())) {
        const bool is_node_id = row.flag("is_node_id");
        uses.push_back({row.text("description"), number(row, "home"),
                        is_node_id ? own_number : number(row, "shard"), is_node_id});
    }
    return uses;
}

std::set<int> used_shards(Db& db) {
    std::set<int> shards;
    for (const ShardUse& use : shard_uses(db)) {
        if (use.shard) {
            shards.insert(*use.shard);
        }
    }
    return shards;
}

std::optional<int> node_shard(Db& db) {
    return number(db.row("SELECT @idgen@.idgen_node_shard() AS shard"), "shard");
}

}  // namespace idgen::ctl
