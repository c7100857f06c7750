// The statements that a move runs on its copy, besides pg_dump's.
#include "ctl/catalog/dependencies.h"
#include "ctl/catalog/node_differences.h"
#include "ctl/move/freeze.h"
#include "ctl/move/restore.h"

namespace idgen::ctl {
namespace {

// The constraints that cannot stay on a copy while it is filled. A CHECK that calls a user's
// function may read other tables, which may not have been loaded yet. A replayed row is deleted and
// inserted again, so a foreign key would cascade the deletion, and a NOT VALID CHECK may refuse the
// row. A foreign key to a table outside the shard is kept, so the move fails if the target lacks a
// row that it refers to.
constexpr const char* constraints_query = R"(
    SELECT coalesce(array_agg(c.oid) FILTER (WHERE calls_code AND convalidated), '{}') AS for_restore,
        coalesce(array_agg(c.oid) FILTER (WHERE calls_code OR relnamespace = connamespace
                                              OR contype = 'c' AND NOT convalidated), '{}') AS for_replay
    FROM pg_constraint c LEFT JOIN pg_class r ON r.oid = confrelid,
        LATERAL (SELECT contype = 'c' AND EXISTS (
            SELECT FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
                JOIN pg_language l ON l.oid = prolang
            WHERE (classid, objid) = (c.tableoid, c.oid) AND lanname NOT IN ('c', 'internal'))
        ) code (calls_code)
    WHERE connamespace = to_regnamespace($1)
        AND conrelid IN (SELECT oid FROM pg_class WHERE relkind IN ('r', 'p')))";

// pg_dump makes foreign keys in the order of their names. These are the ones whose order can
// matter, since they refer to the same table and one of them changes rows.
constexpr const char* ordered_keys_query = R"(
    WITH key AS (
        SELECT c.* FROM pg_constraint c JOIN pg_class r ON r.oid = confrelid
        WHERE connamespace = to_regnamespace($1) AND conparentid = 0
            AND ($2 OR relnamespace <> connamespace))
    SELECT ARRAY(SELECT oid FROM key WHERE confrelid IN (
        SELECT confrelid FROM key GROUP BY 1
        HAVING count(*) > 1 AND bool_or(concat(confupdtype, confdeltype) ~ '[cnd]'))))";

// The settings that decide what a view, a generated column or a CHECK makes of the same rows, as
// the role $1 has them here. Where neither that role nor the database has one, idgenctl's user's
// counts.
constexpr const char* settings_query = R"(
    SELECT string_agg(format('SELECT pg_catalog.set_config(%L, %L, true);', name, coalesce((
        SELECT substr(entry, length(name) + 2) FROM pg_db_role_setting, unnest(setconfig) entry
        WHERE lower(entry) ^@ lower(name || '=') AND (setrole = 0 OR pg_get_userbyid(setrole) = $1)
            AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
        ORDER BY setrole = 0, setdatabase = 0 LIMIT 1), reset_val)), ' ')
    FROM pg_settings WHERE name IN ('TimeZone', 'DateStyle', 'IntervalStyle', 'extra_float_digits',
        'bytea_output', 'lc_monetary', 'lc_numeric', 'lc_time', 'default_text_search_config'))";

// Only its owner can refresh a materialized view, so that role counts before the schema's.
constexpr const char* owner_query = R"(
    SELECT pg_get_userbyid(coalesce(min(relowner), min(nspowner)))
    FROM pg_namespace n LEFT JOIN pg_class ON (relnamespace, relkind) = (n.oid, 'm') WHERE nspname = $1)";

// A replay must be allowed to delete, and must fire no trigger or rule.
constexpr const char* silence_query = R"(
    WITH rel AS (
        SELECT oid, oid::regclass AS name, relowner::regrole AS owner, relacl FROM pg_class
        WHERE relnamespace = to_regnamespace($1) AND relkind = 'r')
    SELECT format('GRANT %s ON %s TO %s;', privilege, name, owner) AS suspend,
        format('REVOKE %s ON %s FROM %s;', privilege, name, owner) AS reinstate, NULL AS chore
    FROM rel, unnest('{DELETE, TRUNCATE}'::text[]) privilege
    WHERE relacl IS NOT NULL AND NOT EXISTS (
        SELECT FROM aclexplode(nullif(relacl, '{}')) WHERE grantee = owner AND privilege_type = privilege)
    UNION ALL
    SELECT format('ALTER TABLE ONLY %s DISABLE %s %I;', name, kind, part),
        format('ALTER TABLE ONLY %s ENABLE %s %s %I;', name,
               CASE state WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, kind, part), NULL
    FROM rel JOIN (
        SELECT tgrelid, 'TRIGGER', tgname, tgenabled FROM pg_trigger t
        WHERE tgname !~ '^idgen_(freeze|log)' AND (NOT tgisinternal OR tgparentid <> 0 AND EXISTS (
            SELECT FROM pg_trigger top WHERE top.tgname = t.tgname AND NOT top.tgisinternal
                AND top.tgrelid IN (SELECT pg_partition_ancestors(t.tgrelid))))
        UNION ALL
        SELECT ev_class, 'RULE', rulename, ev_enabled FROM pg_rewrite WHERE ev_type = '4'
    ) p (relid, kind, part, state) ON relid = rel.oid
    WHERE state <> 'D')";

// From PostgreSQL 17 on, CREATE INDEX and REFRESH ignore the session's search_path. A function's
// own setting still counts, so the shard's functions have one for the time of the restore.
constexpr const char* functions_query = R"(
    SELECT format('ALTER FUNCTION %s SET search_path FROM CURRENT;', p.oid::regprocedure) AS suspend,
        format('ALTER FUNCTION %s RESET search_path;', p.oid::regprocedure) AS reinstate,
        NULL AS chore
    FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE pronamespace = to_regnamespace($1) AND prokind = 'f' AND lanname NOT IN ('c', 'internal')
        AND NOT EXISTS (SELECT FROM unnest(proconfig) setting WHERE setting ^@ 'search_path='))";

// A dump grants and revokes privileges on the assumption that a new object has the built-in
// defaults. If the target has ALTER DEFAULT PRIVILEGES for this user, this block resets the new
// objects to the built-in defaults, before the dump's own GRANTs run.
constexpr const char* reset_privileges = R"(
    DO $$ DECLARE o record; BEGIN
        FOR o IN
            SELECT kind, (pg_catalog.pg_identify_object(classid, oid, 0)).identity, owner, grantee
            FROM (SELECT 'TABLE', tableoid, oid, relnamespace, relowner, relacl FROM pg_class
                  UNION ALL SELECT 'ROUTINE', tableoid, oid, pronamespace, proowner, proacl
                            FROM pg_proc
                  UNION ALL SELECT 'TYPE', tableoid, oid, typnamespace, typowner, typacl
                            FROM pg_type
                  UNION ALL SELECT 'SCHEMA', tableoid, oid, oid, nspowner, nspacl FROM pg_namespace
                 ) object (kind, classid, oid, namespace, owner, acl),
                LATERAL (SELECT grantee FROM pg_catalog.aclexplode(nullif(acl, '{}'))
                         UNION SELECT owner) g
            WHERE namespace = %L::regnamespace::oid AND acl IS NOT NULL
            ORDER BY grantee = owner
        LOOP
            EXECUTE pg_catalog.format(CASE
                    WHEN o.grantee = 0::oid THEN 'REVOKE ALL ON %%s %%s FROM PUBLIC'
                    WHEN o.grantee <> o.owner THEN 'REVOKE ALL ON %%s %%s FROM %%s'
                    WHEN o.kind IN ('ROUTINE', 'TYPE') THEN 'GRANT ALL ON %%s %%s TO %%s, PUBLIC'
                    ELSE 'GRANT ALL ON %%s %%s TO %%s' END,
                o.kind, o.identity, o.grantee::regrole);
        END LOOP;
    END $$;)";

// A restore locks each relation that it makes, those for TOAST included, and some of its other
// objects.
constexpr const char* locks_query = R"(
    SELECT greatest(count(*) + 2 * count(nullif(reltoastrelid, 0)),
                    3 * count(*) FILTER (WHERE relkind IN ('r', 'p'))) AS locks,
        coalesce(sum(greatest(reltuples, pg_stat_get_live_tuples(oid))::bigint)
                 FILTER (WHERE relkind = 'r'), 0) AS rows
    FROM pg_class WHERE relnamespace = to_regnamespace($1))";

// A quarter of the lock table is left to other sessions.
constexpr const char* lock_budget_query = R"(
    SELECT current_setting('max_locks_per_transaction')::bigint * 3 / 4 *
        (current_setting('max_connections')::int
         + current_setting('max_prepared_transactions')::int) AS locks)";

Suspension suspend(const Move& move, const char* purpose) {
    Db& source = move.source.db();
    return suspend_constraints(source, source.row(constraints_query, move.schema()).text(purpose),
                               move.target.db().major_version());
}

}  // namespace

RestorePlan plan_restore(const Move& move, Method method) {
    Db& source = move.source.db();
    Db& target = move.target.db();
    RestorePlan plan;
    plan.settings = users_settings(source, source, move.schema());
    plan.fence = fence_statements(move);
    Suspension steps = suspend(move, "for_restore");
    if (target.major_version() >= 17) {
        steps.add(source.query(functions_query, move.schema()));
    }
    plan.before_rows = steps.suspend;
    plan.at_end = steps.restoration();
    // An online move makes the keys within the shard again in any case.
    const Suspension keys = suspend_constraints(
        source, source.value(ordered_keys_query, move.schema(), method == Method::offline),
        target.major_version());
    append(plan.at_end, keys.suspend);
    append(plan.at_end, keys.restoration());
    if (target.test("SELECT true FROM pg_default_acl "
                    "WHERE defaclnamespace = 0 AND pg_get_userbyid(defaclrole) = current_user")) {
        plan.before_rows.push_back(compose(reset_privileges, move.schema()));
    }

    const Row locks = source.row(locks_query, move.schema());
    const int64_t budget = target.number(lock_budget_query);
    plan.rows = locks.bigint("rows");
    // A rehearsal in steps commits its rows, which the subscribers of a publication FOR ALL TABLES
    // would receive.
    plan.in_steps = locks.bigint("locks") > budget && publications_of_all(target).empty();
    return plan;
}

Suspension plan_suspension(const Move& move) {
    Suspension steps = suspend(move, "for_replay");
    steps.add(move.source.db().query(silence_query, move.schema()));
    return steps;
}

// pg_dump's own path is empty, which is safest, and enough for a shard that uses only what is built
// in. Any other shard gets the path that its migrations had, and the schemas of what it uses.
// Without those, "a IS DISTINCT FROM b" would not even find the operator of an extension's type.
std::string users_settings(Db& home, Db& db, const std::string& schema) {
    const Strings used = find_schemas_of_code(db, schema);
    const std::string path =
        used.empty() ? "pg_catalog"
                     : db.value(R"(
        SELECT concat_ws(', ', 'pg_catalog', $1::text, nullif(reset_val, ''), $2::text)
        FROM pg_settings WHERE name = 'search_path')",
                                compose("%I, %I", schema, db.extension_schema()), join(used, ", "));
    return compose("%s SELECT pg_catalog.set_config('search_path', %L, true);",
                   home.value(settings_query, db.value(owner_query, schema)), path);
}

}  // namespace idgen::ctl
