#include "ctl/import/barrier.h"

#include "ctl/copy/triggers.h"
#include "ctl/locking/locks.h"

namespace idgen::ctl {

Barrier Barrier::seal(Db& source, const std::string& token) {
    return {source,
            seal_schema,
            "idgen_seal",
            compose("%s.%I", seal_schema, "seal_" + token),
            "",
            R"('table %% has been imported into shards, and is read-only', %s
               USING ERRCODE = '55000', HINT = 'Write to the shards instead.')"};
}

Barrier Barrier::embargo(Db& node, const std::string& token) {
    return {node,
            "idgen_embargo",
            "idgen_embargo",
            compose("idgen_embargo.%I", "import_" + token),
            compose("WHEN (current_setting('idgenctl.import', true) IS DISTINCT FROM %L)", token),
            R"('table %% is read-only until its import is finished', %s
               USING ERRCODE = '55000', HINT = 'Write to the source of the import instead.')"};
}

bool Barrier::exists() const {
    return db.test("SELECT to_regprocedure($1) IS NOT NULL", name + "()");
}

// A seal that 1.1.0 made has no view, and no update of the extension reaches a source.
bool Barrier::is_closed() const {
    if (db.test("SELECT to_regclass($1) IS NOT NULL", name)) {
        return db.test(Sql("SELECT is_closed FROM %s", name));
    }
    return db.test("SELECT prosrc ~ 'RAISE' FROM pg_proc WHERE oid = to_regprocedure($1)",
                   name + "()");
}

// The second function is the CHECK's, which every writer must be allowed to call.
void Barrier::define(bool is_closed) const {
    const auto body = [&](const char* table) {
        return is_closed ? compose("BEGIN RAISE %s; END", compose(refusal, table))
                         : "BEGIN RETURN NULL; END";
    };
    if (!db.has_schema(schema)) {
        db.query(Sql("CREATE SCHEMA %1$I; GRANT USAGE ON SCHEMA %1$I TO PUBLIC", schema));
    }
    db.query(Sql(R"(
        CREATE OR REPLACE FUNCTION %1$s() RETURNS trigger LANGUAGE plpgsql AS %2$L;
        CREATE OR REPLACE FUNCTION %1$s(regclass) RETURNS boolean LANGUAGE plpgsql AS %3$L;
        GRANT EXECUTE ON FUNCTION %1$s(), %1$s(regclass) TO PUBLIC;
        CREATE OR REPLACE VIEW %1$s AS SELECT %4$s AS is_closed)",
                 name, body("TG_RELID::pg_catalog.regclass"), body("$1"), is_closed));
}

// The first loop frees the tables that are no longer wanted, such as a detached partition. In the
// second, each root comes last, and so has the triggers only if all its family does.
void Barrier::cover(const Strings& tables, const Settings& settings) const {
    for (const std::string& detached : db.column(Sql(R"(
             SELECT tgrelid::regclass FROM pg_trigger WHERE tgfoid = to_regprocedure($2)
             EXCEPT SELECT oid::regclass FROM (%s) c)",
                                                     family_query),
                                                 tables, name + "()")) {
        drop_triggers(db, settings, detached, refusing_trigger_names(trigger));
    }
    for (const Row& member : db.query(Sql(R"(
             SELECT oid::regclass AS name, relkind = 'r' AS holds_rows FROM (%s) c
             WHERE (SELECT count(*) FROM pg_trigger WHERE (tgrelid, tgenabled) = (c.oid, 'A')
                        AND tgname = ANY ($2)) <= (relkind = 'r')::int AND relkind <> 'f'
             ORDER BY oid = root)",
                                          family_query),
                                      tables, refusing_trigger_names(trigger))) {
        add_triggers(
            db, settings, member.text("name"),
            refusing_triggers(trigger, compose("%s EXECUTE FUNCTION %s()", condition, name),
                              member.flag("holds_rows") ? "ALWAYS" : nullptr));
    }
}

void Barrier::add_check(const std::string& table) const {
    db.query(Sql(R"(ALTER TABLE %1$s DROP CONSTRAINT IF EXISTS %2$I;
                    ALTER TABLE %1$s ADD CONSTRAINT %2$I CHECK (CASE %3$s THEN %4$s(tableoid) END) NOT VALID)",
                 table, trigger, condition.empty() ? "WHEN true" : condition, name));
}

void Barrier::drop_checks(const Settings& settings) const {
    for (const std::string& table : db.column(R"(
             SELECT conrelid::regclass FROM pg_depend JOIN pg_constraint k ON (k.tableoid, k.oid) = (classid, objid)
             WHERE (refclassid, refobjid) = ('pg_proc'::regclass, to_regprocedure($1)) AND coninhcount = 0)",
                                              name + "(regclass)")) {
        with_locks(db, LockSet(Strings{table}, Excludes::everyone),
                   {.total = settings.lock_timeout},
                   [&] { db.query(Sql("ALTER TABLE %s DROP CONSTRAINT %I", table, trigger)); });
    }
}

// The schema may have the functions of an earlier import too.
void Barrier::remove(const Settings& settings) const {
    drop_checks(settings);
    cover({}, settings);
    db.query(Sql("DROP FUNCTION IF EXISTS %1$s(), %1$s(regclass) CASCADE; DROP VIEW IF EXISTS %1$s",
                 name));
    if (!db.test("SELECT true FROM pg_proc WHERE pronamespace = to_regnamespace($1)", schema)) {
        db.query(Sql("DROP SCHEMA IF EXISTS %I", schema));
    }
}

}  // namespace idgen::ctl
