// Placing the source's rows in the shards, each by its key.
//
// The first batch of a run compares each table in each shard with the source, and copies afresh
// those that differ. That one step makes the first copy, and repairs whatever a killed run or a
// lost log has left. So no run has to rely on an earlier one.
#pragma once

#include "ctl/copy/replay.h"
#include "ctl/import/old_ids.h"
#include "ctl/import/references.h"

namespace idgen::ctl {

constexpr const char* import_log = "idgen_import_log";

class Sync final : public Placement {
public:
    // Takes over an earlier run's log if it covers all the tables, and otherwise starts a new one.
    explicit Sync(const Import& import);

    Replay& replay() { return replay_; }
    const OldIds& old_ids() const { return old_ids_; }

    // The source's tables, with their partitions and children, as an oid[].
    const std::string& oids() const { return oids_; }

    // Locks the source's tables for DDL of idgenctl's own, which must not count as an alteration.
    void alter_source(const std::function<void()>& work);

    bool update(Db& source, const Backlog& backlog) override;
    void commit_batch() override { references_.verify(); }

private:
    void require_unaltered() const;
    void delete_keys(const SourceTable& table, const Backlog& backlog);

    const Import& import_;
    ChangeLog log_;
    OldIds old_ids_;
    References references_;
    KeyedTables tables_;
    Replay replay_;
    std::string oids_;
    std::string version_;
};

}  // namespace idgen::ctl
