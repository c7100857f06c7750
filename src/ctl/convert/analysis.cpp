// What "idgenctl convert" finds out before it changes anything.
#include "ctl/convert/steps.h"

namespace idgen::ctl {
namespace {

// Makes the empty shadows with all their indexes, and rolls that back. Returns the statements that
// give a subscriber the tables that it would hear of.
Strings rehearse_shadows(Db& db, const Scope& scope) {
    const Transaction rehearsal(db);
    db.query("SET LOCAL idgenctl.shadows = rehearsal; CREATE SCHEMA idgen_rehearsal");
    Chores(db, "idgen_rehearsal").create();
    db.query("CREATE TABLE idgen_rehearsal.marker (n integer)");
    const Strings statements = db.column(R"(
        SELECT pg_temp.shadow_creation($1, $2, $3)
        UNION ALL SELECT statements FROM pg_temp.shadow_indexes($2)
        UNION ALL SELECT pg_temp.shadow_views($2, $3))",
                                         scope.linked, scope.replaced, scope.early);
    if (const auto error = db.objection(Sql("%s", join(statements, ";\n")))) {
        throw Refusal(compose("the tables cannot be made with bigint columns: %s", error->what()),
                      error->hint);
    }
    db.query("SELECT pg_temp.convert_refuse($1, ARRAY(SELECT pg_temp.misordered_tables($2)))",
             scope.linked, scope.replaced);
    return db.column("SELECT pg_temp.subscriber_tables()");
}

// A publication for all tables includes the shadows, and cannot be told otherwise.
void check_subscribers(Db& db, const ConvertRequest& request, const Strings& needed,
                       const Findings& findings) {
    const Strings names =
        db.column("SELECT quote_ident(pubname) FROM pg_publication WHERE puballtables");
    if (names.empty()) {
        return;
    }
    const std::string message = compose(
        "publication %s is for all tables, so its subscribers stop unless they have these:\n  %s;",
        join(names, ", "), join(needed, ";\n  "));
    if (!request.allow_publications) {
        throw Refusal(message,
                      "Run that on each subscriber, without refreshing its subscription, and add "
                      "--allow-publications. Drop those schemas afterwards.");
    }
    findings.note(message);
}

// The copies of one part are made only once the originals of the one before have gone.
std::string disk_needs(Db& db, const std::vector<Scope>& scopes) {
    int64_t most = 0;
    int64_t total = 0;
    for (const Scope& scope : scopes) {
        const int64_t bytes = db.number(R"(
            SELECT coalesce(sum(pg_temp.shadow_bytes($1, rel)), 0)
            FROM unnest($2::regclass[] || $3::regclass[]) rel)",
                                        scope.linked, scope.replaced, scope.early);
        most = std::max(most, bytes);
        total += bytes;
    }
    return compose("the copies need about %s of disk, and write %s of WAL%s", pretty_bytes(most),
                   pretty_bytes(total),
                   scopes.size() > 1 ? ", in " + counted(scopes.size(), "swap") : "");
}

}  // namespace

Strings obstacles_to(Db& db, const ConvertRequest& request, const Scope& scope) {
    Strings obstacles =
        db.column("SELECT pg_temp.shadow_obstacles($1, $2)", scope.linked, scope.replaced);
    if (!request.keep_sequence && request.keys > 0) {
        append(obstacles, db.column("SELECT idgen_private.adoption_obstacles($1, $2, $3)",
                                    scope.linked, request.shard, request.layout));
    }
    return obstacles;
}

void analyze_conversion(Db& db, const ConvertRequest& request, const Scope& whole,
                        const std::vector<ConvertRequest>& parts, Findings& findings) {
    std::vector<Scope> scopes;
    Strings obstacles = obstacles_to(db, request, whole);
    for (const ConvertRequest& part : parts) {
        if (part.stage != Stage::adoption) {
            append(obstacles,
                   db.column("SELECT pg_temp.lock_shortage(sum(locks)) FROM pg_temp.swap_locks($1)",
                             scopes.emplace_back(db, part).replaced));
        }
    }
    if (obstacles.empty()) {
        for (const Scope& scope : scopes) {
            append(obstacles, findings.rehearse(scope));
        }
    }
    findings.report(request, whole, obstacles);
    for (const ConvertRequest& part : parts) {
        if (!request.keep_sequence && part.keys > 0) {
            db.query("SELECT idgen_private.convert_advance($1, $2, $3, true)",
                     linked_columns(db, part), request.shard, request.layout);
        }
    }

    std::set<std::string> needed;
    for (const Scope& scope : scopes) {
        if (scope.has_shadows()) {
            const Strings statements = rehearse_shadows(db, scope);
            needed.insert(statements.begin(), statements.end());
            db.query("SELECT pg_temp.warn_of_long_swap($1)", scope.replaced);
        }
    }
    if (whole.has_shadows()) {
        check_subscribers(db, request, {needed.begin(), needed.end()}, findings);
        findings.note(disk_needs(db, scopes));
    }
}

}  // namespace idgen::ctl
