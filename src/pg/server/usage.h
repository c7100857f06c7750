// Who may use a counter or a worker pool, and who may administer idgen.
//
// These rest on the server's caches alone, so they follow SET ROLE and REVOKE.
#pragma once

#include "pg/server/server.h"

namespace idgen {

inline bool is_database_owner() { return has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER); }

// EXECUTE is not enough for an administrator's function: GRANT ... ON ALL FUNCTIONS gives that.
inline void require_database_owner(const char* action) {
    if (!is_database_owner())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of the database to %s", action));
}

inline bool may_use(const char* usable_by) {
    if (strcmp(usable_by, "public") == 0 || is_database_owner())
        return true;
    const Oid role = get_role_oid(usable_by, true);
    return role != InvalidOid && has_privs_of_role(GetUserId(), role);
}

inline void require_usage(const char* kind, const char* name, const char* usable_by) {
    if (!may_use(usable_by))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for %s \"%s\"", kind, name),
                errdetail("It is usable by members of role \"%s\".", usable_by));
}

}  // namespace idgen
