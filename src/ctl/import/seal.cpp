#include "ctl/import/seal.h"

#include "ctl/copy/triggers.h"

namespace idgen::ctl {
namespace {

constexpr const char* seal_trigger = "idgen_seal";

constexpr const char* refusal = R"(
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = pg_catalog.format('table %I.%I has been imported into shards, and is read-only',
            TG_TABLE_SCHEMA, TG_TABLE_NAME),
        HINT = 'Write to the shards instead.';)";

}  // namespace

Seal::Seal(Db& source, const std::string& token)
    : source_(source),
      view_(compose("%s.%I", seal_schema, "seal_" + token)),
      function_(view_ + "()") {}

bool Seal::exists() const {
    return source_.test("SELECT to_regprocedure($1) IS NOT NULL", function_);
}

// A seal that 1.1.0 made has no view, and no update of the extension reaches a source.
bool Seal::is_closed() const {
    if (source_.test("SELECT to_regclass($1) IS NOT NULL", view_)) {
        return source_.test(Sql("SELECT is_closed FROM %s", view_));
    }
    return source_.test("SELECT prosrc ~ 'RAISE' FROM pg_proc WHERE oid = to_regprocedure($1)",
                        function_);
}

void Seal::prepare(const Import& import) const {
    if (!exists()) {
        source_.query(Sql("CREATE SCHEMA IF NOT EXISTS %I", seal_schema));
        open();
    }
    const std::string call = "EXECUTE FUNCTION " + function_;
    for (const SourceTable& table : import.tables) {
        for (const Row& member : source_.query(Sql(R"(
                 SELECT oid::regclass AS name, relkind = 'r' AS holds_rows FROM (%s) c
                 WHERE NOT EXISTS (SELECT FROM pg_trigger
                                   WHERE (tgrelid, tgname, tgenabled) = (c.oid, $2, 'A')))",
                                                   family_query),
                                               table.oid, seal_trigger)) {
            const RowTrigger rows =
                member.flag("holds_rows") ? RowTrigger::for_replication : RowTrigger::none;
            add_triggers(source_, import.fleet.settings(), member.text("name"),
                         refusing_triggers(seal_trigger, call, rows));
        }
    }
}

void Seal::close() const { define(true); }

void Seal::open() const { define(false); }

void Seal::define(bool is_closed) const {
    source_.query(Sql(R"(
        CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS %L;
        CREATE OR REPLACE VIEW %s AS SELECT %s AS is_closed)",
                      function_, compose("BEGIN %s END", is_closed ? refusal : "RETURN NULL;"),
                      view_, is_closed));
}

// Other tables of the same schemas may have the seal of an earlier import.
void Seal::remove(const Settings& settings) const {
    for (const std::string& table : source_.column(
             "SELECT DISTINCT tgrelid::regclass FROM pg_trigger WHERE tgfoid = to_regprocedure($1)",
             function_)) {
        drop_triggers(source_, settings, table, refusing_trigger_names(seal_trigger));
    }
    source_.query(Sql("DROP FUNCTION IF EXISTS %s; DROP VIEW IF EXISTS %s", function_, view_));
    if (!source_.test("SELECT true FROM pg_proc WHERE pronamespace = to_regnamespace($1)",
                      seal_schema)) {
        source_.query(Sql("DROP SCHEMA IF EXISTS %I", seal_schema));
    }
}

std::string Seal::token_on(Db& source, const SourceTable& table) {
    return source.value(R"(
        SELECT substr(proname, 6) FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE tgrelid = $1 AND tgname = $2)",
                        table.oid, seal_trigger);
}

}  // namespace idgen::ctl
