// The target's copy of a shard's schema: making it with pg_dump and psql, completing it, and
// dropping it.
#pragma once

#include "ctl/copy/constraints.h"
#include "ctl/move/move.h"
#include "ctl/util/process.h"

namespace idgen::ctl {

// What a shard needs, beyond pg_dump's script, to survive a dump and restore.
struct RestorePlan {
    std::string settings;  // see users_settings()
    Strings before_rows;   // statements, each with its semicolon
    Strings at_end;
    Strings fence;     // after those, and not in a rehearsal
    int64_t rows = 0;  // the planner's estimate

    // One transaction could not hold the locks, so the restore commits as it goes.
    bool in_steps = false;
};

RestorePlan plan_restore(const Move& move, Method method);

// What must not act on the copy while changes are replayed there.
Suspension plan_suspension(const Move& move);

// Statements that give a transaction the settings that the shard's owner has in the database home,
// and a search_path on which the shard's functions find what they leave unqualified. Whatever is
// computed again for the copy then comes out as it did. The shard is that schema of db.
std::string users_settings(Db& home, Db& db, const std::string& schema);

// The pg_dump to use: if there is one, of a version between the source's and the target's.
struct DumpProgram {
    std::string path;
    int version;
};

DumpProgram find_dump_program(const Move& move);

// A psql session on the target that makes the copy. If the restore needs several transactions, it
// commits each with the schema renamed to Move::partial_schema().
//
// It leaves idgenctl's connection to the source alone, so another thread may use that.
class Restore {
public:
    // A rehearsal that fails is a refusal.
    enum class Purpose { copy, rehearsal };

    // The results of queries are written to the file named output, with a zero byte after each
    // field.
    Restore(const Move& move, const RestorePlan& plan, Purpose purpose,
            const std::string& output = "/dev/null");

    // Loads definitions and rows, as of an exported snapshot if one is given, and leaves the
    // transaction open. remark returns an addition to the line of progress.
    void load(const std::string& snapshot, const std::function<std::string()>& remark = {});

    // Queues statements of idgenctl's own, which are in UTF-8.
    void run(const std::string& sql);
    void run_in_steps(const Strings& statements);

    // Waits for all of it to be done. What was not committed by then is rolled back.
    void finish();

private:
    void count_step();
    void send(const std::string& bytes);

    const Move& move_;
    const RestorePlan& plan_;
    Purpose purpose_;
    std::string encoding_;
    std::string dump_settings_;  // the script's statements that say how its text is to be read
    std::string dump_program_;
    Process psql_;
    int steps_ = 0;
};

// Ends the restores that a killed run left at work on the target, and drops a partial copy.
void discard_restores(const Move& move);

// Dumps, restores and commits as Move::arriving_schema(), with a fence and no chores yet. remark
// returns text to add to the progress line.
void copy_schema(const Move& move, const RestorePlan& plan,
                 const std::function<std::string()>& remark = {});

// Gathers the planner's statistics on the target, for the tables that have none yet.
void analyze_copy(const Move& move, const std::string& schema);

// Ends any restore that is still running, and drops the copy, whether it is partial or complete.
void discard_copy(const Move& move);

}  // namespace idgen::ctl
