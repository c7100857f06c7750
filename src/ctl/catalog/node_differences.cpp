#include "ctl/catalog/node_differences.h"

#include "ctl/catalog/dependencies.h"

namespace idgen::ctl {
namespace {

// The columns of pg_database differ between versions. Systems spell one locale in several ways.
constexpr const char* collation_query = R"(
    SELECT concat_ws(' ',
               CASE d->>'datlocprovider' WHEN 'i' THEN 'ICU' WHEN 'b' THEN 'builtin' END,
               regexp_replace(regexp_replace(
                   coalesce(d->>'datlocale', d->>'daticulocale', concat_ws(
                       '/', d->>'datcollate', nullif(d->>'datctype', d->>'datcollate'))),
                   'utf-?8', 'UTF-8', 'gi'), 'POSIX', 'C', 'g'),
               d->>'daticurules') AS name,
        d->>'datcollversion' AS version
    FROM pg_database, to_jsonb(pg_database) d WHERE datname = current_database())";

// What defines a type or a function, in order. The parameters are the object's address.
constexpr const char* parts_query = R"(
    SELECT typtype, part
    FROM pg_get_object_address($1, $2, $3) o
        LEFT JOIN pg_type t ON (t.tableoid, t.oid) = (classid, objid),
        LATERAL (
            SELECT enumsortorder, quote_literal(enumlabel) FROM pg_enum WHERE enumtypid = t.oid
            UNION ALL
            SELECT attnum, format('%I %s', attname, format_type(atttypid, atttypmod))
            FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped
            UNION ALL
            SELECT 0, concat_ws(' ', format_type(typbasetype, typtypmod), typnotnull, typdefault)
            WHERE typtype = 'd'
            UNION ALL
            SELECT 1, pg_get_constraintdef(oid) FROM pg_constraint
            WHERE contypid = t.oid AND contype = 'c'
            UNION ALL
            SELECT 0, coalesce(pg_get_function_sqlbody(p.oid), prosrc) FROM pg_proc p
            WHERE (p.tableoid, p.oid) = (classid, objid)) parts (place, part)
    ORDER BY place, part COLLATE "C")";

struct Definition {
    std::string kind;  // pg_type.typtype, or "" for a function
    Strings parts;
};

Definition read_definition(Db& db, const Row& object) {
    Definition definition;
    for (const Row& row : db.query(parts_query, object.text("type"), object.text("names"),
                                   object.text("arguments"))) {
        definition.kind = row.text("typtype");
        definition.parts.push_back(row.text("part"));
    }
    return definition;
}

}  // namespace

Strings publications_of_all(Db& db) {
    return db.column("SELECT pubname FROM pg_publication WHERE puballtables ORDER BY 1");
}

bool are_ticket_pair(Db& one, Db& other, const std::string& counter) {
    const Rows found =
        one.query("SELECT start, stride FROM @idgen@.idgen_counters WHERE name = $1", counter);
    return !found.empty() &&
           other.test(
               "SELECT (start - $2) % gcd(stride, $3) <> 0 "
               "FROM @idgen@.idgen_counters WHERE name = $1",
               counter, found.front().text("start"), found.front().text("stride"));
}

std::string collation_difference(const Node& one, const Node& other) {
    const Row first = one.db().row(collation_query);
    const Row second = other.db().row(collation_query);
    if (first.text("name") != second.text("name")) {
        return compose(R"(the collation is %s on node "%s", but %s on "%s")", first.text("name"),
                       one.name, second.text("name"), other.name);
    }
    if (!first.is_null("version") && !second.is_null("version") &&
        first.text("version") != second.text("version")) {
        return compose(R"(the collation %s has version %s on node "%s", but %s on "%s")",
                       first.text("name"), first.text("version"), one.name, second.text("version"),
                       other.name);
    }
    return "";
}

bool have_same_locale(const Node& one, const Node& other) {
    return one.db().value(collation_query) == other.db().value(collation_query);
}

Strings find_mismatches(const Node& owner, const std::string& schema, const Node& other) {
    Strings mismatches;
    for (const Row& object : find_borrowed(owner.db(), schema)) {
        if (!has_object(other.db(), object)) {
            continue;
        }
        const Definition here = read_definition(owner.db(), object);
        const Definition there = read_definition(other.db(), object);
        // An enum may have more labels there, as long as the others keep their order.
        Strings common = there.parts;
        std::erase_if(common, [&](const std::string& part) {
            return here.kind == "e" && std::ranges::count(here.parts, part) == 0;
        });
        if (common == here.parts) {
            continue;
        }
        mismatches.push_back(here.kind == "e" || here.kind == "c"
                                 ? compose(R"(%s is (%s) on node "%s", but (%s) on "%s")",
                                           object.text("description"), join(here.parts, ", "),
                                           owner.name, join(there.parts, ", "), other.name)
                                 : compose(R"(%s is defined differently on nodes "%s" and "%s")",
                                           object.text("description"), owner.name, other.name));
    }
    return mismatches;
}

}  // namespace idgen::ctl
