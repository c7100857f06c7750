
#include "ctl/import/loader.h"
#include "ctl/import/preflight.h"
#include "ctl/import/references.h"

namespace idgen::ctl {
namespace {

// The table $1 and its partitions, parents first.
constexpr const char* tree_query = R"(
    SELECT c.oid::regclass AS relation, c.relname AS name, p.relname AS parent,
        'PARTITION BY ' || pg_get_partkeydef(c.oid) AS partitioning,
        pg_get_expr(c.relpartbound, c.oid) AS bound
    FROM (SELECT relid, parentrelid, level FROM pg_partition_tree($1) WHERE level > 0
          UNION ALL SELECT $1, NULL, 0) tree
        JOIN pg_class c ON c.oid = relid LEFT JOIN pg_class p ON p.oid = parentrelid
    ORDER BY level)";

// Makes temporary twins of the table and its partitions in a shard, and returns their number.
size_t make_twins(const Import& import, const SourceTable& table, int shard) {
    const Rows tree =
        import.owner(shard).query(tree_query, import.find(table.name)->in_shard(shard));
    std::string statements;
    for (const Row& member : tree) {
        const std::string twin = table.in_shard(shard, member.text("name"));
        statements += compose("CREATE TABLE %s (LIKE %s INCLUDING ALL EXCLUDING IDENTITY) %s;",
                              twin, member.text("relation"), member.text("partitioning"));
        if (!member.is_null("parent")) {
            statements +=
                compose("ALTER TABLE %s ATTACH PARTITION %s %s;",
                        table.in_shard(shard, member.text("parent")), twin, member.text("bound"));
        }
    }
    import.owner(shard).query(Sql("%s", statements));
    return tree.size();
}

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
                twins += make_twins(import, table, next->first);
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
