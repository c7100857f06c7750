#include "ctl/import/import.h"

#include <algorithm>
#include <list>

#include "ctl/copy/fingerprint.h"
#include "ctl/db/transaction.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/util/background.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// The lists of columns come from a shard's table, so that a column that is generated there is
// compared but not copied.
constexpr const char* columns_query = R"(
    SELECT (%s) AS hashed, (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '') AS columns
    FROM (SELECT to_regclass($1) AS oid) c)";

Row find_table(Db& source, const std::string& name, const std::string& key) {
    const Transaction with_own_path(source);
    source.query("SET LOCAL search_path TO DEFAULT");
    const std::string oid = source.value("SELECT pg_catalog.to_regclass($1)::pg_catalog.oid", name);
    if (oid.empty()) {
        throw Error(Exit::refused, compose("the source has no table %s", name));
    }
    source.query("SET LOCAL search_path = pg_catalog, pg_temp");
    return source.row(R"(
        SELECT oid, relname, oid::regclass AS relation, array_to_string(parse_ident($2), '.') AS key
        FROM pg_class WHERE oid = $1)",
                      oid, key);
}

}  // namespace

const char* const family_query = R"(
    WITH RECURSIVE family (member) AS (
        SELECT $1::regclass::oid
        UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = member)
    SELECT c.* FROM family JOIN pg_class c ON c.oid = member)";

std::string SourceTable::in_shard(int shard) const {
    return compose("%s.%I", shard_schema(shard), name);
}

const SourceTable* Import::find(const std::string& name) const {
    const auto found = std::ranges::find(tables, name, &SourceTable::name);
    return found == tables.end() ? nullptr : &*found;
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
            if (name == node.name) {
                parts.push_back("(" + query(shard) + ")");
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

void add_table(Import& import, const std::string& argument) {
    // The colon that counts is the first outside quotes.
    size_t colon = argument.find(':');
    while (colon != std::string::npos &&
           std::ranges::count(argument.substr(0, colon), '"') % 2 == 1) {
        colon = argument.find(':', colon + 1);
    }
    if (colon == std::string::npos || colon == 0 || colon + 1 == argument.size()) {
        throw Error(Exit::usage, compose("\"%s\" does not name a table and its key", argument),
                    "Write TABLE:KEY or SCHEMA.TABLE:KEY, as in orders:customer_id.");
    }
    const Row found =
        find_table(import.source, argument.substr(0, colon), argument.substr(colon + 1));
    SourceTable table{.name = found.text("relname"),
                      .key = found.text("key"),
                      .oid = found.text("oid"),
                      .relation = found.text("relation"),
                      .columns = "",
                      .hashed = ""};
    if (import.find(table.name) != nullptr) {
        throw Error(Exit::usage, compose("two tables are named \"%s\"", table.name));
    }
    const Row columns =
        import.owner(0).row(Sql(columns_query, hashed_columns_query), table.in_shard(0));
    if (columns.is_null("columns")) {
        throw Error(Exit::refused, compose("shard 0 has no table \"%s\"", table.name),
                    R"(Create it with "idgenctl init" or "idgenctl migrate".)");
    }
    table.columns = columns.text("columns");
    table.hashed = columns.text("hashed");
    import.tables.push_back(table);
}

}  // namespace idgen::ctl
