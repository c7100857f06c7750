// Choosing between the two ways to copy a shard.
#include "ctl/catalog/node_differences.h"
#include "ctl/copy/keyed_table.h"
#include "ctl/move/preflight.h"
#include "ctl/move/restore.h"

namespace idgen::ctl {
namespace {

// A table with no key is copied whole whenever it has changed, and so within the pause too.
constexpr int64_t most_keyless_bytes = 2 << 20;

// How long to watch a table's statistics for writes. Busy sessions report them about once a second.
constexpr double sample_seconds = 2.2;

constexpr const char* writes_query = R"(
    SELECT pg_stat_get_tuples_inserted($1::regclass) + pg_stat_get_tuples_updated($1)
        + pg_stat_get_tuples_deleted($1))";

// The tables that rule out an online move, each with its reason. An enum value is hashed by its
// OID, which differs between nodes. $2 is true if the target is PostgreSQL 14 and this user is not
// a superuser there: on 14, a partition's copy of a trigger counts as a system trigger. $3 is true
// for a superuser.
constexpr const char* tables_query = R"(
    SELECT format(reason, c.oid::regclass) FROM pg_class c, LATERAL (VALUES
        ('%s is hash-partitioned by an enum, so its rows change partitions', EXISTS (
            SELECT FROM pg_partitioned_table JOIN pg_opclass o ON o.oid = ANY (partclass)
            WHERE partrelid = c.oid AND partstrat = 'h' AND opcintype = 'anyenum'::regtype)),
        ('only a superuser can turn off the row triggers of %s on PostgreSQL 14',
         $2 AND relkind = 'p' AND EXISTS (
            SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgtype & 1 = 1)),
        ('the owner of %s lacks the INSERT or REFERENCES privilege on it',
         NOT $3 AND NOT (has_table_privilege(relowner, c.oid, 'INSERT')
             AND (has_table_privilege(relowner, c.oid, 'REFERENCES')
                  OR NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid))))
        ) r (reason, holds)
    WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p') AND holds ORDER BY 1)";

void add_busy_keyless_tables(const Move& move, Obstacles& reasons) {
    Db& source = move.source.db();
    std::map<std::string, std::string> writes;
    for (const KeyedTable& table : keyed_tables(source, relations_in(source, move.schema(), "r"))) {
        if (!table.has_key() &&
            source.test("SELECT pg_table_size($1) > $2", table.oid, most_keyless_bytes)) {
            writes[table.name] = source.value(writes_query, table.name);
        }
    }
    for (const Stopwatch watching; !writes.empty() && watching.elapsed() < sample_seconds;) {
        sleep_ms(100);
        std::erase_if(writes, [&](const auto& table) {
            const bool is_busy = source.value(writes_query, table.first) != table.second;
            reasons.add_if(is_busy,
                           "%s is large and busy, and has no unique key on NOT NULL columns",
                           table.first);
            return is_busy;
        });
    }
}

Strings obstacles_to_online(const Move& move) {
    Db& target = move.target.db();
    const bool is_superuser = target.is_superuser();
    Obstacles reasons{move.source.db().column(
        tables_query, move.schema(), !is_superuser && target.major_version() == 14, is_superuser)};
    reasons.add_if(!target.test("SELECT has_database_privilege(current_database(), 'TEMPORARY')"),
                   R"(this user may not create temporary tables on node "%s")", move.target.name);
    reasons.add_if(!publications_of_all(target).empty(),
                   R"(the subscribers of node "%s" would get each replayed row again)",
                   move.target.name);
    reasons.add_if(plan_restore(move, Method::online).in_steps,
                   "the shard has too many tables to lock them all at once");
    if (reasons.lines.empty()) {
        add_busy_keyless_tables(move, reasons);
    }
    return reasons.lines;
}

}  // namespace

Method choose_method(const Move& move) {
    if (move.options.offline) {
        return Method::offline;
    }
    const Strings reasons = obstacles_to_online(move);
    if (std::isfinite(move.settings().max_pause)) {
        Obstacles obstacles;
        obstacles.add_each(reasons, "--max-pause needs an online move, but %s");
        refuse_move(move, obstacles);
    }
    for (const std::string& reason : reasons) {
        step(move, "writes must be paused for the whole copy, since %s", reason);
    }
    return reasons.empty() ? Method::online : Method::offline;
}

}  // namespace idgen::ctl
