#include "ctl/copy/change_log.h"

#include "ctl/copy/triggers.h"

namespace idgen::ctl {
namespace {

constexpr const char* log_trigger = "idgen_log";
constexpr const char* truncate_trigger = "idgen_log_truncate";

constexpr const char* create_log = R"(
    CREATE SCHEMA %1$I;
    COMMENT ON SCHEMA %1$I IS 'the changes that idgenctl has yet to copy';
    CREATE UNLOGGED TABLE %1$I.log (relid oid, event text, old_key text[], new_key text[]);
    CREATE UNLOGGED TABLE %1$I.log_a () INHERITS (%1$I.log) WITH (autovacuum_enabled = off);
    CREATE UNLOGGED TABLE %1$I.log_b () INHERITS (%1$I.log) WITH (autovacuum_enabled = off))";

// The statements that keep other roles from the log in schema $1, of the tables $2. Default
// privileges can be revoked, but pg_write_all_data cannot, so rules void its changes. Row security
// would do that too, but fails a dump by pg_read_all_data. It is used only where it hides keys.
constexpr const char* protection_query = R"(
    SELECT string_agg(statement, ';') FROM pg_class c, CAST(c.oid AS regclass) name, LATERAL (
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', name,
                               coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
        FROM aclexplode(relacl) WHERE grantee <> relowner
        UNION ALL
        SELECT format('CREATE RULE owners_%s AS ON %1$s TO %s WHERE NOT pg_has_role(%s::oid, %L) '
                      'DO INSTEAD NOTHING', event, name, relowner, 'USAGE')
        FROM unnest('{update, delete}'::text[]) event
        UNION ALL
        SELECT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', name)
        WHERE EXISTS (SELECT FROM pg_class WHERE oid = ANY ($2) AND relrowsecurity)) s (statement)
    WHERE relnamespace = to_regnamespace($1) AND relkind = 'r')";

// The body of a trigger's function. It qualifies each name and uses no operator, which makes it
// safe without the cost of setting a search_path. If a key's column is renamed, dropped or given
// another type, writes go on, and are logged without keys.
constexpr const char* function_body = R"(
    DECLARE
        old_key pg_catalog.text[];
        new_key pg_catalog.text[];
    BEGIN
        BEGIN
            %s
        EXCEPTION WHEN undefined_column OR datatype_mismatch THEN
        END;
        INSERT INTO %I.%s VALUES (TG_RELID, TG_OP, old_key, new_key);
        RETURN NULL;
    END)";

// The settings that decide how a key is printed. Without these, each writer's own would apply.
constexpr const char* print_settings = R"(
    SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET extra_float_digits = 3
    SET lc_monetary = 'C' SET search_path = pg_catalog, pg_temp)";

}  // namespace

void ChangeLog::start(const KeyedTables& tables, const Settings& settings) {
    const std::string log_all = function_for({});
    Strings oids;
    for (const KeyedTable& table : tables) {
        function_for(table);
        oids.push_back(table.oid);
    }
    Transaction transaction(db_);
    db_.query(Sql(create_log, schema_));
    db_.query(Sql("%s", db_.value(protection_query, schema_, oids)));
    define_functions();
    transaction.commit();
    for (const KeyedTable& table : tables) {
        for (const auto& [oid, member] : table.members) {
            add_triggers(db_, settings, member,
                         {{log_trigger, "AFTER INSERT OR UPDATE OR DELETE",
                           "FOR EACH ROW EXECUTE FUNCTION " + function_for(table)},
                          {truncate_trigger, "AFTER TRUNCATE", "EXECUTE FUNCTION " + log_all}});
        }
    }
}

// A function is named after the key that it logs, so most tables share one, and a later run can
// tell from a trigger what it logs.
std::string ChangeLog::function_for(const KeyedTable& table) {
    const std::string name =
        compose("%I.note_%s()", schema_,
                std::hash<std::string>()(compose("%s %s", table.key_of_old, table.prints_alike)));
    functions_.try_emplace(name, table);
    return name;
}

void ChangeLog::define_functions() const {
    std::string statements;
    for (const auto& [name, table] : functions_) {
        const std::string keys = table.has_key()
                                     ? compose("old_key := ARRAY[%s]; new_key := ARRAY[%s];",
                                               table.key_of_old, table.key_of_new)
                                     : "";
        statements += compose(
            R"(CREATE OR REPLACE FUNCTION %1$s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER %s AS %L;
               REVOKE ALL ON FUNCTION %1$s FROM PUBLIC;)",
            name, table.prints_alike || !table.has_key() ? "" : print_settings,
            compose(function_body, keys, schema_, active_));
    }
    db_.query(Sql("%s", statements));
}

bool ChangeLog::resume(const KeyedTables& tables) {
    Strings oids;
    Strings functions;
    for (const KeyedTable& table : tables) {
        for (const auto& [oid, member] : table.members) {
            oids.push_back(oid);
            functions.push_back(function_for(table));
        }
    }
    const bool is_whole =
        db_.has_schema(schema_) && db_.test(R"(
        SELECT count(*) = 2 * cardinality($1::oid[])
        FROM unnest($1::oid[], $2::text[]) t (rel, function) JOIN pg_trigger ON tgrelid = rel
        WHERE tgenabled = 'A' AND tgfoid = to_regprocedure(CASE tgname WHEN $3 THEN $4 ELSE function END))",
                                            oids, functions, truncate_trigger, function_for({}));
    if (is_whole) {
        define_functions();  // the earlier run may have left them writing to the spare table
    }
    return is_whole;
}

void ChangeLog::remove(const Settings& settings) const {
    for (const std::string& table : db_.column(R"(
             SELECT DISTINCT tgrelid::regclass FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
             WHERE pronamespace = to_regnamespace($1) AND tgname IN ($2, $3))",
                                               schema_, log_trigger, truncate_trigger)) {
        drop_triggers(db_, settings, table, {log_trigger, truncate_trigger});
    }
    if (db_.has_schema(schema_)) {
        db_.query(Sql("DROP SCHEMA %I CASCADE", schema_));
    }
}

std::string ChangeLog::keys() const {
    return compose(R"((SELECT relid, old_key AS key FROM %1$I.log WHERE event <> 'INSERT'
                       UNION ALL
                       SELECT relid, new_key FROM %1$I.log
                       WHERE event = 'INSERT' OR event = 'UPDATE' AND new_key <> old_key) keys)",
                   schema_);
}

void ChangeLog::clear() const { db_.query(Sql("DELETE FROM %I.log", schema_)); }

// VACUUM cannot shorten a table that writers always have locked, so the log has two tables. When
// the active one is large, the trigger functions are redefined to write to the other. Once the last
// writer has left the first, its remaining entries are moved over and it is truncated.
void ChangeLog::shrink() {
    const auto is_large = [&](const char* table) {
        return db_.test("SELECT pg_relation_size($1) > 256 * 1024",
                        compose("%I.%s", schema_, table));
    };
    if (is_large(spare_)) {
        try {
            Transaction transaction(db_);
            db_.query(Sql(R"(LOCK TABLE %1$I.%2$s NOWAIT;
                             INSERT INTO %1$I.%3$s TABLE %1$I.%2$s;
                             TRUNCATE %1$I.%2$s)",
                          schema_, spare_, active_));
            transaction.commit();
        } catch (const Error& error) {
            if (error.code != Exit::busy) {
                throw;
            }
        }
    } else if (is_large(active_)) {
        std::swap(active_, spare_);
        define_functions();
    }
}

int64_t ChangeLog::bytes() const {
    return db_.number(R"(
        SELECT coalesce(sum(pg_table_size(c.oid)), 0)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relkind = 'r')",
                      schema_);
}

}  // namespace idgen::ctl
