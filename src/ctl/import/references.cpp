#include "ctl/import/references.h"

namespace idgen::ctl {
namespace {

// The foreign keys of the schema $1. A key may be from or to a single partition. In the pieces of
// SQL, c is the referring row, p the row that it refers to, and o an old version of that.
constexpr const char* keys_query = R"(
    SELECT conname, f.relname AS child, r.relname AS parent, confrelid::regclass AS shared,
        r.relnamespace = connamespace AS is_in_shard, part.*,
        (SELECT relname FROM pg_class WHERE oid = coalesce(pg_partition_root(f.oid), f.oid)) AS child_root,
        (SELECT relname FROM pg_class WHERE oid = coalesce(pg_partition_root(r.oid), r.oid)
             AND relnamespace = connamespace) AS parent_root
    FROM pg_constraint JOIN pg_class f ON f.oid = conrelid JOIN pg_class r ON r.oid = confrelid, LATERAL (
        SELECT format('%L || ROW(%s)::text', '(' || string_agg(c.attname, ',') || ')=',
                      string_agg(format('c.%I', c.attname), ', ')) AS shown,
            '(' || string_agg(format('c.%I IS NOT NULL', c.attname),
                              CASE confmatchtype WHEN 'f' THEN ' OR ' ELSE ' AND ' END) || ')' AS refers,
            string_agg(format('p.%I %s c.%I', p.attname, op, c.attname), ' AND ') AS matches,
            string_agg(format('p.%I %s o.%1$I', p.attname, op), ' AND ') AS is_same
        FROM unnest(conkey, confkey, conpfeqop) k (own, other, operator)
            JOIN pg_attribute c ON (c.attrelid, c.attnum) = (conrelid, own)
            JOIN pg_attribute p ON (p.attrelid, p.attnum) = (confrelid, other)
            JOIN pg_operator o ON o.oid = operator,
            format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) op) part
    WHERE connamespace = $1::regnamespace AND contype = 'f' AND conparentid = 0 AND convalidated
    ORDER BY conname)";

std::string table_in(int shard, const Row& key, const std::string& side) {
    return side == "parent" && !key.flag("is_in_shard")
               ? key.text("shared")
               : compose("%s.%I", shard_schema(shard), key.text(side.c_str()));
}

}  // namespace

References::References(const Import& import) : import_(import) {
    for (const Row& row : import.owner(0).query(keys_query, shard_schema(0))) {
        const Key key{
            row, import.find(row.text("child_root")), import.find(row.text("parent_root")), {}};
        if (key.child != nullptr || key.parent != nullptr) {
            keys_.push_back(key);
        }
    }
}

Strings References::obstacles() const {
    Strings sentences;
    std::set<std::string> asked;  // each partition may have the same key
    for (const auto& [key, child, parent, suspects] : keys_) {
        if (child == nullptr) {
            continue;
        }
        std::string rows = compose("%s c WHERE %s", child->relation, key.text("refers"));
        if (parent != nullptr) {
            rows += compose(R"( AND NOT EXISTS (SELECT FROM %s p WHERE %s
                                AND (c.%I::text = p.%I::text COLLATE "C" OR %s = %s)))",
                            parent->relation, key.text("matches"), child->key, parent->key,
                            import_.home(compose("c.%I", child->key)),
                            import_.home(compose("p.%I", parent->key)));
        }
        // A parent that is not imported has its rows on the nodes, where verify() compares them.
        // Here it is an obstacle only if it is empty.
        const auto any_parent = [&, &key = key](int shard) {
            return compose("SELECT 1 FROM %s LIMIT 1", table_in(shard, key, "parent"));
        };
        if ((parent == nullptr && !import_.in_all_shards(any_parent).empty()) ||
            !asked.insert(rows).second) {
            continue;
        }
        const Row split = import_.source.row(
            Sql("SELECT count(*) AS rows, min(%s) AS example FROM %s", key.text("shown"), rows));
        if (const auto count = static_cast<size_t>(split.bigint("rows")); count > 0) {
            sentences.push_back(compose(
                parent == nullptr
                    ? R"(foreign key "%1$s" refers to "%4$s", which is empty: import or fill it)"
                    : R"(foreign key "%s": %s of %s would lack their row of "%s" in their shard, such as %s)",
                key.text("conname"), counted(count, "row"), child->relation, key.text("parent"),
                split.text("example")));
        }
    }
    return sentences;
}

bool References::wants_old_rows(const SourceTable& table) const {
    return !suspects_all_ && std::ranges::count(keys_, &table, &Key::parent) > 0;
}

// Most old rows are back with the same values, and then nothing has to look for their children.
void References::suspect(const SourceTable& table, int shard, const std::string& keys,
                         const std::string& old_rows) {
    bytes_ += keys.size() + old_rows.size();
    suspects_all_ = suspects_all_ || bytes_ > size_t{16} << 20U;
    for (Key& key : keys_) {
        const std::string child = table_in(shard, key.sql, "child");
        if (key.child == &table && !suspects_all_) {
            key.suspects[shard].push_back(
                compose("(SELECT t.* FROM %s t, %s OFFSET 0)", child, keys));
        }
        if (key.parent == &table && !suspects_all_ && !old_rows.empty()) {
            key.suspects[shard].push_back(compose(
                R"((SELECT c.* FROM (SELECT * FROM unnest(%L::%s[]) o
                                     WHERE NOT EXISTS (SELECT FROM %s p WHERE %s) OFFSET 0) p
                    JOIN %s c ON %s OFFSET 0))",
                old_rows, table.in_shard(shard), table_in(shard, key.sql, "parent"),
                key.sql.text("is_same"), child, key.sql.text("matches")));
        }
    }
}

void References::suspect_rehearsed(const SourceTable& table, const ShardMap& shards) {
    for (Key& key : keys_) {
        for (const auto& [shard, node] : shards) {
            if (key.parent == nullptr && key.child->name == table.name) {
                key.suspects[shard].push_back(table.in_shard(shard, key.sql.text("child")));
            }
        }
    }
}

void References::verify() {
    for (Key& key : keys_) {
        const Row& sql = key.sql;
        const Rows orphans = import_.in_all_shards([&](int shard) {
            Strings parts = suspects_all_                  ? Strings{table_in(shard, sql, "child")}
                            : key.suspects.contains(shard) ? key.suspects.at(shard)
                                                           : Strings();
            for (std::string& part : parts) {
                part = compose(R"((SELECT %s AS shard, %s AS example FROM %s c
                                   WHERE %s AND NOT EXISTS (SELECT FROM %s p WHERE %s) LIMIT 1))",
                               shard, sql.text("shown"), part, sql.text("refers"),
                               table_in(shard, sql, "parent"), sql.text("matches"));
            }
            return join(parts, " UNION ALL ");
        });
        if (!orphans.empty()) {
            throw Failure(
                compose(R"(rows of "%s" in shard %s break foreign key "%s", for example where %s)",
                        sql.text("child"), orphans[0].text("shard"), sql.text("conname"),
                        orphans[0].text("example")),
                compose(R"(Add what "%s" lacks there, correct those rows, or drop the key.)",
                        sql.text("parent")));
        }
        key.suspects.clear();
    }
    suspects_all_ = false;
    bytes_ = 0;
}

}  // namespace idgen::ctl
