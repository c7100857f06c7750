// What every part of a move needs to know about it, and what the nodes record of it. To learn how a
// move works, read protocol.h.
#pragma once

#include "ctl/fleet/fleet.h"

namespace idgen::ctl {

struct MoveOptions {
    bool force = false;               // although the ids are far ahead of the target's clock
    bool allow_publications = false;  // although subscribers will miss or repeat the shard's rows
    bool skip_rehearsal = false;
    bool offline = false;
    bool keep = false;  // the source's copy
};

enum class Method { online, offline };

inline std::string renaming(const std::string& schema, const std::string& new_name) {
    return compose("ALTER SCHEMA %I RENAME TO %I;", schema, new_name);
}

struct Move {
    const Fleet& fleet;
    int shard;
    const Node& source;
    const Node& target;
    MoveOptions options = {};

    const Settings& settings() const { return fleet.settings(); }
    std::string schema() const { return shard_schema(shard); }

    // The name that the source's copy has from the handover until it is dropped.
    std::string retired_schema() const { return schema() + "_retired"; }

    // The name that the target's copy has between the transactions of a restore that needs several.
    std::string partial_schema() const { return schema() + "_partial"; }

    // The name that the target's copy has from then until the handover, so that no client finds it.
    // Functions may use the shard's own name, so each of idgenctl's transactions on the copy begins
    // with the statement reveal(). All but the handover end with conceal().
    std::string arriving_schema() const { return schema() + "_arriving"; }
    std::string reveal() const { return renaming(arriving_schema(), schema()); }
    std::string conceal() const { return renaming(schema(), arriving_schema()); }

    // The schema of a move's own objects: the log on the source, and the target's chores and fence.
    std::string work_schema() const { return shard_work_schema(shard); }

    // A regular expression for the application_name of the sessions of pg_dump and psql.
    std::string children() const { return compose(R"(^idgenctl .*%s(\D|$))", schema()); }

    // "shard 3: ", with which each line about the move begins.
    std::string label() const { return compose("shard %s: ", shard); }
};

// Says what the mover is about to do.
template <typename... Arguments>
void step(const Move& move, const char* pattern, const Arguments&... arguments) {
    say(move.label() + compose(pattern, arguments...));
}

// A move has a row in idgen_moves on each of its nodes. The source's row, written first and deleted
// last, marks the move unfinished. The target's row marks the schema there as a copy, which
// idgenctl may drop. This is what the source's row says.
enum class MoveState {
    unrecorded,  // the move has not begun, or is over
    copying,     // the target cannot have taken the shard
    verified,    // the copy was found equal, so the target may have taken the shard
};

MoveState recorded_state(const Move& move);

// Changes the source's row from copying to verified, or back.
void record_state(const Move& move, MoveState state);

// Writes both rows, in the state copying.
void write_records(const Move& move);

// The number of the shard's last handover that the node has taken, or 0. Of two nodes that both
// claim a shard, the one with the lower number has missed a move.
int64_t last_handover(const Node& node, int shard);

// The number that this move's handover gets.
int64_t next_handover(const Move& move);

// Stores that on the target, in the transaction of the handover.
void record_handover(const Move& move);

// Makes a node's ids come after all that the other has issued.
void advance_past(const Node& node, const Node& other);

// Records --keep on the source.
void record_keeping(const Move& move);

// Whether this run or an earlier one of the same move was given --keep.
bool keeps_old_copy(const Move& move);

// Locks the source's row until the transaction ends.
void lock_record(const Move& move);

// Updates the target's row without changing it. That commit waits for the synchronous standbys, so
// they then have the handover too, even if the handover's own wait for them was cancelled.
void confirm_handover(const Move& move);

bool has_record(const Node& node, const Move& move);
void delete_record(const Node& node, const Move& move);

}  // namespace idgen::ctl
