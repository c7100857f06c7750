#include "pg/generator/node_shard.h"

#include <utility>

#include "pg/generator/citus.h"
#include "pg/map/shard_map.h"
#include "pg/server/arguments.h"
#include "pg/server/catalog.h"

namespace idgen {

const int* cached_node_shard = &settings::off;

namespace {

CitusNode citus;
std::uint64_t citus_version;
std::uint64_t relations_version = 1;

// Any relation counts, because the tables that CREATE EXTENSION citus will make have no OIDs yet.
// Reading again costs one cache lookup, or two rows under Citus.
void on_invalidation(Datum /*unused*/, Oid /*unused*/) {
    ++relations_version;
    cached_node_shard = &settings::off;
}

const CitusNode& citus_node() {
    if (citus_version != relations_version) {
        const std::uint64_t version = relations_version;
        const CitusNode before = std::exchange(citus, read_citus_node());
        if (citus != before)
            ++catalog_version;  // so that require_fixed_shard() is asked again
        citus_version = version;
    }
    return citus;
}

const int* source_of_number(const CitusNode& node) {
    if (node.role == CitusRole::absent || node.role == CitusRole::standalone)
        return &settings::node_shard;
    return node.role == CitusRole::unsynced ? &settings::off : &node.group;
}

[[noreturn]] void no_number_error(CitusRole role) {
    // Before 17, ALTER SYSTEM accepts only the settings of a library that is loaded.
    const char* detail = "idgen.node_shard is not set in the server's configuration.";
    const char* hint =
        "Choose a number that no other server has. As a superuser, run LOAD 'idgen', then "
        "ALTER SYSTEM SET idgen.node_shard = <number>, then SELECT pg_reload_conf().";
    if (role != CitusRole::absent) {
        detail = role == CitusRole::unsynced
                     ? "This Citus node has lost its metadata, and so its group id."
                     : "Citus knows of no cluster here, and idgen.node_shard is not set.";
        hint =
            "If this is a worker, run SELECT start_metadata_sync_to_all_nodes() on the "
            "coordinator. If it is the coordinator or the only server, run "
            "SELECT citus_set_coordinator_host('<host>') here.";
    }
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("this server has no shard number of its own"), errdetail("%s", detail),
            errhint("%s", hint));
}

}  // namespace

int node_shard() {
    const int* source = source_of_number(citus_node());
    // If an invalidation came during the reading, the result serves this call alone.
    if (citus_version == relations_version)
        cached_node_shard = source;
    return *source;
}

int require_node_shard(const Layout& layout) {
    const int shard = node_shard();
    if (shard == settings::off)
        no_number_error(citus.role);
    if (!layout.holds_shard(shard))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("this server's shard number %d is out of range for layout \"%s\"", shard,
                       layout_text(layout)),
                errdetail("The layout's shard numbers run from 0 to %d.", layout.max_shard()),
                citus.role == CitusRole::worker
                    ? errhint("Use a layout with more shard bits, or add the worker again with a "
                              "lower groupid.")
                    : errhint("Use a layout with more shard bits, or lower idgen.node_shard."));
    return shard;
}

void require_fixed_shard(int shard) {
    if (require_own_shard(shard))
        return;
    const CitusRole role = citus_node().role;
    if ((role == CitusRole::worker || role == CitusRole::unsynced) && shard != node_shard())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("shard %d is not this Citus worker's own number", shard),
                errdetail("Another node that uses the same shard would issue the same ids."),
                errhint("Use next_node_id() in place of next_shard_id(), or give the shard to this "
                        "worker in its map."));
}

void watch_node_shard() { CacheRegisterRelcacheCallback(on_invalidation, 0); }

}  // namespace idgen

SQL_FUNCTION(idgen_node_shard) {
    const int shard = idgen::node_shard();
    if (shard == idgen::settings::off)
        PG_RETURN_NULL();
    PG_RETURN_INT32(shard);
}

SQL_FUNCTION(idgen_require_node_shard) {
    PG_RETURN_INT32(idgen::require_node_shard(idgen::layout_arg(fcinfo, 0)));
}

// Lets a dry run foresee the generator's refusal without issuing an id.
SQL_FUNCTION(idgen_require_own_shard) {
    idgen::require_fixed_shard(idgen::shard_arg(fcinfo, 0, idgen::max_mapped_shard));
    PG_RETURN_VOID();
}
