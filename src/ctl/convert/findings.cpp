#include "ctl/convert/findings.h"

#include "ctl/util/report.h"

namespace idgen::ctl {

Strings Findings::rehearse(const Scope& scope) {
    Strings obstacles =
        db_.column("SELECT pg_temp.convert_row_obstacles($1, $2)", scope.linked, scope.replaced);
    for (const Row& row :
         db_.query("SELECT f, f.* FROM pg_temp.convert_rehearse($1) f", scope.linked)) {
        row.text("weight") == "obstacle" ? obstacles.push_back(row.text("problem"))
                                         : found_.push_back(row.text("f"));
    }
    return obstacles;
}

void Findings::report(const ConvertRequest& request, const Scope& whole, const Strings& obstacles) {
    append(found_, db_.column(R"(
        SELECT pg_temp.finding('obstacle', unnest($3::text[]))
        UNION SELECT pg_temp.finding('might break', message, hint) FROM pg_temp.swap_hazards($1, $2))",
                              whole.linked, whole.replaced, obstacles));
    if (request.keep_sequence) {
        append(found_, db_.column("SELECT pg_temp.convert_breakage($1, 2147483648)", whole.linked));
        append(found_, db_.column("SELECT pg_temp.lasting_limits($1)", whole.linked));
    } else {
        append(found_, db_.column("SELECT idgen_private.adoption_findings($1, $2, $3)",
                                  whole.linked, request.shard, request.layout));
    }
    has_refused_ = true;
    db_.query("SELECT pg_temp.convert_report($1, $2, $3)", whole.linked, found_, request.force);
    has_refused_ = false;
}

void Findings::note(const std::string& line) const {
    if (!as_json_) {
        say(line);
    }
}

void Findings::finish(const Error* refusal) const {
    if (!as_json_) {
        return;
    }
    Table table{"findings", {{"weight"}, {"object"}, {"part"}, {"problem"}, {"remedy"}}};
    if (refusal != nullptr && !has_refused_) {
        table.rows.push_back({"obstacle", "", "", refusal->what(), refusal->hint});
    }
    for (const Row& row : db_.query(R"(
             SELECT * FROM unnest($1::pg_temp.convert_finding[]) GROUP BY 1, 2, 3, 4, 5
             ORDER BY weight = 'might break', weight, object, part, problem)",
                                    found_)) {
        table.rows.push_back({row.text("weight"), row.text("object"), row.text("part"),
                              row.text("problem"), row.text("remedy")});
    }
    print_json({table});
}

}  // namespace idgen::ctl
