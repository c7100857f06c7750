// The columns that tie a shard's rows to it: those whose DEFAULT calls the generator, and the keys
// of imported tables.
#pragma once

#include "ctl/db/db.h"

namespace idgen::ctl {

struct IdColumn {
    int shard;          // the shard whose schema has the table
    std::string table;  // SQL, ready to use
    std::string column;
    int named_shard;     // the shard that its DEFAULT passes to next_shard_id()
    std::string layout;  // as text
    bool holds_ids;      // false if the DEFAULT goes on to turn the id into something else
    bool is_partition;
    bool is_imported;  // and so holds old ids, which name no shard
};

// Those of one table, or those of every shard in this database if table is "".
std::vector<IdColumn> id_columns(Db& db, const std::string& table = {});

// The name of an imported table's CHECK is this, followed by the import's token: see
// import/marks.h.
constexpr const char* import_check = "idgen_import_";

// The key of each table of this shard that was imported, by the table's name.
std::map<std::string, std::string> imported_keys(Db& owner, int shard);

}  // namespace idgen::ctl
