// Whether the nodes' servers are fit for a fleet: their settings, clocks and copies of the
// extension.
#include "ctl/check/inspection.h"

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

void check_dump_locks(Inspection& inspection, const Node& node) {
    for (const Row& row : node.db().query(R"(
             SELECT tables, sessions * per_session AS locks, tables * 5 / 4 / sessions + 1 AS enough
             FROM (SELECT count(*), current_setting('max_locks_per_transaction')::int,
                       current_setting('max_connections')::int
                           + current_setting('max_prepared_transactions')::int
                   FROM pg_class WHERE relkind IN ('r', 'p') AND oid >= 16384
                  ) s (tables, per_session, sessions)
             WHERE tables > sessions * per_session)")) {
        inspection.report(
            {"dump-locks", node.name,
             compose("pg_dump of node \"%s\" must lock %s tables, and is sure of only %s locks",
                     node.name, row.text("tables"), row.text("locks")),
             compose("Set max_locks_per_transaction to %s or more, and restart.",
                     row.text("enough")),
             true});
    }
}

// Reports only the skew that the round trips cannot explain.
void check_clocks(Inspection& inspection) {
    struct Offset {
        double least;
        double most;
        const Node* node;
    };
    const Stopwatch watch;
    std::vector<Offset> offsets;
    for (const Node* node : inspection.fleet.reachable()) {
        const double before = watch.elapsed();
        const double time =
            std::stod(node->db().value("SELECT extract(epoch FROM clock_timestamp())"));
        offsets.push_back({time - watch.elapsed(), time - before, node});
    }
    if (offsets.empty()) {
        return;
    }
    const Offset fast = std::ranges::max(offsets, {}, &Offset::least);
    const Offset slow = std::ranges::min(offsets, {}, &Offset::most);
    if (fast.least - slow.most > inspection.options.max_skew) {
        inspection.report({"clock-skew", fast.node->name,
                           compose(R"(the clock of node "%s" is %s ahead of "%s")", fast.node->name,
                                   seconds(fast.least - slow.most), slow.node->name),
                           "Synchronize the clocks with NTP. Ids stay unique, but those of "
                           "different nodes sort by time only this closely."});
    }
}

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
