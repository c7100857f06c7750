// A library that uses up all of the server's spare shared memory as it is loaded.
#include <postgres.h>

#include <fmgr.h>
#include <storage/shmem.h>

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void) {
    while (ShmemAllocNoError(1) != NULL) {
    }
}
