#include "ctl/copy/constraints.h"

namespace idgen::ctl {
namespace {

// The statements for the constraints $1. A "root" is a constraint that can be dropped, which takes
// its family of inherited copies along. Triggers fire in the order of their names, so a foreign
// key's "rank" is the name of its first trigger on the table that it refers to.
//
// Before PostgreSQL 18 (not $2), a partitioned table takes no NOT VALID foreign key. Its partitions
// do, and once theirs are valid, adding the key to the table adopts them without a scan. Such a
// root is "late". It gets new triggers then, so the later keys to the same table are "remade" after
// it.
//
// The statements run in five turns: 1 adds constraints NOT VALID, 2 validates the partitions of
// late roots, 3 adds those roots and remakes keys, 4 validates the rest, and 5 restores comments.
constexpr const char* steps_query = R"(
    WITH RECURSIVE wanted (oid) AS (
        SELECT unnest($1::oid[])
        UNION SELECT c.oid FROM wanted JOIN pg_constraint c ON conparentid = wanted.oid
    ), con AS (
        SELECT c.*, name, contype = 'f' AND relkind = 'p' AND NOT $2 AS by_partition,
            format('ALTER TABLE %s DROP CONSTRAINT %I;', name, conname) AS removal,
            addition || ';' AS addition,
            addition || CASE WHEN convalidated THEN ' NOT VALID;' ELSE ';' END AS quick_addition
        FROM wanted JOIN pg_constraint c USING (oid) JOIN pg_class r ON r.oid = conrelid,
            CAST(conrelid AS regclass) name,
            format('ALTER TABLE %s ADD CONSTRAINT %I %s', name, conname, pg_get_constraintdef(c.oid))
                addition
    ), root AS (
        SELECT con.*, rank,
            bool_or(by_partition) OVER (PARTITION BY confrelid ORDER BY rank, oid) AS is_remade
        FROM con, LATERAL (SELECT min(tgname) FROM pg_trigger
                           WHERE (tgconstraint, tgrelid) = (con.oid, confrelid)) t (rank)
        WHERE conparentid = 0 AND coninhcount = 0 AND (contype = 'f' OR conname NOT IN (
            SELECT conname FROM con WHERE coninhcount > 1 OR coninhcount > 0 AND conislocal))
    ), walk (oid, top) AS (
        SELECT oid, oid FROM root
        UNION
        SELECT child.oid, top FROM walk JOIN con parent USING (oid)
            JOIN pg_inherits ON inhparent = parent.conrelid
            JOIN con child ON child.conrelid = inhrelid AND CASE parent.contype
                WHEN 'f' THEN child.conparentid = parent.oid ELSE child.conname = parent.conname END
    ), family AS (
        SELECT con.*, top, con.oid = top AS is_root, root.by_partition AS is_late, is_remade, rank
        FROM walk JOIN con USING (oid) JOIN root ON root.oid = top)
    SELECT CASE WHEN is_late THEN 2 ELSE 4 END AS turn, rank, top,
        CASE WHEN is_root THEN removal END AS suspend, NULL AS reinstate,
        CASE WHEN convalidated AND NOT by_partition
            THEN format('ALTER TABLE %s VALIDATE CONSTRAINT %I;', name, conname) END AS chore,
        NULL::regclass[] AS locks
    FROM family
    UNION ALL
    SELECT 1, rank, top, NULL, quick_addition, NULL, NULL
    FROM family WHERE is_root <> is_late AND NOT by_partition
    UNION ALL
    SELECT 3, min(rank), confrelid, NULL, NULL,
        string_agg(CASE WHEN by_partition THEN addition ELSE removal || quick_addition END, ' '
                   ORDER BY rank, oid),
        array_agg(DISTINCT name) || confrelid::regclass
    FROM root WHERE is_remade GROUP BY confrelid
    UNION ALL
    SELECT 5, rank, top, NULL, CASE WHEN NOT is_remade THEN comment END,
        CASE WHEN is_remade THEN comment END, NULL
    FROM family f JOIN pg_description ON (classoid, objoid) = ('pg_constraint'::regclass, f.oid),
        format('COMMENT ON CONSTRAINT %I ON %s IS %L;', conname, name, description) comment
    ORDER BY turn, rank, top, reinstate, chore)";

}  // namespace

Strings Suspension::restoration() const {
    Strings statements = reinstate;
    for (const Chore& chore : chores) {
        statements.push_back(chore.statement);
    }
    return statements;
}

void Suspension::add(const Rows& rows) {
    for (const Row& row : rows) {
        if (!row.is_null("suspend")) {
            suspend.push_back(row.text("suspend"));
        }
        if (!row.is_null("reinstate")) {
            reinstate.push_back(row.text("reinstate"));
        }
        if (!row.is_null("chore")) {
            chores.push_back({row.text("chore"), row.text("locks")});
        }
    }
}

Suspension suspend_constraints(Db& db, const std::string& oids, int major_version) {
    Suspension steps;
    steps.add(db.query(steps_query, oids, major_version >= 18));
    return steps;
}

}  // namespace idgen::ctl
