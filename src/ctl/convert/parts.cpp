// Dividing a conversion into parts, each of which holds its locks only briefly.
#include "ctl/convert/request.h"

namespace idgen::ctl {
namespace {

// A swap takes about a millisecond for each of its locks. It is planned to take a fifth of the
// longest pause, since it must also wait for those locks, and the server may be busy.
constexpr double locks_a_second = 200;

// Objects that are tied together, directly or through others. They are given by their OIDs.
class Groups {
public:
    // The member that stands for the object's group.
    std::string of(const std::string& object) {
        const auto link = links_.find(object);
        return link == links_.end() ? object : (link->second = of(link->second));
    }

    void tie(const Row& pair) {
        const std::string one = of(pair.text("one"));
        const std::string other = of(pair.text("other"));
        if (one != other) {
            links_[one] = other;
        }
    }

private:
    std::map<std::string, std::string> links_;
};

// Fills parts with these columns, a whole bound group at a time. Groups share a part only if they
// are related, and their locks fit the budget.
std::vector<ConvertRequest> pack(ConvertRequest pattern, const Rows& columns, const Rows& locks,
                                 double budget, Groups& bound, Groups& related) {
    pattern.tables = pattern.columns = {};
    pattern.keys = 0;
    pattern.is_last = false;
    std::map<std::string, int> needs;
    for (const Row& row : locks) {
        needs[bound.of(row.text("object"))] += row.integer("locks");
    }

    struct OpenPart {
        size_t place = 0;
        int locks = 0;
    };
    std::vector<ConvertRequest> parts;
    std::map<std::string, OpenPart> open_parts;  // by related group
    std::map<std::string, size_t> places;        // by bound group
    for (const Row& column : columns) {
        const std::string group = bound.of(column.text("object"));
        if (!places.contains(group)) {
            OpenPart& open = open_parts[related.of(column.text("object"))];
            if (open.locks == 0 || open.locks + needs[group] > budget) {
                open = {.place = parts.size()};
                parts.push_back(pattern);
            }
            open.locks += needs[group];
            places[group] = open.place;
        }
        ConvertRequest& part = parts[places[group]];
        part.tables.push_back(column.text("rel"));
        part.columns.push_back(column.text("name"));
        part.keys += part.stage == Stage::adoption ? 1 : 0;
    }
    return parts;
}

}  // namespace

std::vector<ConvertRequest> split_request(Db& db, const ConvertRequest& request, const Scope& whole,
                                          double pause) {
    const double budget = std::min(pause * locks_a_second,
                                   db.row("SELECT pg_temp.lock_room() AS n").integer("n") / 2.0);
    Groups related;
    Groups swapped;
    for (const Row& pair : db.query("SELECT * FROM pg_temp.swap_ties($1)", whole.replaced)) {
        related.tie(pair);
        if (pair.flag("is_bound")) {
            swapped.tie(pair);
        }
    }
    ConvertRequest pattern = request;
    pattern.stage = Stage::widening;
    std::vector<ConvertRequest> parts = pack(
        pattern,
        db.query(R"(SELECT rel::oid AS object, rel, name FROM unnest($1::pg_temp.linked_column[])
                         WHERE narrow AND parents = 0)",
                 whole.linked),
        db.query("SELECT * FROM pg_temp.swap_locks($1)", whole.replaced), budget, swapped, related);

    // A sequence can be retired only once all its keys leave it.
    Groups adopted;
    for (const Row& pair : db.query(R"(
             SELECT rel::oid AS one, seq::oid AS other
             FROM unnest($1::pg_temp.linked_column[]), pg_temp.convert_sequences(rel, name)
             WHERE is_key)",
                                    whole.linked)) {
        adopted.tie(pair);
    }
    const Rows keys = db.query(R"(
        SELECT rel::oid AS object, rel, name, 10 AS locks FROM unnest($1::pg_temp.linked_column[])
        WHERE is_key)",
                               whole.linked);
    pattern.stage = Stage::adoption;
    const std::vector<ConvertRequest> adoptions =
        pack(pattern, keys, keys, budget, adopted, related);
    if (parts.size() <= 1 && adoptions.size() <= 1) {
        return {request};
    }

    for (const ConvertRequest& part : adoptions) {
        if (!request.keep_sequence ||
            db.test("SELECT true FROM pg_temp.widen_sequences($1)", linked_columns(db, part))) {
            parts.push_back(part);
        }
    }
    if (!parts.empty()) {
        parts.back().is_last = true;
    }
    return parts;
}

}  // namespace idgen::ctl
