// Moving a shard. Read protocol.cpp first.
#pragma once

#include <map>
#include <string>

#include "cluster.h"
#include "commands.h"

namespace idgen::ctl {

struct Move {
    int shard;
    const Node& source;
    const Node& target;

    std::string schema() const { return shard_schema(shard); }

    // The name of the source's copy between the handover and its end.
    std::string retired_schema() const { return schema() + "_retired"; }
};

// Starts the move, or finishes it.
void move_shard(const Cluster& cluster, int shard, const Node& target, const Options& options);

// protocol.cpp

// Says what the mover is about to do.
void step(const Move& move, const std::string& action);

// From the start to the commit that gives the target the shard. Undoes itself if it fails.
void transfer(const Move& move, const Options& options);

// All that follows that commit.
void tidy_up(const Cluster& cluster, const Move& move);

void require_undoable(const Move& move);
void undo(const Move& move);

// Tells every node and router that it can, before it complains of one that it could not.
void announce(const Cluster& cluster, int shard, const Node& owner);

// preflight.cpp

// Refuses a move that could not succeed, naming every obstacle. Changes nothing.
void check_move(const Cluster& cluster, const Move& move, const Options& options);

// ties.cpp

struct Dependencies {
    Strings ties;  // sentences about what would break if the schema went away alone
    Rows needs;  // what must exist beside a copy: description, then pg_get_object_address()'s input
    Rows roles;  // name, and whether it owns something
};

Dependencies find_dependencies(Db& db, const std::string& schema);

// freeze.cpp

// Adds triggers that refuse writes whenever the node that has the tables does not own the shard.
void add_freeze_triggers(const Move& move);

// Waits for every transaction that has written to the shard on the source.
void wait_for_writers(const Move& move);

void drop_freeze_triggers(Db& db, const std::string& schema);

// Those that were made after the freeze, or whose triggers were turned off since.
Strings unfrozen_tables(Db& db, const std::string& schema);

// Changes with any DDL on the schema's relations, which the freeze cannot stop.
std::string definitions_version(Db& db, const std::string& schema);

// snapshots.cpp

Strings open_snapshots(Db& db);
void wait_for_snapshots(const Move& move, const Strings& snapshots, const Options& options);

// copy.cpp

// Drops what an earlier attempt left on the target.
void discard_copy(const Move& move);

void copy_schema(const Move& move, const Options& options);
void copy_sequences(const Move& move);

// compare.cpp

using Fingerprint = std::map<std::string, std::string>;  // object -> what it is or holds

Fingerprint take_fingerprint(Db& db, const std::string& schema);
void require_equal(const Move& move, const Fingerprint& source, const Fingerprint& target);

}  // namespace idgen::ctl
