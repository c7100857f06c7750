// Checking the shards' foreign keys from and to the imported tables. The server does not check them
// for the rows that an import writes, because its sessions silence triggers.
#pragma once

#include "ctl/import/import.h"

namespace idgen::ctl {

class References {
public:
    explicit References(const Import& import);

    // Sentences about the source's rows that would not find what they refer to in their own shard.
    Strings obstacles() const;

    // Says what verify() must look at. A batch that names its rows is verified in a time that does
    // not depend on the size of the tables.
    void suspect_all() { suspects_all_ = true; }

    // These rows of a shard have been replaced. keys follows "FROM table t," to find the new ones,
    // and old_rows is an array of the old ones, which matter only if wants_old_rows().
    void suspect(const SourceTable& table, int shard, const std::string& keys,
                 const std::string& old_rows);
    bool wants_old_rows(const SourceTable& table) const;

    // The table has been rehearsed in these shards, without the other imported tables.
    void suspect_rehearsed(const SourceTable& table, const ShardMap& shards);

    // Throws if a suspect row refers to one that is not there.
    void verify();

private:
    struct Key {
        Row sql;
        const SourceTable* child;  // either of these is null if it is not imported
        const SourceTable* parent;
        std::map<int, Strings> suspects;  // for each shard, FROM items for rows of the child
    };

    const Import& import_;
    std::vector<Key> keys_;
    bool suspects_all_ = false;
    size_t bytes_ = 0;
};

}  // namespace idgen::ctl
