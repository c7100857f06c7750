// Whether the shards' columns that take tickets have a counter, and one that will not repeat them.
#include "ctl/catalog/node_differences.h"
#include "ctl/check/inspection.h"

namespace idgen::ctl {
namespace {

// The columns in shards whose DEFAULT takes tickets from a counter that it names.
constexpr const char* ticket_columns_query = R"(
    SELECT DISTINCT c.oid::regclass::text AS table, attname AS column, counter,
        s.name IS NOT NULL AS has_counter, coalesce(reserved_to, 0) AS reserved_to,
        is_whole AND atttypid = ANY ('{int2,int4,int8,numeric}'::regtype[]) AS holds_tickets
    FROM pg_proc p
        JOIN pg_depend ON (refclassid, refobjid) = (p.tableoid, p.oid)
        JOIN pg_attrdef d ON (d.tableoid, d.oid) = (classid, objid)
        JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        JOIN pg_class c ON c.oid = adrelid
        JOIN pg_namespace n ON n.oid = relnamespace
        CROSS JOIN idgen_private.generator_calls(pg_get_expr(adbin, adrelid))
        LEFT JOIN @idgen@.idgen_counter_status s ON s.name = counter
    WHERE p.oid = to_regprocedure($2) AND nspname ~ $1 AND counter IS NOT NULL
        AND relkind IN ('r', 'p') AND NOT relispartition
    ORDER BY 1, 2)";

// The %s is the table, and the %I its column. $1 is the highest ticket that the counter has
// reserved.
constexpr const char* tickets_query = R"(
    SELECT max(ticket) AS highest, max(ticket) > $1::bigint AS is_ahead,
        min(ticket) FILTER (WHERE uses > 1) AS repeated
    FROM (SELECT %2$I, count(*) FROM %1$s GROUP BY 1) t (ticket, uses))";

void check_rows(Inspection& inspection, const Node& node, const Row& column,
                const std::string& where) {
    const std::string counter = column.text("counter");
    const Row found = node.db().row(Sql(tickets_query, column.text("table"), column.text("column")),
                                    column.text("reserved_to"));

    // Rows may share a ticket on purpose. That is suspect only if a rival issues the same ones.
    bool rival = false;
    bool partner = false;
    for (const Node* other : inspection.fleet.reachable()) {
        const bool is_pair = are_ticket_pair(node.db(), other->db(), counter);
        partner = partner || is_pair;
        rival = rival || (other != &node && !is_pair &&
                          other->db().test(
                              "SELECT true FROM @idgen@.idgen_counters WHERE name = $1", counter));
    }
    // The counter is read again after the rows, since it may have issued more tickets during the
    // scan.
    if (found.flag("is_ahead") && (rival || !partner) &&
        node.db().test("SELECT $2::numeric > coalesce(reserved_to, 0) "
                       "FROM @idgen@.idgen_counter_status WHERE name = $1",
                       counter, found.text("highest"))) {
        inspection.report({"ticket-default", node.name,
                           compose("%s holds %s, which counter \"%s\" has yet to issue there",
                                   where, found.text("highest"), counter),
                           compose("Run idgen_advance_counter(%L, %s) on that node.", counter,
                                   found.text("highest"))});
    }
    if (rival && !found.is_null("repeated")) {
        inspection.report({"ticket-default", node.name,
                           compose("%s holds tickets of counter \"%s\" more than once, such as %s",
                                   where, counter, found.text("repeated")),
                           "A move may have taken the shard to another counter of that name. Give "
                           "the later rows new values."});
    }
}

}  // namespace

void check_tickets(Inspection& inspection, const Node& node) {
    for (const Row& column :
         node.db().query(ticket_columns_query, shard_schema_pattern,
                         compose("%I.next_ticket(text)", node.db().extension_schema()))) {
        const std::string where =
            compose("%s.%I on node \"%s\"", column.text("table"), column.text("column"), node.name);
        if (!column.flag("has_counter")) {
            inspection.report({"ticket-default", node.name,
                               compose("%s takes tickets from counter \"%s\", which is not there",
                                       where, column.text("counter")),
                               "Inserts fail. Create it, with a start above the column's values."});
        } else if (column.flag("holds_tickets")) {
            inspection.read_rows(node, column.text("table"),
                                 [&] { check_rows(inspection, node, column, where); });
        }
    }
}

}  // namespace idgen::ctl
