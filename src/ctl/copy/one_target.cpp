#include "ctl/copy/one_target.h"

#include "ctl/copy/fingerprint.h"
#include "ctl/util/background.h"

namespace idgen::ctl {
namespace {

constexpr const char* batch_keys = "pg_temp.idgen_keys";

// A table as one of the two sessions has it.
struct Side {
    Db& db;
    Backlog backlog;
    std::string from;

    std::string rows(bool all) const { return all ? from : backlog.rows(from); }

    std::string sum(bool all) const {
        return db.value(Sql("%s SELECT %s FROM %s", backlog.planning(all),
                            checksum(backlog.table.hashed), rows(all)));
    }
};

// Throws if the copy differs. Returns false instead if the source's table has a new file. TRUNCATE
// is not MVCC-safe, so one that committed after the batch's snapshot would explain the difference.
bool compare(const Side& source, const Side& target, bool all) {
    const KeyedTable& table = source.backlog.table;
    Background<std::string> reading([&] { return source.sum(all); });
    const std::string copy = target.sum(all);
    const std::string original = reading.get();
    if (copy == original) {
        return true;
    }
    if (source.db.test(
            "SELECT relfilenode <> pg_relation_filenode(oid) FROM pg_class WHERE oid = $1",
            table.oid)) {
        return false;
    }
    throw Failure(compose("the copy of %s differs from the original:\n  %s: %s\n  %s: %s",
                          table.name, source.db.label(), original, target.db.label(), copy),
                  "Look for DDL during the copy, and for event triggers on the target.");
}

}  // namespace

OneTarget::OneTarget(Db& target, std::string setup, std::string teardown, std::string writing)
    : target_(target),
      setup_(std::move(setup)),
      teardown_(std::move(teardown)),
      writing_(std::move(writing)),
      comparing_(own_settings(target)),
      encoding_(target.encoding()) {
    target_.query(Sql(R"(
        SET LOCAL client_min_messages = error;
        CREATE TEMP TABLE IF NOT EXISTS %s (relid oid, key text[]) ON COMMIT DELETE ROWS)",
                      batch_keys));
}

void OneTarget::begin_batch(Db& source, const std::string& log) {
    target_.query(Sql(R"(BEGIN; %s; SET LOCAL xmloption = content; SET LOCAL array_nulls = on;
                         SET CONSTRAINTS ALL IMMEDIATE)",
                      setup_));
    source.pipe(Sql("COPY (SELECT * FROM %s WHERE key IS NOT NULL) TO STDOUT (ENCODING %L)", log,
                    encoding_),
                target_, Sql("COPY %s FROM STDIN (ENCODING %L)", batch_keys, encoding_));
}

bool OneTarget::update(Db& source, const Backlog& backlog) {
    const KeyedTable& table = backlog.table;
    const Side original{source, backlog, table.from};
    Side copy{target_, backlog, "ONLY " + table.copy};
    copy.backlog.log = batch_keys;
    if (backlog.has_changed) {
        const bool all = backlog.is_whole;
        source.query(Sql("%s", backlog.planning(all)));
        // Money is the one type whose text cannot be read under other settings.
        target_.query(Sql("%s SET LOCAL lc_monetary = 'C'; %s %s", writing_, backlog.planning(all),
                          all ? "TRUNCATE " + copy.from
                              : compose("DELETE FROM %s t USING %s WHERE %s", copy.from,
                                        copy.backlog.keys(), table.matches)));
        source.pipe(Sql("COPY (SELECT %s FROM %s) TO STDOUT (ENCODING %L)", table.columns,
                        original.rows(all), encoding_),
                    target_,
                    Sql("COPY %s %s FROM STDIN (ENCODING %L)", table.copy,
                        table.columns.empty() ? "" : "(" + table.columns + ")", encoding_));
        target_.query(Sql("%s", comparing_));
    }
    return compare(original, copy, backlog.is_whole || backlog.is_new);
}

}  // namespace idgen::ctl
