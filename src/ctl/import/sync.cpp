#include "ctl/import/sync.h"

#include <algorithm>
#include <map>

#include "ctl/copy/definitions.h"
#include "ctl/copy/fingerprint.h"
#include "ctl/import/loader.h"
#include "ctl/util/background.h"
#include "ctl/util/console.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

using Sums = std::map<int, Row>;  // for each shard that has rows

Sums by_shard(const Rows& rows) {
    Sums sums;
    for (const Row& row : rows) {
        sums.emplace(row.integer("shard"), row);
    }
    return sums;
}

Sums copies_of(const Import& import, const SourceTable& table) {
    return by_shard(import.in_all_shards([&](int shard) {
        return compose("SELECT %s AS shard, %s AS sum FROM %s HAVING count(*) > 0", shard,
                       checksum(table.hashed), table.in_shard(shard));
    }));
}

std::vector<int> differing_shards(const Import& import, const Sums& originals, const Sums& copies) {
    const auto sum = [](const Sums& sums, int shard) {
        return sums.contains(shard) ? sums.at(shard).text("sum") : "";
    };
    std::vector<int> shards;
    for (const auto& [shard, node] : import.map) {
        if (sum(originals, shard) != sum(copies, shard)) {
            shards.push_back(shard);
        }
    }
    return shards;
}

KeyedTables describe(const Import& import) {
    KeyedTables tables;
    for (const SourceTable& table : import.tables) {
        tables.push_back(keyed_family(import.source, table.oid, table.key));
    }
    return tables;
}

}  // namespace

Sync::Sync(const Import& import)
    : import_(import),
      log_(import.source, import_log),
      old_ids_(import),
      tables_(describe(import)),
      replay_(import.source, log_, tables_, *this, [this](Db&) { require_unaltered(); }) {
    Strings oids;
    for (const KeyedTable& table : tables_) {
        if (!table.is_indexed &&
            import.source.test(
                Sql("SELECT sum(pg_relation_size(oid)) > 8e6 FROM (%s) c", family_query),
                table.oid)) {
            warn(compose("%s has no primary key of a built-in type, so each batch reads all of it",
                         table.name),
                 "That makes the pause of --finish longer.");
        }
        oids.push_back(import.source.value(
            Sql("SELECT string_agg(oid::text, ',') FROM (%s) c", family_query), table.oid));
    }
    oids_ = compose("{%s}", join(oids, ","));
    if (!log_.resume(tables_)) {
        log_.remove(import.fleet.settings());
        log_.start(tables_, import.fleet.settings());
    }
    // A partition that was made just now has no triggers, and must fail the first batch.
    version_ = tables_version(import.source, oids_);
    if (describe(import) != tables_) {
        version_.clear();
    }
}

void Sync::require_unaltered() const {
    if (tables_version(import_.source, oids_) != version_) {
        throw Error(Exit::failed, "a table of the source was altered during the import",
                    "Alter the shards' tables alike, if need be, and run the command again.");
    }
}

bool Sync::update(Db& source, const Backlog& backlog) {
    const SourceTable& table =
        *std::ranges::find(import_.tables, backlog.table.oid, &SourceTable::oid);
    const bool in_doubt = backlog.is_whole || backlog.is_new;
    if (backlog.has_changed) {
        source.query(Sql("%s", backlog.planning(false)));
        delete_keys(table, backlog);
        const std::string rows = backlog.rows(table.relation);
        load_rows(import_, table, rows, in_doubt ? Conflict::is_lost : Conflict::fails);
        old_ids_.observe(table, rows);
    }
    if (in_doubt) {
        source.query(Sql("%s", backlog.planning(true)));
        compare_and_mend(table);
    }
    return true;
}

// A key begins with the column that says which shard has the old version of its row.
void Sync::delete_keys(const SourceTable& table, const Backlog& backlog) const {
    Db& source = import_.source;
    source.query(Sql(R"(
        DECLARE stale NO SCROLL CURSOR FOR
        SELECT shard, array_agg(key::text) AS keys
        FROM (SELECT shard, key, row_number() OVER (PARTITION BY shard) / 1000 AS piece
              FROM (SELECT DISTINCT %s AS shard, key FROM %s) k) pieces
        GROUP BY shard, piece)",
                     import_.home("key[1]"), backlog.entries()));
    for (Rows pieces; !(pieces = source.query("FETCH 100 FROM stale")).empty();) {
        for (const Row& piece : pieces) {
            const int shard = piece.integer("shard");
            import_.owner(shard).query(
                Sql(R"(
                DELETE FROM %s t
                USING (SELECT %s FROM unnest($1::text[]) spelled, CAST(spelled AS text[]) key) k
                WHERE %s)",
                    table.in_shard(shard), backlog.table.typed_key, backlog.table.matches),
                piece.text("keys"));
        }
    }
    source.query("CLOSE stale");
}

void Sync::compare_and_mend(const SourceTable& table) {
    show_progress(compose("%s: comparing", table.name));
    const std::string home = import_.home(compose("%I", table.key));
    Background<Sums> reading([&] {
        return by_shard(import_.source.query(
            Sql("SELECT coalesce(%s, -1) AS shard, count(*) AS rows, %s AS sum FROM %s GROUP BY 1",
                home, checksum(table.hashed), table.relation)));
    });
    const Sums copies = copies_of(import_, table);
    const Sums& originals = reading.get();
    if (originals.contains(-1)) {
        throw Error(Exit::failed,
                    compose(R"(%s has rows whose key "%s" is null)", table.relation, table.key),
                    "Give them a key, and run the command again.");
    }
    old_ids_.observe(table, table.relation);

    Strings stale;
    int64_t rows = 0;
    for (const int shard : differing_shards(import_, originals, copies)) {
        if (copies.contains(shard)) {
            import_.owner(shard).query(Sql("DELETE FROM %s", table.in_shard(shard)));
        }
        stale.push_back(std::to_string(shard));
        rows += originals.contains(shard) ? originals.at(shard).bigint("rows") : 0;
    }
    if (!stale.empty()) {
        say(compose("%s: copying %s to %s", table.name, counted(static_cast<size_t>(rows), "row"),
                    counted(stale.size(), "shard")));
        load_rows(import_, table,
                  stale.size() == import_.map.size()
                      ? table.relation
                      : compose("%s WHERE %s IN (SELECT unnest('{%s}'::bigint[]))", table.relation,
                                home, join(stale, ",")),
                  Conflict::fails, rows);
        const std::vector<int> unequal =
            differing_shards(import_, originals, copies_of(import_, table));
        if (!unequal.empty()) {
            throw Error(
                Exit::failed,
                compose("%s differs from its rows in the source", table.in_shard(unequal.front())),
                "Look for other writers to the shards, and for generated columns that differ.");
        }

        // Without statistics, the next batch's DELETEs might read whole tables.
        for (const std::string& shard : stale) {
            import_.owner(std::stoi(shard))
                .query(Sql("ANALYZE %s", table.in_shard(std::stoi(shard))));
        }
    }
    say(compose("%s: every row is equal", table.name));
}

}  // namespace idgen::ctl
