#include "ctl/import/sync.h"

#include "ctl/copy/definitions.h"
#include "ctl/import/loader.h"
#include "ctl/locking/locks.h"

namespace idgen::ctl {
namespace {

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
      references_(import),
      tables_(describe(import)),
      replay_(import.source, log_, tables_, *this, [this](Db&) { require_unaltered(); }),
      oids_(import.source.value(Sql("SELECT array_agg(oid) FROM (%s) c", family_query),
                                import.originals())) {
    for (const KeyedTable& table : tables_) {
        if (!table.is_indexed &&
            import.source.test(
                Sql("SELECT sum(pg_relation_size(oid)) > 8e6 FROM (%s) c", family_query),
                Strings{table.oid})) {
            warn(compose("%s has no primary key of a built-in type, so each batch reads all of it",
                         table.name),
                 "That makes the pause of --finish longer.");
        }
    }
    if (!log_.resume(tables_)) {
        log_.remove(import.settings());
        log_.start(tables_, import.settings());
    }
    // A partition that was made while the log was started has no triggers. No table has the empty
    // version, so the first batch then fails.
    version_ = tables_version(import.source, oids_);
    if (describe(import) != tables_) {
        version_.clear();
    }
}

void Sync::require_unaltered() const {
    if (tables_version(import_.source, oids_) != version_) {
        throw Failure("a table of the source was altered during the import",
                      "Alter the shards' tables alike, if need be, and run the command again.");
    }
}

void Sync::alter_source(const std::function<void()>& work) {
    with_locks(import_.source, LockSet(oids_, Excludes::everyone),
               {.total = import_.settings().lock_timeout}, [&] {
                   require_unaltered();
                   work();
                   version_ = tables_version(import_.source, oids_);
               });
}

bool Sync::update(Db& source, const Backlog& backlog) {
    const SourceTable& table =
        *std::ranges::find(import_.tables, backlog.table.oid, &SourceTable::oid);
    const bool in_doubt = backlog.is_whole || backlog.is_new;
    if (in_doubt) {
        references_.suspect_all();
    }
    if (backlog.has_changed) {
        source.query(Sql("%s", backlog.planning(false)));
        delete_keys(table, backlog);
        const std::string rows = backlog.rows(table.relation);
        load_rows(import_, table, rows, in_doubt ? Conflict::is_lost : Conflict::fails);
        old_ids_.observe(table, rows);
    }
    if (in_doubt) {
        source.query(Sql("%s", backlog.planning(true)));
        compare_and_mend(import_, table, import_.map);
        old_ids_.observe(table, table.relation);
        say("%s: every row is equal", table.name);
    }
    return true;
}

// A key begins with the column that says which shard has the old version of its row.
void Sync::delete_keys(const SourceTable& table, const Backlog& backlog) {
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
            const std::string keys = compose(
                "(SELECT %s FROM unnest(%L::text[]) spelled, CAST(spelled AS text[]) key) k WHERE "
                "%s",
                backlog.table.typed_key, piece.text("keys"), backlog.table.matches);
            const std::string old_rows = import_.owner(shard).value(
                Sql(references_.wants_old_rows(table)
                        ? "WITH d AS (DELETE FROM %s t USING %s RETURNING ROW(t.*)::text AS was) "
                          "SELECT array_agg(was) FROM d"
                        : "DELETE FROM %s t USING %s",
                    table.in_shard(shard), keys));
            references_.suspect(table, shard, keys, old_rows);
        }
    }
    source.query("CLOSE stale");
}

}  // namespace idgen::ctl
