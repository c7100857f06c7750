// What runs when a backend, or the postmaster, loads the library.
#include "pg/generator/node_shard.h"
#include "pg/server/catalog.h"
#include "pg/server/server.h"
#include "pg/server/settings.h"
#include "pg/state/shared_area.h"

namespace {

// The server checks only a library's major version. On an older minor release than the headers',
// idgen would misread shared memory, and not wait for the synchronous standbys.
void require_minor_release() {
    if (pg_strtoint32(GetConfigOption("server_version_num", false, false)) < idgen::oldest_server)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("idgen needs PostgreSQL %d.%d or later", idgen::oldest_server / 10000,
                       idgen::oldest_server % 10000),
                errhint("Install a later minor release, and restart the server."));
}

}  // namespace

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {
    require_minor_release();
    idgen::settings::define();
    idgen::watch_catalog();
    idgen::watch_node_shard();
    idgen::secure_shared_memory();
}
}
