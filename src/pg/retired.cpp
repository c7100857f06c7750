// C functions that only a released script names. pg_upgrade looks each of them up, also for a
// database whose extension has not been updated.
#include "pg/server/server.h"

// In 1.1.0, false tells the caller to create the partitions one by one.
SQL_FUNCTION(idgen_adopt_partitions) { PG_RETURN_BOOL(false); }
