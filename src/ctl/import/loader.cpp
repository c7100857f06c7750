#include "ctl/import/loader.h"

#include <charconv>

#include "ctl/copy/fingerprint.h"
#include "ctl/db/sqlstate.h"
#include "ctl/util/background.h"

namespace idgen::ctl {
namespace {

using Sums = std::map<int, std::string>;  // for each shard that has rows

Sums by_shard(const Rows& rows) {
    Sums sums;
    for (const Row& row : rows) {
        sums.emplace(row.integer("shard"), row.text("sum"));
    }
    return sums;
}

// A FROM clause for the source's rows that belong in these shards.
std::string rows_for(const Import& import, const SourceTable& table, const ShardMap& shards) {
    Strings numbers;
    for (const auto& [shard, node] : shards) {
        numbers.push_back(std::to_string(shard));
    }
    return shards.size() == import.map.size()
               ? table.relation
               : compose("%s WHERE %s IN (SELECT unnest('{%s}'::bigint[]))", table.relation,
                         import.home(table), join(numbers, ","));
}

}  // namespace

void load_rows(const Import& import, const SourceTable& table, const std::string& rows,
               Conflict conflict, int64_t expected) {
    constexpr size_t most_bytes = size_t{32} << 20U;
    std::map<int, std::string> shares;
    size_t bytes = 0;
    int64_t count = 0;
    const Stopwatch loading;

    const auto flush = [&] {
        for (const auto& [shard, share] : shares) {
            try {
                import.owner(shard).copy_in(
                    Sql("COPY %s (%s) FROM STDIN", table.in_shard(shard), table.columns), share);
            } catch (const Error& error) {
                if (conflict == Conflict::fails ||
                    !error.sqlstate.starts_with(sqlstate::integrity_violations)) {
                    throw;
                }
            }
        }
        shares.clear();
        bytes = 0;
        if (expected > 0) {
            show_progress(
                compose("%s: copying: %s of %s rows%s", table.name, count, expected,
                        time_left(loading.elapsed() * static_cast<double>(expected - count) /
                                  static_cast<double>(count))));
        }
    };
    const Sink take = [&](std::string_view row) {
        const size_t tab = row.find('\t');
        int shard = 0;
        std::from_chars(row.begin(), row.begin() + tab, shard);
        shares[shard] += row.substr(tab + 1);
        bytes += row.size();
        count++;
        if (bytes > most_bytes) {
            flush();
        }
    };
    import.source.copy_out(
        Sql("COPY (SELECT %s, %s FROM %s) TO STDOUT", import.home(table), table.columns, rows),
        take);
    flush();
}

void compare_and_mend(const Import& import, const SourceTable& table, ShardMap shards) {
    show_progress(compose("%s: comparing", table.name));
    Background<Sums> reading([&, rows = rows_for(import, table, shards)] {
        return by_shard(import.source.query(
            Sql("SELECT coalesce(%s, -1) AS shard, %s AS sum FROM %s GROUP BY 1",
                import.home(table), checksum(table.hashed), rows)));
    });
    Sums originals;
    Sums copies;
    const auto keep_differing = [&] {
        copies = by_shard(import.in_all_shards([&](int shard) {
            return shards.contains(shard)
                       ? compose("SELECT %s AS shard, %s AS sum FROM %s HAVING count(*) > 0", shard,
                                 checksum(table.hashed), table.in_shard(shard))
                       : "";
        }));
        originals = reading.get();
        std::erase_if(shards, [&](const auto& shard) {
            return originals[shard.first] == copies[shard.first];
        });
    };
    keep_differing();
    if (originals.contains(-1)) {
        throw Failure(compose(R"(%s has rows whose key "%s" is null)", table.relation, table.key),
                      "Give them a key, and run the command again.");
    }
    if (shards.empty()) {
        return;
    }

    size_t rows = 0;
    for (const auto& [shard, node] : shards) {
        if (!copies[shard].empty()) {
            import.owner(shard).query(Sql("DELETE FROM %s", table.in_shard(shard)));
        }
        rows += std::stoul("0" + originals[shard]);  // a sum begins with the count
    }
    say("%s: %s %s to %s", table.name, table.is_rehearsed ? "rehearsing the copy of" : "copying",
        counted(rows, "row"), counted(shards.size(), "shard"));
    load_rows(import, table, rows_for(import, table, shards), Conflict::fails,
              static_cast<int64_t>(rows));

    // Without statistics, the next batch's DELETEs might read whole tables.
    for (const auto& [shard, node] : shards) {
        import.owner(shard).query(Sql("ANALYZE %s", table.in_shard(shard)));
    }
    keep_differing();
    if (!shards.empty()) {
        throw Failure(compose(R"(table "%s" of shard %s differs from its rows in the source)",
                              table.name, shards.begin()->first),
                      "Look for generated columns and types that the shards define differently.");
    }
}

}  // namespace idgen::ctl
