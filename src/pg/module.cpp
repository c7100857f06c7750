// What runs when a backend loads the library.
#include "pg/catalog.h"
#include "pg/server.h"
#include "pg/settings.h"

extern "C" {

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {
    idgen::settings::define();
    idgen::watch_catalog();
}
}
