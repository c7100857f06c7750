#include "ctl/convert/progress.h"

namespace idgen::ctl {
namespace {

constexpr const char* schema = "idgen_convert_progress";

}  // namespace

void require_own_conversion(Db& db, const std::string& role) {
    if (!db.test("SELECT pg_has_role($1, current_user, 'MEMBER')", role)) {
        throw Refusal(compose("role \"%s\" has left a conversion unfinished", role),
                      "Run its command again, as that role.");
    }
}

// The record is a view, since a publication for all tables would send a table's rows.
void record_progress(Db& db, const ConvertRequest& part) {
    Strings tables = swapped_tables(db);
    append(tables, part.tables);
    forget_progress(db);
    if (!part.is_last) {
        db.query(Sql(R"(
            CREATE SCHEMA %1$I;
            COMMENT ON SCHEMA %1$I IS 'what an unfinished "idgenctl convert" has done';
            CREATE VIEW %1$I.swapped AS SELECT DISTINCT unnest(%2$L::text[]) AS name)",
                     schema, array_text(tables)));
    }
}

// Reading a view runs whatever its owner has put there.
Strings swapped_tables(Db& db) {
    if (!db.has_schema(schema)) {
        return {};
    }
    require_own_conversion(
        db,
        db.value("SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = $1", schema));
    return db.column(Sql(R"(SELECT name FROM %I.swapped ORDER BY name COLLATE "C")", schema));
}

void forget_progress(Db& db) {
    if (db.has_schema(schema)) {
        db.query(Sql("DROP VIEW %1$I.swapped; DROP SCHEMA %1$I", schema));
    }
}

}  // namespace idgen::ctl
