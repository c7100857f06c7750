#include "ctl/convert/request.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "ctl/db/transaction.h"
#include "ctl/util/error.h"

namespace idgen::ctl {

Scope::Scope(Db& db, const ConvertRequest& request) {
    const Row found = db.row(R"(
        SELECT * FROM CAST(pg_temp.convert_linked($1, $2, $3) AS text) linked,
            pg_temp.replaced_tables(linked::pg_temp.linked_column[]) replaced,
            pg_temp.early_views(replaced) early)",
                             request.tables, request.columns, request.keys);
    linked = found.text("linked");
    replaced = found.text("replaced");
    early = found.text("early");
}

void load_widening(Db& db) {
    const char* script =
#include "src/ctl/convert/widening.inc"
        ;
    db.query(Sql("%s", script));
}

void add_column(Db& db, ConvertRequest& request, const std::string& name) {
    const Row parts = db.row(R"(
        SELECT part[cardinality(part)] AS column,
            (SELECT string_agg(quote_ident(p), '.') FROM unnest(trim_array(part, 1)) p) AS table
        FROM parse_ident($1) part)",
                             name);
    if (parts.is_null("table")) {
        throw Error(Exit::usage, compose("\"%s\" does not name a table's column", name),
                    "Write TABLE.COLUMN or SCHEMA.TABLE.COLUMN, as in users.id.");
    }

    const Transaction with_own_path(db);
    db.query("SET LOCAL search_path TO DEFAULT");
    request.tables.push_back(
        db.value("SELECT $1::pg_catalog.regclass::pg_catalog.oid", parts.text("table")));
    request.columns.push_back(parts.text("column"));
}

std::vector<ConvertRequest> split_request(Db& db, const ConvertRequest& request) {
    // Each column's group is known by the last of its members.
    const size_t count = request.columns.size();
    std::vector<size_t> group(count);
    std::iota(group.begin(), group.end(), 0);
    const auto unite = [&](size_t one, size_t other) {
        std::ranges::replace(group, size_t{std::min(group[one], group[other])},
                             size_t{std::max(group[one], group[other])});
    };
    std::map<std::string, size_t> changers;
    for (const Row& row : db.query(R"(
             SELECT n - 1 AS n, pg_temp.changed_relations(tbl, col) AS relation
             FROM unnest($1::regclass[], $2::name[]) WITH ORDINALITY named (tbl, col, n))",
                                   request.tables, request.columns)) {
        const auto column = static_cast<size_t>(row.integer("n"));
        unite(column, changers.try_emplace(row.text("relation"), column).first->second);
        if (column >= request.keys) {
            unite(column, count - 1);
        }
    }

    ConvertRequest empty = request;
    empty.tables = empty.columns = {};
    empty.keys = 0;
    std::map<size_t, ConvertRequest> parts;
    for (size_t i = 0; i < count; i++) {
        const bool is_first = request.keys < count && group[i] == count - 1;
        ConvertRequest& part = parts.try_emplace(is_first ? 0 : group[i] + 1, empty).first->second;
        part.tables.push_back(request.tables[i]);
        part.columns.push_back(request.columns[i]);
        part.keys += i < request.keys ? 1 : 0;
    }
    std::vector<ConvertRequest> requests;
    requests.reserve(parts.size());
    for (const auto& [place, part] : parts) {
        requests.push_back(part);
    }
    return requests;
}

void run_all(Db& db, const Strings& statements) { db.query(Sql("%s", join(statements, ";\n"))); }

}  // namespace idgen::ctl
