#include "ctl/move/restore_plan.h"

#include "ctl/catalog/dependencies.h"
#include "ctl/catalog/node_differences.h"

namespace idgen::ctl {
namespace {

// A CHECK that calls a user's function may read other tables, which may not have been loaded yet.
// So it is dropped before the rows are loaded, and added again afterwards. That also drops and adds
// the copies that child tables inherit, but their comments must be restored separately.
constexpr const char* checks_query = R"(
    WITH deferred AS (
        SELECT tableoid, * FROM pg_constraint c
        WHERE connamespace = to_regnamespace($1) AND contype = 'c' AND conrelid <> 0
            AND convalidated AND EXISTS (
                SELECT FROM pg_depend JOIN pg_proc p ON (p.tableoid, p.oid) = (refclassid, refobjid)
                    JOIN pg_language l ON l.oid = prolang
                WHERE (classid, objid) = (c.tableoid, c.oid) AND lanname NOT IN ('c', 'internal')))
    SELECT 1 AS turn,
        format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname) AS before,
        format('ALTER TABLE %s ADD CONSTRAINT %I %s;', conrelid::regclass, conname,
               pg_get_constraintdef(oid)) AS after
    FROM deferred
    WHERE coninhcount = 0 AND conname NOT IN (SELECT conname FROM deferred WHERE coninhcount > 1)
    UNION ALL
    SELECT 2, NULL,
        format('COMMENT ON CONSTRAINT %I ON %s IS %L;', conname, conrelid::regclass, description)
    FROM deferred d JOIN pg_description ON (classoid, objoid) = (d.tableoid, d.oid)
    ORDER BY turn)";

// From PostgreSQL 17 on, CREATE INDEX and REFRESH ignore the session's search_path. A function's
// own setting still counts, so the shard's functions have one for the time of the restore.
constexpr const char* functions_query = R"(
    SELECT format('ALTER FUNCTION %s SET search_path FROM CURRENT;', p.oid::regprocedure) AS before,
        format('ALTER FUNCTION %s RESET search_path;', p.oid::regprocedure) AS after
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

// A restore locks each relation that it makes, those for TOAST included. The handover locks each
// table, its two freeze triggers, and each sequence.
constexpr const char* locks_query = R"(
    SELECT count(*) + 2 * count(nullif(reltoastrelid, 0)) AS restore,
        3 * count(*) FILTER (WHERE relkind IN ('r', 'p')) + count(*) FILTER (WHERE relkind = 'S')
            AS handover,
        coalesce(sum(greatest(reltuples, pg_stat_get_live_tuples(oid))::bigint)
                 FILTER (WHERE relkind = 'r'), 0) AS rows
    FROM pg_class WHERE relnamespace = to_regnamespace($1))";

// A quarter of the lock table is left to other sessions.
constexpr const char* lock_budget_query = R"(
    SELECT current_setting('max_locks_per_transaction')::bigint * 3 / 4 *
        (current_setting('max_connections')::int
         + current_setting('max_prepared_transactions')::int) AS locks)";

void add_statements(RestorePlan& plan, const Rows& rows) {
    for (const Row& row : rows) {
        if (!row.is_null("before")) {
            plan.before_rows.push_back(row.text("before"));
        }
        plan.at_end.push_back(row.text("after"));
    }
}

}  // namespace

RestorePlan plan_restore(const Move& move) {
    Db& source = move.source.db();
    Db& target = move.target.db();
    RestorePlan plan;
    plan.search_path = working_search_path(source, move.schema());
    if (target.test("SELECT true FROM pg_default_acl "
                    "WHERE defaclnamespace = 0 AND pg_get_userbyid(defaclrole) = current_user")) {
        plan.before_rows.push_back(compose(reset_privileges, move.schema()));
    }
    add_statements(plan, source.query(checks_query, move.schema()));
    if (target.major_version() >= 17) {
        add_statements(plan, source.query(functions_query, move.schema()));
    }

    const Row locks = source.row(locks_query, move.schema());
    const int64_t budget = target.row(lock_budget_query).bigint("locks");
    plan.rows = locks.bigint("rows");
    plan.handover_locks = locks.integer("handover");
    // A rehearsal in steps commits its rows, which the subscribers of a publication FOR ALL TABLES
    // would receive.
    plan.in_steps = (locks.bigint("restore") > budget || plan.handover_locks > budget) &&
                    publications_of_all(target).empty();
    return plan;
}

// pg_dump's own path is empty, which is safest, and enough for a shard that uses only what is built
// in. Any other shard gets the path that its migrations had, and the schemas of what it uses.
// Without those, "a IS DISTINCT FROM b" would not even find the operator of an extension's type.
std::string working_search_path(Db& db, const std::string& schema) {
    const Strings used = find_schemas_of_code(db, schema);
    if (used.empty()) {
        return "pg_catalog";
    }
    return db.value(R"(
        SELECT concat_ws(', ', 'pg_catalog', $1::text, nullif(reset_val, ''), $2::text)
        FROM pg_settings WHERE name = 'search_path')",
                    compose("%I, %I", schema, db.extension_schema()), join(used, ", "));
}

}  // namespace idgen::ctl
