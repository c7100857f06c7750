#include "ctl/import/import.h"

#include "ctl/copy/keyed_table.h"
#include "ctl/db/identifier.h"
#include "ctl/util/background.h"

namespace idgen::ctl {

std::string SourceTable::in_shard(int shard, const std::string& partition) const {
    const std::string& table = partition.empty() ? name : partition;
    return is_rehearsed ? compose("pg_temp.%I", fit_identifier(compose("%s.%s", shard, table)))
                        : compose("%s.%I", shard_schema(shard), table);
}

void Import::add_table(const std::string& argument) {
    // The colon that counts is the first outside quotes.
    const Strings parts = source.column(
        R"(SELECT unnest(regexp_match($1, '^((?:[^":]|"[^"]*")+):(.+)$')))", argument);
    if (parts.empty()) {
        throw Misuse(compose("\"%s\" does not name a table and its key", argument),
                     "Write TABLE:KEY or SCHEMA.TABLE:KEY, as in orders:customer_id.");
    }
    const std::string oid = source.value(
        Sql("SET LOCAL search_path TO DEFAULT; SELECT pg_catalog.to_regclass(%L)::pg_catalog.oid",
            parts[0]));
    if (oid.empty()) {
        throw Refusal(compose("the source has no table %s", parts[0]));
    }
    const Row found = source.row(R"(
        SELECT relname, oid::regclass AS relation, array_to_string(parse_ident($2), '.') AS key
        FROM pg_class WHERE oid = $1)",
                                 oid, parts[1]);
    const std::string name = found.text("relname");
    if (find(name) != nullptr) {
        throw Misuse(compose("two tables are named \"%s\"", name));
    }

    // The lists of columns come from a shard's table, so that a column that is generated there is
    // compared but not copied.
    const KeyedTables copy =
        keyed_tables(owner(0), owner(0).value("SELECT ARRAY[to_regclass($1)::oid]",
                                              compose("%s.%I", shard_schema(0), name)));
    if (copy.empty()) {
        throw Refusal(compose("shard 0 has no table \"%s\"", name),
                      R"(Create it with "idgenctl init" or "idgenctl migrate".)");
    }
    tables.push_back(
        {name, found.text("key"), oid, found.text("relation"), copy[0].columns, copy[0].hashed});
}

const SourceTable* Import::find(const std::string& name) const {
    const auto found = std::ranges::find(tables, name, &SourceTable::name);
    return found == tables.end() ? nullptr : &*found;
}

Strings Import::originals() const {
    Strings oids;
    std::ranges::transform(tables, std::back_inserter(oids), &SourceTable::oid);
    return oids;
}

Strings Import::copies(const Node& node, const SourceTable* only) const {
    Strings names;
    for (const auto& [shard, name] : map) {
        for (const SourceTable& table : tables) {
            if (name == node.name && (only == nullptr || only == &table)) {
                names.push_back(table.in_shard(shard));
            }
        }
    }
    return names;
}

std::string Import::home(const std::string& key) const {
    return compose(R"((('x' || encode(substr(sha256(convert_to(%s::text, 'UTF8')), 1, 4), 'hex'))
                       ::bit(32)::bigint %% %s))",
                   key, map.size());
}

Rows Import::in_all_shards(const std::function<std::string(int)>& query) const {
    const auto on_node = [&](const Node& node) {
        Rows rows;
        Strings parts;
        for (const auto& [shard, name] : map) {
            if (const std::string part = name == node.name ? query(shard) : ""; !part.empty()) {
                parts.push_back("(" + part + ")");
            }
            if (parts.size() == 100 || (!parts.empty() && shard == map.rbegin()->first)) {
                const Rows more = node.db().query(Sql("%s", join(parts, " UNION ALL ")));
                rows.insert(rows.end(), more.begin(), more.end());
                parts.clear();
            }
        }
        return rows;
    };
    std::list<Background<Rows>> answers;
    for (const Node& node : fleet.nodes()) {
        answers.emplace_back([&, asked = &node] { return on_node(*asked); });
    }
    Rows rows;
    for (Background<Rows>& answer : answers) {
        rows.insert(rows.end(), answer.get().begin(), answer.get().end());
    }
    return rows;
}

}  // namespace idgen::ctl
