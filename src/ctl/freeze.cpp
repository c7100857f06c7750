// Keeping writers out of a shard that is moving.
//
// The triggers consult the map, so one commit to the map freezes or thaws all tables at once and
// needs no lock on them. Tables are locked only one at a time, which cannot deadlock with writers
// in whatever order those take them.
#include "move.h"

namespace idgen::ctl {
namespace {

// Each table, whether it holds rows itself, and whether its freeze triggers are in force: "t", "f",
// or "" if it has none.
Rows tables(Db& db, const std::string& schema) {
    return db.query(R"(
        SELECT c.oid::regclass, relkind = 'r',
            (SELECT bool_and(tgenabled = 'A') FROM pg_trigger
             WHERE tgrelid = c.oid AND tgname IN ('idgen_freeze', 'idgen_freeze_rows'))
        FROM pg_class c
        WHERE relnamespace = to_regnamespace(%L) AND relkind IN ('r', 'p') ORDER BY relname)",
                    schema);
}

// ENABLE ALWAYS makes it hold under session_replication_role = replica.
void add_trigger(const Move& move, const std::string& table, const char* name, const char* events,
                 const char* level) {
    move.source.db().query(R"(
        CREATE OR REPLACE TRIGGER %2$I BEFORE %3$s ON %1$s FOR EACH %4$s
            WHEN (@idgen@.shard_node(%5$s) IS DISTINCT FROM @idgen@.idgen_local_node())
            EXECUTE FUNCTION idgen_private.frozen(%5$L, %6$L);
        ALTER TABLE ONLY %1$s ENABLE ALWAYS TRIGGER %2$I)",
                           table, name, events, level, move.shard, move.target.name);
}

}  // namespace

void add_freeze_triggers(const Move& move) {
    for (const Row& table : tables(move.source.db(), move.schema())) {
        Transaction transaction(move.source.db());
        add_trigger(move, table[0], "idgen_freeze", "INSERT OR UPDATE OR DELETE OR TRUNCATE",
                    "STATEMENT");
        // Logical replication fires only row triggers.
        if (table[1] == "t") {
            add_trigger(move, table[0], "idgen_freeze_rows", "INSERT OR UPDATE OR DELETE", "ROW");
        }
        transaction.commit();
    }
}

// A transaction sees the changed map, at the latest, when it next takes a lock that it does not
// hold yet. So only those can still write that have a table locked for writing now.
void wait_for_writers(const Move& move) {
    for (const Row& table : tables(move.source.db(), move.schema())) {
        Transaction transaction(move.source.db());
        move.source.db().query("LOCK TABLE ONLY %s IN SHARE MODE", table[0]);
        transaction.commit();
    }
}

void drop_freeze_triggers(Db& db, const std::string& schema) {
    for (const Row& table : tables(db, schema)) {
        if (!table[2].empty()) {
            db.query(R"(DROP TRIGGER IF EXISTS idgen_freeze ON %1$s;
                        DROP TRIGGER IF EXISTS idgen_freeze_rows ON %1$s)",
                     table[0]);
        }
    }
}

Strings unfrozen_tables(Db& db, const std::string& schema) {
    Strings names;
    for (const Row& table : tables(db, schema)) {
        if (table[2] != "t") {
            names.push_back(table[0]);
        }
    }
    return names;
}

std::string definitions_version(Db& db, const std::string& schema) {
    return db.value(R"(
        WITH rel AS (SELECT oid, xmin FROM pg_class WHERE relnamespace = to_regnamespace(%L))
        SELECT string_agg(xmin::text, ' ' ORDER BY xmin::text) FROM (
            SELECT xmin FROM rel
            UNION ALL SELECT a.xmin FROM pg_attribute a JOIN rel ON attrelid = rel.oid
            UNION ALL SELECT t.xmin FROM pg_trigger t JOIN rel ON tgrelid = rel.oid) versions)",
                    schema);
}

}  // namespace idgen::ctl
