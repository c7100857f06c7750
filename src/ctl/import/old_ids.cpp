#include "ctl/import/old_ids.h"

#include "ctl/fleet/id_columns.h"

namespace idgen::ctl {
namespace {

// For each integer column of the tables $1, the rising sequences behind its default or identity.
constexpr const char* sequences_query = R"(
    SELECT attname, array_agg(DISTINCT seqrelid) AS sequences
    FROM unnest($1::regclass[]) rel CROSS JOIN LATERAL (
        SELECT refobjsubid, objid FROM pg_depend
        WHERE (refclassid, refobjid, classid, deptype) = ('pg_class'::regclass, rel, refclassid, 'i')
        UNION ALL
        SELECT adnum, refobjid FROM pg_attrdef a
            JOIN pg_depend ON (classid, objid, refclassid) = (a.tableoid, a.oid, 'pg_class'::regclass)
        WHERE adrelid = rel OFFSET 0) used (num, sequence)
        JOIN pg_sequence ON seqrelid = sequence AND seqincrement > 0
        JOIN pg_attribute ON (attrelid, attnum) = (rel, num)
    WHERE atttypid = ANY ('{int2,int4,int8}'::regtype[])
    GROUP BY attname)";

// Advances the sequences $1 to $2 or beyond. Each moves by a multiple of its increment, so that
// shards whose sequences interleave still issue different values.
constexpr const char* raise_sequences = R"(
    SELECT count(setval(seqrelid, last + ($2 - last + seqincrement - 1) / seqincrement * seqincrement))
    FROM (SELECT *, coalesce(pg_sequence_last_value(seqrelid), nextval(seqrelid)) AS last
          FROM pg_sequence WHERE seqrelid = ANY ($1) OFFSET 0) s
    WHERE last < $2::bigint)";

}  // namespace

OldIds::OldIds(const Import& import) : import_(import) {
    for (const SourceTable& table : import.tables) {
        std::map<std::string, Column> columns;
        for (const IdColumn& id : id_columns(import.owner(0), table.in_shard(0))) {
            if (id.holds_ids) {
                columns[id.column].layout = id.layout;
            }
        }
        for (const Node& node : import.fleet.nodes()) {
            for (const Row& row : node.db().query(sequences_query, import.copies(node, &table))) {
                columns[row.text("attname")].sequences[node.name] = row.text("sequences");
            }
        }
        for (auto& [name, column] : columns) {
            column.table = &table;
            column.name = name;
            column.source_sequences = import.source.value(
                Sql("SELECT coalesce(max(sequences), '{}') FROM (%s) s WHERE attname = $2",
                    sequences_query),
                Strings{table.oid}, name);
            columns_.push_back(column);
        }
    }
}

void OldIds::observe(const SourceTable& table, const std::string& rows) {
    std::vector<Column*> observed;
    Strings maxima;
    for (Column& column : columns_) {
        if (column.table == &table) {
            maxima.push_back(compose("greatest(max(%I), %s) AS c%s", column.name, column.greatest,
                                     observed.size()));
            observed.push_back(&column);
        }
    }
    if (observed.empty()) {
        return;
    }
    const Row row = import_.source.row(Sql("SELECT %s FROM %s", join(maxima, ", "), rows));
    for (size_t i = 0; i < observed.size(); i++) {
        observed[i]->greatest = row.bigint(compose("c%s", i).c_str());
    }
}

// The source may have handed out greater values to rows that are gone.
int64_t OldIds::greatest(const Column& column) const {
    return import_.source.number(
        "SELECT greatest(max(pg_sequence_last_value(s)), $2) FROM unnest($1::oid[]) s",
        column.source_sequences, column.greatest);
}

// The time that all the shards' new ids must come after.
std::string OldIds::cutoff() const {
    Db& node = import_.owner(0);
    std::string time = import_.source.extension_schema().empty()
                           ? "epoch"
                           : import_.source.value("SELECT @idgen@.idgen_horizon()");
    for (const Column& column : columns_) {
        if (!column.layout.empty()) {
            time = node.value("SELECT greatest($1, @idgen@.id_time($2, $3::@idgen@.id_layout))",
                              time, greatest(column), column.layout);
        }
    }
    return time;
}

Strings OldIds::obstacles() const {
    Strings sentences;
    const std::string time = cutoff();
    if (import_.owner(0).test("SELECT $1 > greatest(now(), @idgen@.idgen_horizon()) + '50 s'",
                              time)) {
        sentences.push_back(
            compose("in the shards' layout, the source's ids reach %s: choose a layout with an "
                    "earlier epoch",
                    time));
    }
    for (const Column& column : columns_) {
        for (const auto& [node, sequences] : column.sequences) {
            if (import_.fleet.node(node).db().test("SELECT true FROM pg_sequence WHERE seqrelid = "
                                                   "ANY ($1) AND seqmax - seqincrement < $2",
                                                   sequences, greatest(column))) {
                sentences.push_back(compose(R"(the sequences of %s.%s on node "%s" end below %s)",
                                            column.table->name, column.name, node,
                                            greatest(column)));
            }
        }
    }
    return sentences;
}

void OldIds::advance_shards() const {
    const std::string time = cutoff();
    for (const Node& node : import_.fleet.nodes()) {
        node.db().query("SELECT @idgen@.idgen_advance_to($1::timestamptz)", time);
    }
    for (const Column& column : columns_) {
        for (const auto& [node, sequences] : column.sequences) {
            import_.fleet.node(node).db().query(raise_sequences, sequences, greatest(column));
        }
    }
}

}  // namespace idgen::ctl
