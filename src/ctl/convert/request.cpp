#include "ctl/convert/request.h"

namespace idgen::ctl {

std::string linked_columns(Db& db, const ConvertRequest& request) {
    return db.value(request.stage == Stage::widening
                        ? "SELECT pg_temp.linked_columns($1, $2, $3, false)"
                        : "SELECT pg_temp.convert_linked($1, $2, $3)",
                    request.tables, request.columns, request.keys);
}

Scope::Scope(Db& db, const ConvertRequest& request) : linked(linked_columns(db, request)) {
    const Row found = db.row(
        "SELECT * FROM pg_temp.replaced_tables($1) replaced, pg_temp.early_views(replaced) early",
        linked);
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
        throw Misuse(compose("\"%s\" does not name a table's column", name),
                     "Write TABLE.COLUMN or SCHEMA.TABLE.COLUMN, as in users.id.");
    }

    const Transaction with_own_path(db);
    db.query("SET LOCAL search_path TO DEFAULT");
    request.tables.push_back(db.value(R"(
        SELECT identity FROM pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass,
                                                           $1::pg_catalog.regclass, 0))",
                                      parts.text("table")));
    request.columns.push_back(parts.text("column"));
}

void run_all(Db& db, const Strings& statements) { db.query(Sql("%s", join(statements, ";\n"))); }

}  // namespace idgen::ctl
