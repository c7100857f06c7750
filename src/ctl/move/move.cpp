#include "ctl/move/move.h"

namespace idgen::ctl {

MoveState recorded_state(const Move& move) {
    const Rows rows = move.source.db().query(
        "SELECT verified FROM @idgen@.idgen_moves WHERE shard = $1 AND target = $2", move.shard,
        move.target.name);
    if (rows.empty()) {
        return MoveState::unrecorded;
    }
    return rows.front().flag("verified") ? MoveState::verified : MoveState::copying;
}

void record_state(const Move& move, MoveState state) {
    move.source.db().query("UPDATE @idgen@.idgen_moves SET verified = $2 WHERE shard = $1",
                           move.shard, state == MoveState::verified);
}

void write_records(const Move& move) {
    move.source.db().query("UPDATE idgen_private.handovers SET sequences = NULL WHERE shard = $1",
                           move.shard);
    for (const Node* node : {&move.source, &move.target}) {
        node->db().query(R"(
            INSERT INTO @idgen@.idgen_moves (shard, source, target) VALUES ($1, $2, $3)
            ON CONFLICT (shard) DO UPDATE SET verified = false)",
                         move.shard, move.source.name, move.target.name);
    }
    if (move.options.keep) {
        record_keeping(move);
    }
}

int64_t last_handover(const Node& node, int shard) {
    return node.db().number(
        "SELECT coalesce(max(number), 0) FROM idgen_private.handovers WHERE shard = $1", shard);
}

int64_t next_handover(const Move& move) {
    return 1 +
           std::max(last_handover(move.source, move.shard), last_handover(move.target, move.shard));
}

void record_handover(const Move& move) {
    move.target.db().query(R"(
        INSERT INTO idgen_private.handovers (shard, number) VALUES ($1, $2)
        ON CONFLICT (shard) DO UPDATE SET number = $2)",
                           move.shard, next_handover(move));
}

// None of the other's ids has passed its horizon. The advance is forced: check_move() has judged
// how far ahead that is, and after a failover there is no choice.
void advance_past(const Node& node, const Node& other) {
    node.db().query("SELECT @idgen@.idgen_advance_to($1::timestamptz, true)",
                    other.db().value("SELECT @idgen@.idgen_horizon()"));
}

void record_keeping(const Move& move) {
    move.source.db().query(R"(
        INSERT INTO idgen_private.handovers (shard, keeps_old_copy) VALUES ($1, true)
        ON CONFLICT (shard) DO UPDATE SET keeps_old_copy = true)",
                           move.shard);
}

bool keeps_old_copy(const Move& move) {
    return move.options.keep ||
           move.source.db().test(
               "SELECT keeps_old_copy FROM idgen_private.handovers WHERE shard = $1", move.shard);
}

void lock_record(const Move& move) {
    move.source.db().query("SELECT FROM @idgen@.idgen_moves WHERE shard = $1 FOR UPDATE",
                           move.shard);
}

void confirm_handover(const Move& move) {
    move.target.db().query("UPDATE @idgen@.idgen_moves SET target = target WHERE shard = $1",
                           move.shard);
}

// The target is compared too, because a run that resumes after a stall may find the record of a
// later move of the same shard.
bool has_record(const Node& node, const Move& move) {
    return node.db().test("SELECT true FROM @idgen@.idgen_moves WHERE shard = $1 AND target = $2",
                          move.shard, move.target.name);
}

void delete_record(const Node& node, const Move& move) {
    Db& db = node.db();
    Transaction transaction(db);
    if (!db.test("DELETE FROM @idgen@.idgen_moves WHERE shard = $1 AND target = $2 RETURNING true",
                 move.shard, move.target.name)) {
        return;
    }
    const std::string old_marker = move.schema() + "_keep";  // 1.1.0's record of --keep
    if (!needs_upgrade(db)) {
        db.query(R"(UPDATE idgen_private.handovers SET keeps_old_copy = false
                    WHERE shard = $1 AND keeps_old_copy)",
                 move.shard);
    } else if (db.has_schema(old_marker)) {
        db.query(Sql("DROP SCHEMA %I", old_marker));
    }
    transaction.commit();
}

}  // namespace idgen::ctl
