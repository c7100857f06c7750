// The commands, and what the command line tells them.
#pragma once

#include <string>

#include "error.h"

namespace idgen::ctl {

struct Options {
    std::string database;
    std::string bindir;
    double lock_timeout = 5;  // seconds
    bool dry_run = false;
    bool json = false;

    // add-node, remove-node, move
    std::string node;
    std::string conninfo;
    std::string weight;  // "" keeps the present one

    // init, migrate
    int shards = 0;
    std::string file;
    bool edited = false;

    // status, check
    bool list_shards = false;
    bool skip_rows = false;
    double max_skew = 1;  // seconds

    // move, rebalance
    int shard = 0;
    bool abort = false;
    bool force = false;

    // router
    std::string table;
    std::string key_column;
    std::string id_column;
    bool key_is_id = false;

    int lock_timeout_ms() const { return static_cast<int>(lock_timeout * 1000); }
};

Exit run_add_node(const Options& options);
Exit run_remove_node(const Options& options);
Exit run_init(const Options& options);
Exit run_migrate(const Options& options);
Exit run_status(const Options& options);
Exit run_check(const Options& options);
Exit run_plan(const Options& options);
Exit run_rebalance(const Options& options);
Exit run_move(const Options& options);
Exit run_router(const Options& options);

}  // namespace idgen::ctl
