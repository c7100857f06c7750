#include "ctl/router/substitutes.h"

#include <algorithm>

#include "ctl/db/transaction.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/router/servers.h"

namespace idgen::ctl {
namespace {

// The last three columns describe what a domain, an array or a range is made of, under the names
// that router_type() reads. A range with its own order or canonical function cannot be imitated, so
// it gets the kind of a type written in C.
constexpr const char* type_query = R"(
    SELECT t.oid, typname, format_type(t.oid, $2) AS declared, typrelid,
        typnamespace::regnamespace::text ~ $3 AS in_shard,
        CASE WHEN typtype = 'b' AND typcategory = 'A' THEN 'a'
             WHEN typtype = 'r' AND (rngcanonical <> 0 OR NOT opcdefault) THEN 'b'
             ELSE typtype END AS kind,
        coalesce(nullif(typbasetype, 0), rngsubtype, typelem) AS atttypid,
        CASE typtype WHEN 'd' THEN typtypmod WHEN 'b' THEN $2 ELSE -1 END AS atttypmod,
        coalesce(rngcollation, 0) AS attcollation
    FROM pg_type t
        LEFT JOIN pg_range ON t.oid IN (rngtypid, rngmultitypid)
        LEFT JOIN pg_opclass o ON o.oid = rngsubopc
    WHERE t.oid = $1)";

// The columns of pg_collation differ between versions.
constexpr const char* collation_query = R"(
    SELECT collname, oid::regcollation AS declared,
        collnamespace::regnamespace::text ~ $2 AS in_shard,
        concat_ws(', ',
            'provider = ' || CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' END,
            coalesce('locale = ' || quote_literal(coalesce(c->>'colllocale', c->>'colliculocale')),
                     format('lc_collate = %L, lc_ctype = %L', collcollate, collctype)),
            'rules = ' || quote_literal(c->>'collicurules'),
            'deterministic = ' || collisdeterministic) AS options
    FROM pg_collation, to_jsonb(pg_collation) c WHERE oid = $1 AND collname <> 'default')";

// Drivers send strings as text, so a substitute can be assigned from text and to it. The cast to
// text is immutable, so that an enum can be a partition key. No cast is implicit, or "<" could
// compare the values as text.
constexpr const char* text_casts = R"(
    CREATE FUNCTION %2$I.as_text(%1$s) RETURNS text IMMUTABLE STRICT PARALLEL SAFE
        RETURN concat($1);
    CREATE CAST (%1$s AS text) WITH FUNCTION %2$I.as_text(%1$s) AS ASSIGNMENT;
    CREATE CAST (text AS %1$s) WITH INOUT AS ASSIGNMENT;
    CREATE CAST (varchar AS %1$s) WITH INOUT AS ASSIGNMENT)";

// For the same drivers, = and <> between an enum and text. The pieces are the schemas of the
// function and of the operator, the function's name, the operator, and its two types.
constexpr const char* text_operator = R"(
    CREATE FUNCTION %1$I.%3$s(%5$s, %6$s) RETURNS boolean IMMUTABLE PARALLEL SAFE
        RETURN $1::text %4$s $2::text;
    CREATE OPERATOR %2$I.%4$s (LEFTARG = %5$s, RIGHTARG = %6$s, FUNCTION = %1$I.%3$s))";

// "" if the router lacks it. Unlike to_regtype(), this needs no USAGE on the schema.
std::string oid_of(Db& router, const Substitute& substitute) {
    const bool is_type = substitute.kind != "COLLATION";
    return router.value(Sql(R"(SELECT oid FROM %s WHERE %2$sname = (parse_ident($1))[2]::name
                                   AND %2$snamespace = to_regnamespace($2))",
                            is_type ? "pg_type" : "pg_collation", is_type ? "typ" : "coll"),
                        substitute.name, router_schema);
}

Strings labels_of(Db& db, const std::string& type) {
    return db.column(
        "SELECT enumlabel FROM pg_enum WHERE enumtypid = nullif($1, '')::oid ORDER BY "
        "enumsortorder",
        type);
}

std::string in_router(Db& db, const std::string& name) {
    return db.value("SELECT format('%I.%I', $1::text, $2::name)", router_schema, name);
}

// A name that ends in a hash of the definition. When the shards' type changes, its substitute then
// has a new name, and none but an enum ever needs altering.
std::string name_after(Db& db, const std::string& stem, std::string definition,
                       const Substitutes& parts) {
    for (const Substitute& part : parts) {
        definition += part.definition;
    }
    return db.value("SELECT left($1, 12) || '_' || left(encode(sha256(textsend($2)), 'hex'), 8)",
                    stem, definition);
}

std::string collate_clause(Db& owner, const std::string& collation, Substitutes& needed) {
    const Rows found = owner.query(collation_query, collation, shard_schema_pattern);
    if (found.empty()) {
        return "";
    }
    const Row& row = found.front();
    if (!row.flag("in_shard")) {
        return " COLLATE " + row.text("declared");
    }
    const std::string definition = compose("(%s)", row.text("options"));
    const std::string name = name_after(owner, row.text("collname"), definition, {});
    needed.push_back({"COLLATION", in_router(owner, name), definition, {}});
    return " COLLATE " + needed.back().name;
}

RouterType enum_substitute(Db& owner, const Row& type) {
    const Strings labels = labels_of(owner, type.text("oid"));
    Strings literals;
    for (const std::string& label : labels) {
        literals.push_back(compose("%L", label));
    }
    const std::string name = in_router(owner, type.text("typname"));
    const std::string definition = compose("AS ENUM (%s)", join(literals, ", "));
    return {name, "", {{"TYPE", name, definition, labels}}};
}

RouterType composite_substitute(Db& owner, const Row& type) {
    Substitutes needed;
    Strings attributes;
    for (const Row& attribute : owner.query(R"(
             SELECT attname, atttypid, atttypmod, attcollation FROM pg_attribute
             WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                            type.text("typrelid"))) {
        const RouterType part = router_type(owner, attribute);
        attributes.push_back(
            compose("%I %s%s", attribute.text("attname"), part.name, part.collation));
        needed.insert(needed.end(), part.substitutes.begin(), part.substitutes.end());
    }
    const std::string definition = compose("AS (%s)", join(attributes, ", "));
    const std::string name =
        in_router(owner, name_after(owner, type.text("typname"), definition, needed));
    needed.push_back({"TYPE", name, definition, {}});
    return {name, "", needed};
}

RouterType range_substitute(Db& owner, const Row& type) {
    const RouterType part = router_type(owner, type);
    const std::string options =
        "subtype = " + part.name + replace_all(part.collation, " COLLATE ", ", collation = ");
    const std::string stem = name_after(owner, "range", options, part.substitutes);
    const std::string range = in_router(owner, stem);
    const std::string multirange = in_router(owner, "multi" + stem);
    Substitutes needed = part.substitutes;
    needed.push_back({"TYPE",
                      range,
                      compose("AS RANGE (%s, multirange_type_name = %s)", options, multirange),
                      {}});
    return {type.text("kind") == "r" ? range : multirange, "", needed};
}

// A type written in C cannot be imitated. refcursor accepts any text and has no operators, so a
// column of this domain can be read and written, and a comparison fails rather than goes wrong.
RouterType opaque_substitute(Db& owner) {
    const std::string name = in_router(owner, "incomparable");
    return {name, "", {{"DOMAIN", name, "AS refcursor", {}}}};
}

RouterType without_collation(Db& owner, const Row& attribute) {
    const Row type = owner.row(type_query, attribute.text("atttypid"), attribute.text("atttypmod"),
                               shard_schema_pattern);
    const std::string kind = type.text("kind");
    if (!type.flag("in_shard") && kind != "d") {
        return {type.text("declared"), "", {}};
    }
    if (kind == "d" || kind == "a") {
        RouterType inner = without_collation(owner, type);
        if (kind == "a" && inner.name.ends_with("[]")) {
            return opaque_substitute(owner);  // only a domain lets an array hold arrays
        }
        inner.name += kind == "a" ? "[]" : "";
        return inner;
    }
    return kind == "e"                  ? enum_substitute(owner, type)
           : kind == "c"                ? composite_substitute(owner, type)
           : kind == "r" || kind == "m" ? range_substitute(owner, type)
                                        : opaque_substitute(owner);
}

}  // namespace

RouterType router_type(Db& owner, const Row& attribute) {
    RouterType type = without_collation(owner, attribute);
    if (type.substitutes.empty()) {
        type.collation = collate_clause(owner, attribute.text("attcollation"), type.substitutes);
    }
    return type;
}

// An enum cannot lose a label, so the router's may have old ones as well.
bool is_current(Db& router, const Substitute& substitute) {
    const std::string oid = oid_of(router, substitute);
    Strings labels = labels_of(router, oid);
    std::erase_if(labels, [&](const std::string& label) {
        return std::ranges::count(substitute.labels, label) == 0;
    });
    return !oid.empty() && labels == substitute.labels;
}

void define_substitute(Db& router, const Substitute& substitute) {
    if (is_current(router, substitute)) {
        return;
    }
    if (substitute.kind != "TYPE") {
        router.query(
            Sql("CREATE %s %s %s", substitute.kind, substitute.name, substitute.definition));
        return;
    }
    Transaction transaction(router);
    const std::string old = oid_of(router, substitute);
    const Strings present = labels_of(router, old);
    std::string place = present.empty() ? "" : compose("BEFORE %L", present.front());
    for (const std::string& label : old.empty() ? Strings{} : substitute.labels) {
        if (std::ranges::count(present, label) == 0) {
            router.query(Sql("ALTER TYPE %s ADD VALUE %L %s", substitute.name, label, place));
        }
        place = compose("AFTER %L", label);
    }
    if (is_current(router, substitute)) {
        transaction.commit();
        return;
    }
    // Labels cannot be reordered. Columns keep the old enum, under another name, until they are
    // altered to the new one.
    if (!old.empty()) {
        router.query(Sql("ALTER TYPE %s RENAME TO outdated_%s", substitute.name, old));
    }
    router.query(Sql("CREATE TYPE %s %s", substitute.name, substitute.definition));
    router.query(Sql(text_casts, substitute.name, router_schema));
    if (substitute.definition.starts_with("AS ENUM")) {
        for (const auto& [function, symbol] : {std::pair{"equal", "="}, {"unequal", "<>"}}) {
            router.query(Sql(text_operator, router_schema, router.default_schema(), function,
                             symbol, substitute.name, "text"));
            router.query(Sql(text_operator, router_schema, router.default_schema(), function,
                             symbol, "text", substitute.name));
        }
    }
    transaction.commit();
}

}  // namespace idgen::ctl
