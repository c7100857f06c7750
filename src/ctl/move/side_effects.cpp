// What a move would change or break even if the copy came out equal.
#include <mutex>

#include "ctl/catalog/dependencies.h"
#include "ctl/catalog/node_differences.h"
#include "ctl/fleet/shard_uses.h"
#include "ctl/move/preflight.h"

namespace idgen::ctl {
namespace {

// A restore gives a child its parents' columns first, and then its own.
constexpr const char* reordered_query = R"(
    SELECT c.oid::regclass
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = to_regnamespace($1) AND relkind = 'r' AND NOT relispartition
        AND attnum > 0 AND NOT attisdropped AND c.oid IN (SELECT inhrelid FROM pg_inherits)
    GROUP BY c.oid
    HAVING array_agg(attname ORDER BY attnum) <> array_agg(attname ORDER BY (
        SELECT min(ARRAY[inhseqno, p.attnum])
        FROM pg_inherits JOIN pg_attribute p ON p.attrelid = inhparent
        WHERE inhrelid = c.oid AND p.attname = pg_attribute.attname), attnum)
    ORDER BY 1)";

constexpr const char* collated_query = R"(
    SELECT true FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = to_regnamespace($1) AND attcollation = '"default"'::regcollation
        AND NOT attisdropped LIMIT 1)";

// A rebalance would say the same of every shard.
void warn_once(const std::string& message) {
    static std::mutex mutex;
    static std::set<std::string> given;
    const std::scoped_lock lock(mutex);
    if (given.insert(message).second) {
        warn(message);
    }
}

void check_tickets(const Move& move, Obstacles& obstacles) {
    for (const Row& call : find_ticket_calls(move.source.db(), move.schema())) {
        obstacles.add_if(!are_ticket_pair(move.source.db(), move.target.db(), call.text("counter")),
                         "%s calls next_ticket, and a counter does not move, so values would "
                         "repeat: use next_shard_id, or a sequence in the shard",
                         call.text("caller"));
    }
}

void check_replication(const Move& move, Obstacles& obstacles) {
    obstacles.add_each(move.source.db().column(R"(
        SELECT format('subscription "%s" writes into %s', subname, min(srrelid::regclass::text))
        FROM pg_subscription s JOIN pg_subscription_rel ON srsubid = s.oid
            JOIN pg_class c ON c.oid = srrelid
        WHERE relnamespace = to_regnamespace($1) GROUP BY subname ORDER BY 1)",
                                               move.schema()),
                       "%s, and would not follow the shard: take the shard's tables out of it");
    for (const Node* node :
         move.options.allow_publications ? Nodes() : Nodes{&move.source, &move.target}) {
        obstacles.add_each(
            publications_of_all(node->db()),
            R"(publication %I on node "%s" is FOR ALL TABLES, so its subscribers )"
            "would %s: --allow-publications accepts that",
            node->name,
            node == &move.source ? "hear no more of the shard" : "get the shard's old rows as new");
    }
}

// Another version of the same locale is what any upgrade of the system brings, and the copy's
// indexes are built under it.
void check_collation(const Move& move, Obstacles& obstacles) {
    const std::string difference = collation_difference(move.source, move.target);
    if (difference.empty() || !move.source.db().test(collated_query, move.schema())) {
        return;
    }
    if (have_same_locale(move.source, move.target)) {
        warn_once(difference + ", so some text may sort differently");
    } else {
        obstacles.add(
            "%s, so the shard's text would sort and compare differently: use a database "
            "with the same locale, or name each column's collation",
            difference);
    }
}

void check_definitions(const Move& move, Obstacles& obstacles) {
    obstacles.add_each(find_mismatches(move.source, move.schema(), move.target));
    obstacles.add_each(
        move.source.db().column(reordered_query, move.schema()),
        "the columns of %s would be in another order: make the table again, with the "
        "inherited ones first");
    // This is only a guess, and if it is right, the function fails with an error.
    for (const Row& need : find_mentioned(move.source.db(), move.schema())) {
        if (!has_object(move.target.db(), need)) {
            warn_once(compose(R"(node "%s" lacks %s, which a function of the shard seems to use)",
                              move.target.name, need.text("description")));
        }
    }
}

// The DEFAULTs and triggers that work now, and would get no ids afterwards.
void check_inserts(const Move& move, Obstacles& obstacles) {
    const std::optional<int> target_number = node_shard(move.target.db());
    for (const ShardUse& use : shard_uses(move.source.db())) {
        if (!use.shard) {
            if (!use.home && !use.is_node_id) {
                warn(compose(R"(%s on node "%s" computes its shard, and will fail for shard %s)",
                             use.user, move.source.name, move.shard));
            }
        } else if (use.home != move.shard) {
            obstacles.add_if(use.shard == move.shard,
                             R"(%s uses this shard's ids, and stays on node "%s")", use.user,
                             move.source.name);
        } else if (use.shard == move.shard || move.source.owns(*use.shard)) {
            const std::optional<int> there = use.is_node_id ? target_number : use.shard;
            obstacles.add_if(there != move.shard && !(there && move.target.owns(*there)),
                             R"(%s would take ids from a shard that node "%s" does not own)",
                             use.user, move.target.name);
        }
    }
}

}  // namespace

void check_side_effects(const Move& move, Obstacles& obstacles) {
    check_tickets(move, obstacles);
    check_inserts(move, obstacles);
    check_replication(move, obstacles);
    check_definitions(move, obstacles);
    check_collation(move, obstacles);
}

}  // namespace idgen::ctl
