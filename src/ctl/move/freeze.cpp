#include "ctl/move/freeze.h"

#include <vector>

#include "ctl/copy/keyed_table.h"
#include "ctl/copy/triggers.h"
#include "ctl/locking/waits.h"

namespace idgen::ctl {
namespace {

constexpr const char* freeze_trigger = "idgen_freeze";

constexpr const char* tables_query = R"(
    SELECT c.oid::regclass AS name, relkind = 'r' AS holds_rows,
        (SELECT bool_and(tgenabled = 'A' OR tgenabled = 'R' AND tgtype & 1 = 1) FROM pg_trigger
         WHERE tgrelid = c.oid AND tgname IN ('idgen_freeze', 'idgen_freeze_rows')) AS is_frozen
    FROM pg_class c
    WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p') ORDER BY relname)";

std::string refusal(const Move& move, Freeze kind) {
    const std::string& schema = move.source.db().extension_schema();
    const std::string condition =
        kind == Freeze::light ? compose("%L", move.source.name)
                              : compose(
                                    "%I.idgen_local_node() AND current_setting('idgenctl.replay', "
                                    "true) IS DISTINCT FROM 'on'",
                                    schema);
    return compose(R"(WHEN (%I.shard_node(%s) IS DISTINCT FROM %s)
                      EXECUTE FUNCTION idgen_private.frozen(%2$L, %4$L))",
                   schema, move.shard, condition, move.target.name);
}

std::vector<Trigger> freeze_triggers(const Move& move, const Row& table, Freeze kind) {
    const RowTrigger rows =
        kind == Freeze::light ? RowTrigger::for_replication : RowTrigger::always;
    return refusing_triggers(freeze_trigger, refusal(move, kind),
                             table.flag("holds_rows") ? rows : RowTrigger::none);
}

}  // namespace

void add_freeze_triggers(const Move& move, Freeze kind) {
    Db& source = move.source.db();
    for (const Row& table : source.query(tables_query, move.schema())) {
        add_triggers(source, move.fleet.settings(), table.text("name"),
                     freeze_triggers(move, table, kind));
    }
}

std::string copy_freeze(const Move& move) {
    Db& source = move.source.db();
    std::string statements;
    for (const Row& table : source.query(tables_query, move.schema())) {
        statements += trigger_addition(source, table.text("name"),
                                       freeze_triggers(move, table, Freeze::portable));
    }
    return statements;
}

// A transaction sees the changed map, at the latest, when it next takes a lock that it does not
// hold yet. So the only transactions that can still write are those that already have a table
// locked for writing.
void wait_for_writers(const Move& move) {
    Db& source = move.source.db();
    outwait_holders(source, tables_in(source, move.schema()), Excludes::writers,
                    move.fleet.settings().lock_timeout);
}

void remove_freeze_triggers(const Move& move) {
    remove_triggers(move.source.db(), move.fleet.settings(), move.schema(),
                    refusing_trigger_names(freeze_trigger));
}

void thaw_copy(const Move& move) {
    Db& target = move.target.db();
    target.query(
        Sql("%s", trigger_removal(target, move.schema(), refusing_trigger_names(freeze_trigger))));
}

Strings fence_statements(const Move& move) {
    return move.source.db().column(R"(
        SELECT format('CREATE STATISTICS %I.fence_%s ON (idgen_private.fence(%s, %s)) FROM %s;',
                      $2::text, oid, $3::integer, $4::bigint, oid::regclass)
        FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'm'))",
                                   move.schema(), move.work_schema(), move.shard,
                                   next_handover(move));
}

void hide_old_copy(const Move& move) {
    Db& source = move.source.db();
    if (source.has_schema(move.schema())) {
        source.query(Sql("ALTER SCHEMA %I RENAME TO %I", move.schema(), move.retired_schema()));
    }
}

void show_old_copy(const Move& move) {
    Db& source = move.source.db();
    if (!source.has_schema(move.schema()) && source.has_schema(move.retired_schema())) {
        source.query(Sql("ALTER SCHEMA %I RENAME TO %I", move.retired_schema(), move.schema()));
    }
}

void keep_old_copy(const Move& move) {
    Db& source = move.source.db();
    const std::string schema = move.retired_schema();
    if (!source.has_schema(schema)) {
        return;
    }
    source.query(Sql(R"(
        CREATE OR REPLACE FUNCTION %I.idgen_read_only() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this is an old copy of shard %s, and read-only';
        END $$)",
                     schema, move.shard));
    for (const Row& table : source.query(tables_query, schema)) {
        add_triggers(source, move.fleet.settings(), table.text("name"),
                     refusing_triggers(freeze_trigger,
                                       compose("EXECUTE FUNCTION %I.idgen_read_only()", schema),
                                       RowTrigger::none));
    }
}

Strings unfrozen_tables(Db& db, const std::string& schema) {
    Strings names;
    for (const Row& table : db.query(tables_query, schema)) {
        if (!table.flag("is_frozen")) {
            names.push_back(table.text("name"));
        }
    }
    return names;
}

}  // namespace idgen::ctl
