// Whether the extension's own objects on a node are as they should be.
#include "ctl/check/inspection.h"
#include "ctl/fleet/node.h"
#include "ctl/fleet/version.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

// The extension's triggers that are not ENABLE ALWAYS, by table. A trigger is not a member of an
// extension, but its table and its function are. Users' own triggers on these tables do not count.
constexpr const char* weak_triggers_query = R"(
    WITH member AS (
        SELECT classid, objid
        FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
        WHERE extname = 'idgen' AND deptype = 'e')
    SELECT tgrelid::regclass::text AS table,
        bool_or(tgfoid = 'idgen_private.invalidate'::regproc) AS is_cached,
        string_agg(format('ENABLE ALWAYS TRIGGER %I', tgname), ', ' ORDER BY tgname) AS remedy
    FROM pg_trigger
    WHERE tgenabled <> 'A' AND ('pg_class'::regclass::oid, tgrelid) IN (TABLE member)
        AND ('pg_proc'::regclass::oid, tgfoid) IN (TABLE member)
    GROUP BY tgrelid ORDER BY 1)";

}  // namespace

void check_version(Inspection& inspection, const Node& node) {
    if (needs_upgrade(node.db())) {
        inspection.report(
            {"old-version", node.name,
             compose(R"(node "%s" has idgen %s, not %s)", node.name, node.db().extension_version(),
                     own_version()),
             R"(Install the new package on every node's server, and run "idgenctl upgrade". )"
             "Until then, the ids, tickets and routers go unchecked.",
             true});
    }
}

void check_triggers(Inspection& inspection, const Node& node) {
    for (const Row& row : node.db().query(weak_triggers_query)) {
        const char* message = row.flag("is_cached")
                                  ? R"(sessions on node "%s" can miss a change to %s)"
                                  : R"(node "%s" can let a wrong change to %s through)";
        inspection.report({"map-trigger", node.name, compose(message, node.name, row.text("table")),
                           compose("As a superuser there, run ALTER TABLE %s %s.",
                                   row.text("table"), row.text("remedy"))});
    }
}

}  // namespace idgen::ctl
