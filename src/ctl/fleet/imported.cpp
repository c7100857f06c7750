#include "ctl/fleet/imported.h"

#include "ctl/fleet/shard_names.h"

namespace idgen::ctl {

std::map<std::string, std::string> imported_keys(Db& owner, int shard) {
    std::map<std::string, std::string> keys;
    for (const Row& row : owner.query(R"(
             SELECT relname, attname FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
                 JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
             WHERE connamespace = to_regnamespace($1) AND conname ^@ $2)",
                                      shard_schema(shard), import_check)) {
        keys[row.text("relname")] = row.text("attname");
    }
    return keys;
}

}  // namespace idgen::ctl
