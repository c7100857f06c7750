#include "ctl/import/preflight.h"

#include "ctl/db/type_names.h"
#include "ctl/import/marks.h"
#include "ctl/import/old_ids.h"
#include "ctl/import/references.h"
#include "ctl/router/routes.h"

namespace idgen::ctl {
namespace {

// A domain counts as its base type, and a type's schema does not count.
constexpr const char* columns_query = R"(
    SELECT attname, attnotnull, attgenerated <> '' AS is_generated,
        (SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation) IS NOT false AS is_exact,
        regexp_replace(CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod)
                       ELSE format_type(atttypid, atttypmod) END, '^.*\.', '') AS type, (
            WITH RECURSIVE part (type) AS (
                SELECT atttypid
                UNION SELECT unnest(ARRAY[typbasetype, typelem] || ARRAY(
                    SELECT f.atttypid FROM pg_attribute f WHERE f.attrelid = typrelid AND f.attnum > 0))
                FROM part JOIN pg_type ON oid = type)
            SELECT 'oid'::regtype IN (TABLE part)) AS has_oid,
        EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey)) AS is_indexed
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped)";

// Hibernate, for one, keeps the number of a large object in a text column. An id may equal one by
// chance, so the caller leaves indexed integers out.
constexpr const char* large_objects_query = R"(
    SELECT count(DISTINCT m.oid) > 0.9 * count(*)
    FROM (SELECT %1$I::text COLLATE "C" FROM %2$s WHERE %1$I IS NOT NULL LIMIT 1000) sample (number)
        LEFT JOIN pg_largeobject_metadata m ON m.oid::text = number
    WHERE EXISTS (SELECT FROM pg_largeobject_metadata))";

// What is wrong with the tables $1, in the source or else ($2) in a node's shards.
// session_replication_role, if this user may set it ($3), silences only ordinary triggers and
// rules. idgenctl's own do not act on an import.
constexpr const char* tables_query = R"(
    SELECT format(reason, min(oid)::regclass) FROM (
        SELECT *, count(*) OVER (PARTITION BY oid) AS roots, ARRAY(
            SELECT tgenabled FROM pg_trigger WHERE tgrelid = c.oid AND tgname !~ '^idgen_(guard|embargo)'
            UNION SELECT ev_enabled FROM pg_rewrite WHERE ev_class = c.oid) AS firing
        FROM (%s) c) c, LATERAL (VALUES
        ('%%s is not a table of the source''s own', NOT $2 AND relkind NOT IN ('r', 'p')),
        ('this user does not own %%s', NOT pg_has_role(relowner, 'USAGE')),
        ('row security hides rows of %%s from this user, who needs BYPASSRLS', row_security_active(oid)),
        ('%%s would be imported twice: name only its parent', roots > 1),
        ('%%s has columns that its parent lacks: add them there and in the shards', NOT $2 AND EXISTS (
            SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            EXCEPT SELECT attname FROM pg_attribute WHERE attrelid = root)),
        ('this user needs INSERT and DELETE on %%s', $2 AND NOT (
            has_table_privilege(root, 'INSERT') AND has_table_privilege(root, 'DELETE'))),
        ('%%s is published, so its rows cannot be replaced until it has a replica identity', $2
            AND relreplident <> 'f' AND pg_get_replica_identity_index(oid) IS NULL AND oid IN (
                SELECT relid FROM pg_publication, pg_get_publication_tables(pubname) WHERE pubdelete)),
        ('%%s has a trigger or rule that would fire for imported rows', $2 AND firing && '{A,R}'),
        ('%%s has triggers or foreign keys, so on its node this user needs GRANT SET ON PARAMETER '
         'session_replication_role, or to be a superuser', $2 AND NOT $3 AND 'O' = ANY (firing))
    ) r (reason, holds)
    WHERE holds GROUP BY reason)";

// The columns of a shard's table $1 whose values never repeat in another shard: those that a
// generator fills, and those that refer to one row of an imported table, one of $2.
constexpr const char* confined_query = R"(
    SELECT attname FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        pg_get_expr(adbin, adrelid) filler
    WHERE attrelid = $1::regclass AND (
        EXISTS (SELECT FROM idgen_private.generator_calls(filler) WHERE is_whole)
        OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND conkey = ARRAY[attnum]
                       AND confrelid = ANY ($2::regclass[]))))";

// The unique and exclusion indexes of the tables $1 that compare none of the columns $2 exactly.
constexpr const char* unkept_query = R"(
    SELECT i.relname FROM (%s) c JOIN pg_index ON indrelid = c.oid JOIN pg_class i ON i.oid = indexrelid
    WHERE (indisunique OR indisexclusion) AND NOT (i.relispartition AND c.oid <> root) AND NOT EXISTS (
        SELECT FROM generate_series(1, indnkeyatts) n
            JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[n - 1])
        WHERE attname = ANY ($2)
            AND indcollation[n - 1] NOT IN (SELECT oid FROM pg_collation WHERE NOT collisdeterministic)
            AND NOT EXISTS (SELECT FROM pg_constraint JOIN pg_operator o ON o.oid = conexclop[n]
                            WHERE (conrelid, conindid) = (indrelid, indexrelid) AND oprname <> '='))
    ORDER BY 1)";

// The unique and exclusion constraints of the tables $1, or only ($2) the deferrable ones.
constexpr const char* unique_query = R"(
    SELECT DISTINCT regexp_replace(pg_get_constraintdef(k.oid), ' DEFERRABLE.*', '')
    FROM (%s) c JOIN pg_constraint k ON conrelid = c.oid
    WHERE contype IN ('p', 'u', 'x') AND (condeferrable OR NOT $2))";

// What would go on using the old rows of the tables $1: foreign keys, and ($2) views.
constexpr const char* left_behind_query = R"(
    WITH c AS (%s)
    SELECT format('%%s has a foreign key to %%s, and is not being imported: import it, or drop that key',
                  conrelid::regclass, root)
    FROM c JOIN pg_constraint ON confrelid = c.oid
    WHERE conparentid = 0 AND conrelid NOT IN (SELECT oid FROM c)
    UNION
    SELECT format('view %%s would show the old rows of %%s: drop it, and create it over the router',
                  ev_class::regclass, root)
    FROM c JOIN pg_depend ON (refclassid, refobjid) = ('pg_class'::regclass, c.oid)
        JOIN pg_rewrite r ON (r.tableoid, r.oid, ev_type) = (classid, objid, '1')
    WHERE $2)";

std::map<std::string, Row> columns_of(Db& db, const std::string& table) {
    std::map<std::string, Row> columns;
    for (const Row& row : db.query(columns_query, table)) {
        columns.emplace(row.text("attname"), row);
    }
    return columns;
}

bool fits(const std::string& from, const std::string& to) {
    return from == to || (is_text(from) && to == "text") ||
           (is_integer(from) && integer_width(to) > integer_width(from));
}

void check_columns(const Import& import, const SourceTable& table, Obstacles& obstacles) {
    const auto originals = columns_of(import.source, table.oid);
    const auto copies = columns_of(import.owner(0), table.in_shard(0));
    for (const auto& [name, original] : originals) {
        const std::string from = original.text("type");
        const std::string to = copies.contains(name) ? copies.at(name).text("type") : "missing";
        obstacles.add_if(!fits(from, to), R"(column "%s" of %s is %s, but %s in the shards)", name,
                         table.relation, from, to);
        obstacles.add_if(
            original.flag("has_oid") ||
                ((is_text(from) || (is_integer(from) && !original.flag("is_indexed"))) &&
                 import.source.test(Sql(large_objects_query, name, table.relation))),
            R"(column "%s" of %s may refer to large objects, which are not copied: make it bytea)",
            name, table.relation);
    }
    for (const auto& [name, copy] : copies) {
        obstacles.add_if(!originals.contains(name),
                         R"(%s has no column "%s", which the shards have)", table.relation, name);
    }
    const auto is_key = [&](const std::map<std::string, Row>& columns) {
        const auto key = columns.find(table.key);
        return key != columns.end() && can_be_key(key->second.text("type")) &&
               key->second.flag("is_exact");
    };
    obstacles.add_if(
        !is_key(originals) || !is_key(copies) || copies.at(table.key).flag("is_generated"),
        R"(key "%s" must be an integer, uuid or text column of "%s": )"
        "not generated, and with a deterministic collation",
        table.key, table.name);
}

void check_unique_keys(const Import& import, Obstacles& obstacles) {
    Strings in_shard;
    for (const SourceTable& table : import.tables) {
        in_shard.push_back(table.in_shard(0));
    }
    Strings unkept;
    for (const SourceTable& table : import.tables) {
        Strings confined = import.owner(0).column(confined_query, table.in_shard(0), in_shard);
        confined.push_back(table.key);
        const Sql query(unkept_query, family_query);
        std::set<std::string> indexes;
        for (const Strings& names :
             {import.source.column(query, Strings{table.oid}, confined),
              import.owner(0).column(query, Strings{table.in_shard(0)}, confined)}) {
            indexes.insert(names.begin(), names.end());
        }
        for (const std::string& index : indexes) {
            if (std::ranges::count(import.unique_per_shard, index) == 0) {
                obstacles.add(
                    R"("%s" of "%s" lacks the key "%s", so it can hold only within each shard)",
                    index, table.name, table.key);
                unkept.push_back(compose("%Q", index));
            }
        }
        // A deferrable constraint is checked by a trigger, which the import silences.
        const Sql unique(unique_query, family_query);
        const Strings kept = import.source.column(unique, Strings{table.oid}, false);
        for (const std::string& constraint :
             import.owner(0).column(unique, Strings{table.in_shard(0)}, true)) {
            obstacles.add_if(std::ranges::count(kept, constraint) == 0,
                             "the shards' deferrable %s is not on %s: add it there, or to the "
                             "shards after the import",
                             constraint, table.relation);
        }
    }
    obstacles.add_if(!unkept.empty(),
                     "to accept values that repeat across shards, add --unique-per-shard %s",
                     join(unkept, " "));
}

void report_spread(const Import& import, const SourceTable& table) {
    const Row spread =
        import.source.row(Sql(R"(
        SELECT coalesce(sum(rows), 0) AS total, coalesce(max(rows), 0) AS most,
            CASE count(*) WHEN %s THEN min(rows) ELSE 0 END AS fewest,
            (array_agg(shard ORDER BY rows DESC))[1] AS fullest
        FROM (SELECT %s AS shard, count(*) AS rows FROM %s GROUP BY 1) shards)",
                              import.map.size(), import.home(table), table.relation));
    const auto total = static_cast<size_t>(spread.bigint("total"));
    const auto most = static_cast<size_t>(spread.bigint("most"));
    say("%s: %s, from %s to %s in a shard", table.name, counted(total, "row"),
        spread.text("fewest"), most);
    if (most > 1000 && most * import.map.size() > 2 * total) {
        warn(compose(R"(shard %s would get %s%% of "%s", over twice its share)",
                     spread.text("fullest"), most * 100 / total, table.name),
             compose(R"(Key "%s" has few values, or one of them has many rows.)", table.key));
    }
}

}  // namespace

void check_definitions(const Import& import, bool finishing) {
    const auto may_create = [](Db& db) { return !db.is_read_only() && db.may_create_schema(); };
    Obstacles obstacles;
    Db& source = import.source;
    obstacles.add_if(!may_create(source), "this user cannot create a schema in the source");
    obstacles.add_each(
        source.column(Sql(tables_query, family_query), import.originals(), false, false));
    obstacles.refuse("cannot import");  // What follows reads the source's rows.
    bool is_node = false;
    for (const Node& node : import.fleet.nodes()) {
        Db& db = node.db();
        is_node = is_node || db.is_same_database(source);
        obstacles.add_if(db.encoding() != source.encoding(),
                         R"(the source has another encoding than node "%s")", node.name);
        obstacles.add_if(
            !may_create(db) || !db.test("SELECT pg_has_role('pg_database_owner', 'USAGE')"),
            R"(node "%s" is read-only, or this user does not own its database)", node.name);
        const bool may_silence = silence_triggers(db);
        if (may_silence) {
            db.query("RESET session_replication_role");
        }
        obstacles.add_each(
            db.column(Sql(tables_query, family_query), import.copies(node), true, may_silence));
    }
    Routes routes = read_routes(import.fleet);
    for (const SourceTable& table : import.tables) {
        check_columns(import, table, obstacles);
        const char* secured = "SELECT relrowsecurity FROM pg_class WHERE oid = $1::regclass";
        obstacles.add_if(
            source.test(secured, table.oid) && !import.owner(0).test(secured, table.in_shard(0)),
            "%s has row security: enable it in the shards too, with the policies", table.relation);
        obstacles.add_if(
            std::ranges::any_of(routes[table.name],
                                [&](const Route& route) {
                                    return route.column != table.key || route.rule != "text";
                                }),
            R"(the routers for "%s" would miss imported rows: drop their tables)", table.name);
    }
    check_unique_keys(import, obstacles);

    // The application goes on using a source that is a node, and so its views.
    for (const std::string& left :
         source.column(Sql(left_behind_query, family_query), import.originals(), is_node)) {
        finishing ? obstacles.lines.push_back(left)
                  : warn(left, "Until then, --finish will refuse.");
    }
    obstacles.refuse("cannot import");
}

void check_rows(const Import& import) {
    Obstacles obstacles{References(import).obstacles()};
    OldIds old_ids(import);
    for (const SourceTable& table : import.tables) {
        show_progress(compose("reading %s", table.relation));
        const auto originals = columns_of(import.source, table.oid);
        for (const auto& [name, copy] : columns_of(import.owner(0), table.in_shard(0))) {
            obstacles.add_if(
                (name == table.key || copy.flag("attnotnull")) &&
                    !originals.at(name).flag("attnotnull") &&
                    import.source.test(
                        Sql("SELECT true FROM %s WHERE %I IS NULL LIMIT 1", table.relation, name)),
                R"(%s has rows whose %s "%s" is null)", table.relation,
                name == table.key ? "key" : "column", name);
        }
        old_ids.observe(table, table.relation);
        if (obstacles.lines.empty()) {
            report_spread(import, table);
        }
    }
    obstacles.add_each(old_ids.obstacles());
    obstacles.refuse("cannot import");
}

}  // namespace idgen::ctl
