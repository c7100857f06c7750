#include "ctl/copy/triggers.h"

#include "ctl/locking/locks.h"

namespace idgen::ctl {
namespace {

void run_locked(Db& db, const Settings& settings, const std::string& table, Excludes excludes,
                const std::string& statements) {
    with_locks(db, LockSet(Strings{table}, excludes), {settings.max_pause, settings.lock_timeout},
               [&] { db.query(Sql("%s", statements)); });
}

}  // namespace

std::vector<Trigger> refusing_triggers(const std::string& name, const std::string& action,
                                       const char* row_firing) {
    const Strings names = refusing_trigger_names(name);
    std::vector<Trigger> triggers{{names.front(), "BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE",
                                   "FOR EACH STATEMENT " + action}};
    if (row_firing != nullptr) {
        triggers.push_back({names.back(), "AFTER INSERT OR UPDATE OR DELETE",
                            "FOR EACH ROW " + action, row_firing});
    }
    return triggers;
}

Strings refusing_trigger_names(const std::string& name) { return {name, name + "_rows"}; }

// An owner may have revoked its own privileges, as on an append-only table. The TRIGGER privilege
// is then granted and revoked again within the transaction, so that no other session sees it.
void add_triggers(Db& db, const Settings& settings, const std::string& table,
                  const std::vector<Trigger>& triggers) {
    std::string statements;
    for (const Trigger& trigger : triggers) {
        statements += compose(R"(CREATE OR REPLACE TRIGGER %2$I %3$s ON %1$s %4$s;
                                 ALTER TABLE ONLY %1$s ENABLE %5$s TRIGGER %2$I;)",
                              table, trigger.name, trigger.events, trigger.action, trigger.firing);
    }
    const std::string unprivileged_owner = db.value(R"(
        SELECT relowner::regrole FROM pg_class
        WHERE oid = $1::regclass AND NOT has_table_privilege(relowner, oid, 'TRIGGER'))",
                                                    table);
    if (!unprivileged_owner.empty()) {
        statements =
            compose("GRANT TRIGGER ON %1$s TO %2$s; %3$s REVOKE TRIGGER ON %1$s FROM %2$s;", table,
                    unprivileged_owner, statements);
    }
    run_locked(db, settings, table, Excludes::writers, statements);
}

void drop_triggers(Db& db, const Settings& settings, const std::string& table,
                   const Strings& names) {
    std::string statements;
    for (const std::string& name : names) {
        statements += compose("DROP TRIGGER IF EXISTS %I ON %s;", name, table);
    }
    run_locked(db, settings, table, Excludes::everyone, statements);
}

}  // namespace idgen::ctl
