#include "ctl/router/partitions.h"

#include <algorithm>
#include <set>
#include <vector>

#include "ctl/db/identifier.h"
#include "ctl/db/transaction.h"
#include "ctl/fleet/shard_names.h"
#include "ctl/router/foreign_tables.h"
#include "ctl/router/servers.h"
#include "ctl/util/console.h"
#include "ctl/util/text.h"

namespace idgen::ctl {
namespace {

// The partitions of one transaction. Thousands would not fit the server's lock table.
constexpr size_t batch_size = 64;

}  // namespace

void define_partitions(const Fleet& fleet, const ShardMap& map, const Parent& parent,
                       const std::string& table) {
    Db& db = fleet.entry_node().db();
    const Row stored = db.row(R"(
        SELECT oid::regclass AS name, relowner::regrole AS owner
        FROM pg_class WHERE oid = $1::regclass)",
                              table);
    std::set<int> present;
    for (const ForeignTable& foreign : foreign_tables(db)) {
        if (foreign.parent == stored.text("name")) {
            present.insert(foreign.shard);
        }
        if (map.contains(foreign.shard)) {
            repoint(db, foreign, fleet.node(map.at(foreign.shard)));
        }
    }

    const char* bound =
        parent.is_hashed ? "FOR VALUES WITH (MODULUS %2$s, REMAINDER %1$s)" : "FOR VALUES IN (%s)";
    std::vector<ForeignTable> missing;
    for (const auto& [shard, owner] : map) {
        if (!present.contains(shard)) {
            const std::string name = fit_identifier(parent.name, "_" + shard_schema(shard));
            missing.push_back({.name = compose("%I.%I", router_schema, name),
                               .parent = stored.text("name"),
                               .bound = compose(bound, shard, map.size()),
                               .owner = stored.text("owner"),
                               .server = server_name(fleet.node(owner)),
                               .table = parent.shard_table,
                               .shard = shard});
        }
    }

    for (size_t done = 0; done < missing.size();) {
        Transaction transaction(db);
        for (const size_t end = std::min(done + batch_size, missing.size()); done < end; done++) {
            show_progress(parent.name, done, missing.size());
            create_foreign_table(db, missing[done]);
        }
        transaction.commit();
    }
}

}  // namespace idgen::ctl
