#include <list>

#include "ctl/db/transaction.h"
#include "ctl/import/loader.h"
#include "ctl/import/preflight.h"
#include "ctl/import/references.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// The statements that make a temporary twin of the table $1 of shard $2, and of its partitions.
constexpr const char* twins_query = R"(
    SELECT format('CREATE TEMP TABLE %I (LIKE %s INCLUDING ALL EXCLUDING IDENTITY) %s;',
                  $2 || '.' || relname, c.oid::regclass, 'PARTITION BY ' || pg_get_partkeydef(c.oid))
        || concat((SELECT format('ALTER TABLE pg_temp.%I ATTACH PARTITION pg_temp.%I %s;',
                                 $2 || '.' || p.relname, $2 || '.' || c.relname,
                                 pg_get_expr(c.relpartbound, c.oid))
                   FROM pg_class p WHERE p.oid = parentrelid AND level > 0))
    FROM (SELECT relid, parentrelid, level FROM pg_partition_tree($1) WHERE level > 0
          UNION ALL SELECT $1, NULL, 0) tree JOIN pg_class c ON c.oid = relid
    ORDER BY level)";

}  // namespace

// A transaction can lock only so many tables, so a rehearsal takes a few hundred at a time.
void rehearse(const Import& import) try {
    References references(import);
    for (SourceTable table : import.tables) {
        table.is_rehearsed = true;
        for (auto next = import.map.begin(); next != import.map.end();) {
            std::list<Transaction> rolled_back;
            rolled_back.emplace_back(import.source);
            import.source.query("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ");
            for (const Node& node : import.fleet.nodes()) {
                rolled_back.emplace_back(node.db());
            }
            ShardMap shards;
            for (size_t twins = 0; twins < 200 && next != import.map.end(); next++) {
                Db& owner = import.owner(next->first);
                const Strings statements = owner.column(
                    twins_query, import.find(table.name)->in_shard(next->first), next->first);
                owner.query(Sql("%s", join(statements, " ")));
                twins += statements.size();
                shards.insert(*next);
            }
            compare_and_mend(import, table, shards);
            references.suspect_rehearsed(table, shards);
            references.verify();
        }
    }
} catch (Error& error) {
    error.code = error.code == Exit::failed ? Exit::refused : error.code;
    throw;
}

}  // namespace idgen::ctl
