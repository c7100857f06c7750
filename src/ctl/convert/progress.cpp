#include "ctl/convert/progress.h"

namespace idgen::ctl {
namespace {

constexpr const char* schema = "idgen_convert_progress";

}  // namespace

// The record is a view, since a publication for all tables would send a table's rows.
void record_progress(Db& db, const ConvertRequest& part) {
    Strings tables = swapped_tables(db);
    tables.insert(tables.end(), part.tables.begin(), part.tables.end());
    forget_progress(db);
    if (!part.is_last) {
        db.query(Sql(R"(
            CREATE SCHEMA %1$I;
            COMMENT ON SCHEMA %1$I IS 'what an unfinished "idgenctl convert" has done';
            CREATE VIEW %1$I.swapped AS SELECT DISTINCT unnest(%2$L::text[]) AS name)",
                     schema, Parameter(tables).text.value_or("")));
    }
}

Strings swapped_tables(Db& db) {
    return db.has_schema(schema)
               ? db.column(Sql(R"(SELECT name FROM %I.swapped ORDER BY name COLLATE "C")", schema))
               : Strings();
}

void forget_progress(Db& db) {
    if (db.has_schema(schema)) {
        db.query(Sql("DROP VIEW %1$I.swapped; DROP SCHEMA %1$I", schema));
    }
}

}  // namespace idgen::ctl
