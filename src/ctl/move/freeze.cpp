#include "ctl/move/freeze.h"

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

// The sequences of schema $1 that are listed in $2, each with the state given there, and its end.
constexpr const char* listed_sequences = R"(
    jsonb_to_recordset($2) s (name text, last_value bigint, is_called boolean)
        JOIN pg_sequence ON seqrelid = to_regclass(format('%I.%I', $1::text, name)),
        LATERAL (SELECT CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END) e (end_value))";

// A sequence that is not at its end was never stopped, or has been restarted and used since. In a
// WHERE clause, that test could be run on sequences that this role may not read.
void restart_sequences(const Move& move) {
    Db& source = move.source.db();
    const std::string states =
        needs_upgrade(source)
            ? ""
            : source.value("SELECT sequences FROM idgen_private.handovers WHERE shard = $1",
                           move.shard);
    if (!states.empty()) {
        source.query(Sql(R"(SELECT CASE WHEN pg_sequence_last_value(seqrelid) = end_value
                                THEN setval(seqrelid, last_value, is_called) END FROM %s)",
                         listed_sequences),
                     move.retired_schema(), states);
    }
}

}  // namespace

// The node's name is built in, since idgen_local_node() costs several times as much as a small
// write.
void add_freeze_triggers(const Move& move) {
    Db& source = move.source.db();
    const std::string refusal =
        compose(R"(WHEN (%I.shard_node(%s) IS DISTINCT FROM %L)
                   EXECUTE FUNCTION idgen_private.frozen(%2$L, %4$L))",
                source.extension_schema(), move.shard, move.source.name, move.target.name);
    for (const Row& table : source.query(tables_query, move.schema())) {
        add_triggers(source, move.settings(), table.text("name"),
                     refusing_triggers(freeze_trigger, refusal,
                                       table.flag("holds_rows") ? "REPLICA" : nullptr));
    }
}

void remove_freeze_triggers(const Move& move) {
    for (const Row& table : move.source.db().query(tables_query, move.schema())) {
        if (!table.is_null("is_frozen")) {
            drop_triggers(move.source.db(), move.settings(), table.text("name"),
                          refusing_trigger_names(freeze_trigger));
        }
    }
}

Strings fence_statements(const Move& move) {
    return move.source.db().column(R"(
        SELECT format('CREATE STATISTICS %I.fence_%s ON (idgen_private.fence(%s, %s)) FROM %s;',
                      $2::text, oid, $3::integer, $4::bigint, oid::regclass)
        FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind IN ('r', 'p', 'm'))",
                                   move.schema(), move.work_schema(), move.shard,
                                   next_handover(move));
}

void hide_old_copy(const Move& move) {
    Db& source = move.source.db();
    if (source.has_schema(move.schema())) {
        source.query(Sql("%s", renaming(move.schema(), move.retired_schema())));
    }
}

// setval() takes effect at once, so the states are first committed where an undo finds them. A
// second call may meet sequences that are stopped already, and must not replace those states.
void hand_over_sequences(const Move& move, Db& locker) {
    const Strings reads = locker.column(R"(
        SELECT format('SELECT %L AS name, last_value, is_called FROM %I.%1$I', relname, $1::text)
        FROM pg_class WHERE relnamespace = to_regnamespace($1) AND relkind = 'S')",
                                        move.retired_schema());
    if (reads.empty()) {
        return;
    }
    const std::string states = move.source.db().value(
        R"(
        INSERT INTO idgen_private.handovers AS h (shard, sequences) VALUES ($1, $2)
        ON CONFLICT (shard) DO UPDATE SET sequences = coalesce(h.sequences, $2) RETURNING sequences)",
        move.shard,
        locker.value(Sql("SELECT jsonb_agg(s) FROM (%s) s", join(reads, " UNION ALL "))));
    locker.query(
        Sql("SELECT setval(seqrelid, end_value) FROM %s WHERE NOT seqcycle", listed_sequences),
        move.retired_schema(), states);
    move.target.db().query(R"(
        SELECT setval(format('%I.%I', $1::text, name), last_value, is_called)
        FROM jsonb_to_recordset($2) s (name text, last_value bigint, is_called boolean))",
                           move.schema(), states);
}

void show_old_copy(const Move& move) {
    Db& source = move.source.db();
    if (!source.has_schema(move.schema()) && source.has_schema(move.retired_schema())) {
        restart_sequences(move);
        source.query(Sql("%s", renaming(move.retired_schema(), move.schema())));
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
        add_triggers(
            source, move.settings(), table.text("name"),
            refusing_triggers(freeze_trigger,
                              compose("EXECUTE FUNCTION %I.idgen_read_only()", schema), nullptr));
    }
    if (relations_in(source, schema, "S") != "{}") {
        outwait_clients(source, outage_timeout());  // which may know a sequence by its old name
        restart_sequences(move);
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
