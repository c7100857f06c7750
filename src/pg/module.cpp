// What runs when a backend, or the postmaster, loads the library.
#include "pg/generator/node_shard.h"
#include "pg/server/catalog.h"
#include "pg/server/server.h"
#include "pg/server/settings.h"
#include "pg/state/shared_area.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {
    idgen::settings::define();
    idgen::watch_catalog();
    idgen::watch_node_shard();
    idgen::secure_shared_memory();
}
}
